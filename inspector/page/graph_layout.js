// Places the nodes of a small graph, by stress majorization: each pair of nodes is moved towards the distance of the
// shortest path between them. Boxes that then overlap are pushed apart.

/** @typedef {{ x: number, y: number }} Point */
/** @typedef {Point & { key: string, width: number }} Box */

export const BOX_HEIGHT = 22;
const GAP = 10;
/** Boxes are wide, so the drawing is stretched sideways. */
const STRETCH = 1.4;
const ROUNDS = 120;

/**
 * Returns the length of the shortest path between each pair of nodes. A node with many links gets longer ones.
 * @param {number} count
 * @param {number[][]} links pairs of indices
 */
function distances(count, links) {
  const neighbours = Array.from({ length: count }, () => new Set());
  for (const [a, b] of links) {
    neighbours[a].add(b);
    neighbours[b].add(a);
  }
  const lengths = neighbours.map((own) =>
    neighbours.map((other, b) =>
      own === other ? 0 : own.has(b) ? 62 + 20 * Math.sqrt(own.size + other.size) : Infinity,
    ),
  );
  for (const [via, onward] of lengths.entries()) {
    for (const row of lengths) {
      for (let b = 0; b < count; b++) row[b] = Math.min(row[b], row[via] + onward[b]);
    }
  }
  // Parts that are not linked keep about the distance that would fill a disc evenly.
  const apart = 60 + 34 * Math.sqrt(count);
  return lengths.map((row) => row.map((length) => (length === Infinity ? apart : length)));
}

/**
 * @param {Point[]} points
 * @param {number[][]} wanted
 */
function relax(points, wanted) {
  for (const [a, point] of points.entries()) {
    let [x, y, weights] = [0, 0, 0];
    for (const [b, other] of points.entries()) {
      if (a === b) continue;
      const [dx, dy] = [point.x - other.x, point.y - other.y];
      const weight = 1 / wanted[a][b] ** 2;
      const scale = wanted[a][b] / (Math.sqrt(dx * dx + dy * dy) || 1);
      x += weight * (other.x + dx * scale);
      y += weight * (other.y + dy * scale);
      weights += weight;
    }
    if (weights) Object.assign(point, { x: x / weights, y: y / weights });
  }
}

/**
 * @param {Box[]} boxes
 * @returns {boolean} whether any overlapped
 */
function separate(boxes) {
  let moved = false;
  for (const [index, a] of boxes.entries()) {
    for (const b of boxes.slice(index + 1)) {
      const across = (a.width + b.width) / 2 + GAP - Math.abs(a.x - b.x);
      const down = BOX_HEIGHT + GAP - Math.abs(a.y - b.y);
      if (across <= 0 || down <= 0) continue;
      const axis = across < down ? "x" : "y";
      const shift = (Math.min(across, down) / 2 + 0.5) * (a[axis] < b[axis] ? -1 : 1);
      a[axis] += shift;
      b[axis] -= shift;
      moved = true;
    }
  }
  return moved;
}

/**
 * Returns a first place for each node: on a ring for its distance from the first, in an arc that its descendants share.
 * @param {number} count
 * @param {number[][]} links
 * @returns {Point[]}
 */
function rings(count, links) {
  /** @type {number[][]} the children of each node; the last item has the roots */
  const children = Array.from({ length: count + 1 }, () => []);
  const seen = new Set();
  for (let root = 0; root < count; root++) {
    if (seen.has(root)) continue;
    children[count].push(root);
    const queue = [root];
    seen.add(root);
    for (const node of queue) {
      for (const [a, b] of links) {
        const other = a === node ? b : b === node ? a : node;
        if (seen.has(other)) continue;
        seen.add(other);
        queue.push(other);
        children[node].push(other);
      }
    }
  }
  /** @type {(node: number) => number} */
  const leaves = (node) => children[node].reduce((sum, child) => sum + leaves(child), 0) || 1;
  /** @type {Point[]} */
  const points = [];
  /** @type {(node: number, depth: number, start: number) => void} */
  const put = (node, depth, start) => {
    const angle = (2 * Math.PI * (start + leaves(node) / 2)) / leaves(count) + 0.3;
    points[node] = { x: 120 * depth * Math.cos(angle), y: 120 * depth * Math.sin(angle) };
    for (const child of children[node]) {
      put(child, depth + 1, start);
      start += leaves(child);
    }
  };
  put(count, children[count].length > 1 ? 0 : -1, 0);
  return points.slice(0, count);
}

/**
 * @param {{ key: string, width: number }[]} nodes
 * @param {string[][]} edges pairs of keys
 * @param {Map<string, Box>} earlier where to start from, so that a small change moves little
 * @returns {Map<string, Box>}
 */
export function layOut(nodes, edges, earlier) {
  const indices = new Map(nodes.map(({ key }, index) => [key, index]));
  const links = edges.map((pair) => pair.map((key) => indices.get(key) ?? 0));
  const isSimilar = nodes.filter(({ key }) => earlier.has(key)).length > 0.7 * nodes.length;
  const points = rings(nodes.length, links).map((point, i) => {
    const old = isSimilar && earlier.get(nodes[i].key);
    return old ? { x: old.x / STRETCH, y: old.y } : point;
  });
  const wanted = distances(nodes.length, links);
  for (let round = 0; round < ROUNDS; round++) relax(points, wanted);
  const boxes = nodes.map(({ key, width }, i) => ({ key, width, x: points[i].x * STRETCH, y: points[i].y }));
  for (let round = 0; round < ROUNDS && separate(boxes); round++);
  return new Map(boxes.map((box) => [box.key, box]));
}

/**
 * Returns where the line from a box's centre to a point leaves the box.
 * @param {Box} box
 * @param {Point} towards
 * @returns {Point}
 */
export function border(box, towards) {
  const [dx, dy] = [towards.x - box.x, towards.y - box.y];
  const share = Math.min((box.width / 2 + 2) / Math.abs(dx), (BOX_HEIGHT / 2 + 2) / Math.abs(dy), 1);
  return { x: box.x + dx * share, y: box.y + dy * share };
}
