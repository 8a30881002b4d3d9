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

bench() {
  bench_one "$@"
}
