#!/usr/bin/env bash
# Fuzzes the loading of snapshots under ASan and UBSan: fuzz_snapshot.sh [SECONDS [LIBFUZZER OPTIONS]]
# It needs clang and its sanitizer runtime (libclang-rt-dev). The corpus and any findings are kept in build/fuzz.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd -P)
out=$root/build/fuzz
seconds=${1:-600}
shift || true

command -v clang >/dev/null || { echo "fuzzing needs clang and libclang-rt-dev" >&2 && exit 1; }
sanitizers=address,undefined,float-cast-overflow
mkdir -p "$out/corpus"
# Coverage of the checks around a load would guide nothing, and costs most of the time.
printf 'src:%s\n' '*/validate.c' '*/storage/*' '*/base/*' '*/snapshot/save.c' '*/xxhash.h' >"$out/unguided"
cmake -S "$root" -B "$out" -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug \
  "-DCMAKE_C_FLAGS_DEBUG=-O2 -g1 -fsanitize-coverage-ignorelist=$out/unguided" \
  -DKIN_RUNTIMES=none "-DKIN_SANITIZE=$sanitizers,fuzzer-no-link" >/dev/null
cmake --build "$out" --target kin_core >/dev/null
clang -O1 -g1 "-fsanitize=$sanitizers,fuzzer" -fno-sanitize-recover=all -I "$root/core/include" -I "$root/core/tests" \
  "$root/core/tests/fuzz/snapshot.c" "$root/core/tests/support/scene.c" "$out/lib/libkin.a" -o "$out/snapshot"

KIN_FUZZ_CORPUS=$out/corpus exec "$out/snapshot" "-max_total_time=$seconds" -max_len=16384 -timeout=10 \
  -malloc_limit_mb=64 -print_final_stats=1 "-artifact_prefix=$out/" "$@" "$out/corpus"
