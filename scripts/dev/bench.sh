# shellcheck shell=bash
# Part of ./dev: runs the benchmarks.

bench_one() {
  local name=$1 source=$root/scripts/bench/$1 runtime
  shift
  [[ -f $source.c || -f $source.lua ]] || fail "there is no scripts/bench/$name.c or $name.lua"
  if [[ -f $source.c ]]; then
    build "bench_$name"
    "$build_dir/bench/$name" "$@"
  fi
  [[ -f $source.lua ]] || return 0
  for runtime in ${RUNTIMES:-lua5.4 luajit}; do
    build "runtime_${runtime/joff/luajit}"
    echo "== ${runtime/joff/luajit -joff}"
    (select_runtime "$runtime" && "${lua[@]}" "$source.lua" "$@") || return
  done
}

# Compares kin with bare Lua arrays, and with the libraries under $PEERS if that is set.
bench_workloads() {
  local harness=$root/../shared/bench runtime
  [[ -d $harness ]] || { echo "Skipped: the workloads are in ../shared/bench, which is absent." && return; }
  for runtime in ${RUNTIMES:-lua5.4 luajit joff}; do
    build bench_native_move "kin_native_${runtime/joff/luajit}"
    (select_runtime "$runtime" && lua5.4 "$root/scripts/dev/bench_table.lua" "$harness" "$runtime" "$@") || return
  done
}

bench() {
  if [[ ${1:--} == -* ]]; then bench_workloads "$@"; else bench_one "$@"; fi
}
