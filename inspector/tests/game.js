// Runs the kin command as a game for the page to look at.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";

const TOKEN = "a-token-for-the-tests";

/**
 * Starts `kin` with these arguments, and waits until it has printed the inspector's address.
 * @param {string[]} words
 */
export async function startKin(...words) {
  const program = join(process.env.KIN_BUILD_DIR ?? "../build/release", "bin", "kin");
  const child = spawn(program, words, { env: { ...process.env, KIN_INSPECT_TOKEN: TOKEN } });
  const ended = once(child, "exit");
  let printed = "";
  const url = await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (text) => {
        printed += text;
        const found = /the inspector is at (\S+)\n/.exec(printed);
        if (found) resolve(found[1]);
      });
    }
    ended.then(() => reject(new Error(`kin has ended:\n${printed}`)), reject);
  });
  return {
    url,
    async stop() {
      child.kill("SIGTERM");
      await ended;
    },
  };
}
