# shellcheck shell=bash
# Part of ./dev: runs the benchmarks.

# Runs a Lua file on each of $RUNTIMES, or else of the runtimes in the first argument.
bench_script() {
  local chosen=${RUNTIMES:-$1} runtime
  shift
  for runtime in $chosen; do
    build "runtime_${runtime/joff/luajit}"
    echo "== ${runtime/joff/luajit -joff}"
    (select_runtime "$runtime" && "${lua[@]}" "$@") || return
  done
}

bench_one() {
  local name=$1 source=$root/bench/features/$1
  shift
  [[ -f $source.c || -f $source.lua ]] || fail "there is no bench/features/$name.c or $name.lua"
  if [[ -f $source.c ]]; then
    build "bench_$name"
    "$build_dir/bench/$name" "$@"
  fi
  [[ -f $source.lua ]] || return 0
  [[ $name != inspector ]] || need lua-socket
  bench_script "lua5.4 luajit" "$source.lua" "$@"
}

# Compares kin with bare Lua arrays, and with the libraries under $PEERS if that is set.
bench_workloads() {
  local runtime
  for runtime in ${RUNTIMES:-lua5.4 luajit joff}; do
    build bench_native_move "kin_native_${runtime/joff/luajit}"
    (select_runtime "$runtime" && lua5.4 "$root/dev-parts/bench_table.lua" "$root/bench" "$runtime" "$@") || return
  done
}

bench() {
  case ${1:--} in
    -*) bench_workloads "$@" ;;
    games | colony | soak) bench_script "lua5.4 luajit joff" "$root/bench/$1/run.lua" "${@:2}" ;;
    *) bench_one "$@" ;;
  esac
}
