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

# Prints the folders of specs that a runtime's whole run covers.
spec_folders() {
  local skipped='^$'
  # These mostly start other programs or repeat the other folders' calls, and so tell little new in a slower run.
  [[ -z $sanitizer_runtime ]] || skipped='^spec/(bench|docs|examples)$'
  [[ $1 != joff ]] || skipped='^spec/(bench|cli|docs|examples)$'
  find spec -name '*_spec.lua' | cut -d / -f 1-2 | sort -u | grep -Ev "$skipped"
}

# Runs each folder in a process of its own, side by side. busted's heap grows with each test, and the specs that run
# full collections would slow down with it.
test_each_folder() {
  local status=0
  logs=$(mktemp -d)
  trap 'rm -r "$logs"' EXIT
  # shellcheck disable=SC2016
  spec_folders "$1" | xargs -P "$cores" -I FOLDER bash -c '
    log=$1/${2#spec/}
    "${@:3}" "$2" >"$log" 2>&1 </dev/null || { printf "%s failed:\n%s\n\n" "$2" "$(<"$log")" && exit 1; }
  ' folder "$logs" FOLDER "${lua[@]}" dev-parts/busted.lua || status=1
  awk '/^[0-9]+ success/ { passed += $1; failed += $4 + $7; pending += $10 }
    END { printf "%d passed, %d failed, %d pending\n", passed, failed, pending }' "$logs"/*
  return $status
}

test_specs() (
  need "${spec_packages[@]}"
  local runtime=$1
  shift
  build "runtime_${runtime/joff/luajit}"
  select_runtime "$runtime"
  cd "$root" || exit
  echo "Specs on ${runtime/joff/luajit -joff}:"
  if (($#)); then
    "${lua[@]}" dev-parts/busted.lua "$@"
  else
    test_each_folder "$runtime"
  fi
)

test_specs_everywhere() {
  local runtime status=0
  need "${spec_packages[@]}"
  build runtime_lua5.4 runtime_luajit
  for runtime in lua5.4 luajit joff; do
    test_specs "$runtime" "$@" || status=1
  done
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
