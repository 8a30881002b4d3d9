# shellcheck shell=bash
# Part of ./dev: runs the tests.

test_c() {
  local name programs=()
  while [[ ${1:--} != -* ]]; do
    name=$(basename "$1" .c)
    name=${name%_test}_test
    [[ -f $root/core/tests/$name.c || $name == host_*lua* || $name == choice_test ]] || fail "there is no core/tests/$name.c"
    programs+=("$name")
    shift
  done
  build "${programs[@]:-c_tests}"
  ((${#programs[@]} == 0)) || set -- --tests-regex "^($(IFS='|' && echo "${programs[*]}"))\$" "$@"
  quietly ctest --test-dir "$build_dir" --parallel "$cores" --timeout 300 --output-on-failure --no-tests=error "$@" &&
    echo "The C tests pass."
}

test_specs() (
  need "${spec_packages[@]}"
  local runtime=$1
  shift
  build "runtime_${runtime/joff/luajit}"
  select_runtime "$runtime"
  cd "$root" || exit
  echo "Specs on ${runtime/joff/luajit -joff}:"
  "${lua[@]}" dev-parts/busted.lua "$@"
)

# The runtimes run side by side, and report one after the other.
test_specs_everywhere() {
  need "${spec_packages[@]}"
  build runtime_lua5.4 runtime_luajit
  local runtime logs status=0 running=()
  logs=$(mktemp -d)
  # Programs in the background do not hear Ctrl-C, unless they are in groups of their own and it is passed on.
  set -m
  for runtime in lua5.4 luajit joff; do
    test_specs "$runtime" "$@" &>"$logs/$runtime" </dev/null &
    running+=($!)
  done
  set +m
  trap 'kill -- "${running[@]/#/-}" 2>/dev/null; rm -r "$logs"; exit 130' INT TERM
  for runtime in lua5.4 luajit joff; do
    wait "${running[0]}" || status=1
    running=("${running[@]:1}")
    cat "$logs/$runtime"
  done
  trap - INT TERM
  rm -r "$logs"
  return $status
}

test_page() (
  need chromium
  need_web_tools
  build kin_cli_lua5.4
  cd "$root/inspector" || exit
  KIN_BUILD_DIR=$build_dir quietly node --test-reporter=spec tests/page.test.js && echo "The page's tests pass."
)

# These start the real LÖVE, so their names keep them out of the runs of the other specs.
test_love() {
  need "${love_packages[@]}"
  test_specs luajit --pattern=_in_love spec/love "$@"
}

test_lua55() {
  select_lua55
  need_lua55_spec_modules
  (($#)) || test_c host_lua5.5 host_values_lua5.5
  test_specs lua5.5 "$@"
}

test_all() {
  local status=0
  build
  test_c || status=1
  test_specs_everywhere || status=1
  test_love || status=1
  test_page || status=1
  return $status
}

run_tests() {
  local suite=${1:-all}
  shift || true
  case $suite in
    all) test_all ;;
    c) test_c "$@" ;;
    page) test_page ;;
    lua5.4 | luajit | joff) test_specs "$suite" "$@" ;;
    lua5.5) test_lua55 "$@" ;;
    love) test_love "$@" ;;
    specs) test_specs_everywhere "$@" ;;
    *) test_specs_everywhere "$suite" "$@" ;;
  esac
}
