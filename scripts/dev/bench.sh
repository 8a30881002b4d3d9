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

# Adds a last column to a Markdown table, with the given time in the row of `move`.
add_native_column() {
  awk -v native="$1" '{
    cell = NR == 1 ? "C loop" : NR == 2 ? "---------:" : $2 == "move" ? native : "-"
    printf "%s %10s |\n", $0, cell
  }'
}

# Compares kin with bare Lua arrays, and with the libraries under $PEERS if that is set.
bench_workloads() {
  local harness=$root/../shared/bench/compare.lua adapters=(kin plain) entities=100000 runtime native
  [[ -f $harness ]] || { echo "Skipped: the workloads are in ../shared/bench, which is absent." && return; }
  [[ " $* " =~ \ --n\ ([0-9]+)\  ]] && entities=${BASH_REMATCH[1]}
  build bench_native_move
  native=$("$build_dir/bench/native_move" "$entities")
  for runtime in ${RUNTIMES:-lua5.4 luajit joff}; do
    build "kin_native_${runtime/joff/luajit}"
    printf '\n%s, %d entities:\n\n' "${runtime/joff/luajit -joff}" "$entities"
    (
      [[ -z ${PEERS:-} ]] || adapters+=(evolved tiny concord)
      [[ -z ${PEERS:-} || $runtime != lua5.4 ]] || adapters+=(luaecs flecs_lua)
      select_runtime "$runtime"
      "${lua[@]}" "$harness" --lua "$KIN_LUA" "$@" "${adapters[@]}" | add_native_column "${native%% *}"
    )
  done
}

bench() {
  if [[ ${1:--} == -* ]]; then bench_workloads "$@"; else bench_one "$@"; fi
}
