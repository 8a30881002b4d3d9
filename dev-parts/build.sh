# shellcheck shell=bash
# Part of ./dev: the kinds of build, building, and running what was built.

cores=$(getconf _NPROCESSORS_ONLN)

# Sets build_dir, runtimes, cmake_options, sanitizer_runtime and launcher for one kind of build.
select_build() {
  build_dir=$root/build/$1
  runtimes="lua5.4;luajit"
  sanitizer_runtime=
  launcher=()
  case $1 in
    release)
      # Line numbers are enough for profiles and backtraces, and full debug information slows the build.
      cmake_options=(-DCMAKE_BUILD_TYPE=RelWithDebInfo "-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O2 -g1 -DNDEBUG")
      ;;
    valgrind)
      select_build release
      need valgrind
      launcher=(valgrind -q --error-exitcode=9 --leak-check=full)
      ;;
    debug) cmake_options=(-DCMAKE_BUILD_TYPE=Debug) ;;
    coverage) cmake_options=(-DCMAKE_BUILD_TYPE=Debug "-DCMAKE_C_FLAGS_DEBUG=-Og -DNDEBUG" -DKIN_COVERAGE=ON) ;;
    asan)
      cmake_options=(-DCMAKE_BUILD_TYPE=Debug "-DCMAKE_C_FLAGS_DEBUG=-Og -g1"
        "-DKIN_SANITIZE=address,undefined,float-cast-overflow")
      sanitizer_runtime=libasan.so
      # With the default quarantine of 256 MB, the specs spend much of their time on page faults.
      export ASAN_OPTIONS=allocator_may_return_null=1:quarantine_size_mb=32:${ASAN_OPTIONS:-}
      export LSAN_OPTIONS="suppressions='$root/dev-parts/leaks.supp':print_suppressions=0:${LSAN_OPTIONS:-}"
      export UBSAN_OPTIONS=print_stacktrace=1:${UBSAN_OPTIONS:-}
      ;;
    tsan)
      # Few tests need this build, so compiling it takes longer than running them.
      cmake_options=(-DCMAKE_BUILD_TYPE=Debug "-DCMAKE_C_FLAGS_DEBUG=-O0 -g1" -DKIN_SANITIZE=thread)
      sanitizer_runtime=libtsan.so
      export TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1:${TSAN_OPTIONS:-}
      ;;
  esac
}

# Runs a command, and shows its output, without Ninja's progress, only if it fails.
quietly() {
  local log
  log=$("$@" 2>&1 </dev/null) || { sed '/^\[[0-9]*\/[0-9]*\] /d' <<<"$log" >&2 && return 1; }
}

configure() {
  local options=(-DKIN_TESTS=ON -DKIN_WERROR=ON "-DKIN_RUNTIMES=$runtimes" -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
    -DKIN_SHARED_LIBS=OFF -DKIN_INSTALL=OFF "${cmake_options[@]}" -GNinja)
  has ccache && options+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache)
  local stamp=$build_dir/dev-options wanted="$root ${options[*]}"
  [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
  rm -rf "$build_dir"
  quietly cmake -S "$root" -B "$build_dir" "${options[@]}" || return
  echo "$wanted" >"$stamp"
}

# Builds the given CMake targets, or all of them.
build() {
  need "${build_packages[@]}"
  mkdir -p "$root/build"
  (
    # Two commands started at once take turns to build.
    has flock && flock 9
    export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1
    [[ -d $build_dir ]] || say "building in ${build_dir#"$root/"}"
    configure && quietly cmake --build "$build_dir" --parallel "$cores" --target "${@:-all}"
  ) 9>"$build_dir.lock" || fail "the build failed"
}

# Puts kin on the search paths of lua5.4, lua5.5, luajit or joff, and sets the array `lua` to the command that runs it.
select_runtime() {
  case $1 in
    joff) lua=(luajit -joff) ;;
    *) lua=("$1") ;;
  esac
  export PATH=$build_dir/bin:$PATH KIN_BUILD_DIR=$build_dir
  export LUA_PATH="$root/lua/?.lua;$root/lua/?/init.lua;${LUA_PATH:-;}"
  export LUA_CPATH="$build_dir/${lua[0]}/?.so;${LUA_CPATH:-;}"
  # Lua 5.4 ignores the two above when these are set.
  [[ -z ${LUA_PATH_5_4:-} ]] || LUA_PATH_5_4="$root/lua/?.lua;$root/lua/?/init.lua;$LUA_PATH_5_4"
  [[ -z ${LUA_CPATH_5_4:-} ]] || LUA_CPATH_5_4="$build_dir/lua5.4/?.so;$LUA_CPATH_5_4"
  unset LUA_PATH_5_5 LUA_CPATH_5_5
  if [[ $sanitizer_runtime ]]; then
    # A sanitizer must load before the interpreter. LD_PRELOAD would also reach every program that a spec starts.
    lua=(ld.so --preload "$("${CC:-cc}" -print-file-name="$sanitizer_runtime")" "$(command -v "${lua[0]}")"
      "${lua[@]:1}")
  fi
  lua=("${launcher[@]}" "${lua[@]}")
  export KIN_LUA="${lua[*]}"
}

# Becomes an interpreter or a kin command, so that the output, signals and exit status are that program's alone.
run_program() {
  local program=$1
  shift
  case $program in
    kin) build kin_cli_lua5.4 && exec "${launcher[@]}" "$build_dir/bin/kin" "$@" ;;
    kin-5.5) build kin_cli_lua5.5 && exec "${launcher[@]}" "$build_dir/bin/kin-5.5" "$@" ;;
    kin-jit) build kin_cli_luajit && exec "${launcher[@]}" "$build_dir/bin/kin-jit" "$@" ;;
    *) build "kin_native_$program" "kin_server_$program" && select_runtime "$program" && exec "${lua[@]}" "$@" ;;
  esac
}
