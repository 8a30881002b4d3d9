# shellcheck shell=bash
# Part of ./dev check-install: the ways that try kin on another processor, another Lua, or WebAssembly.

# Fails if a library has an instruction that multiplies and adds with one rounding. $1 is the objdump to use.
check_nothing_is_fused() {
  local code
  # gcc converts gather_columns.c's u32 to floats with one, but there the product is exact.
  code=$("$1" -d --no-show-raw-insn "${@:2}" | awk '/file format/ { skip = /^gather_columns/ } !skip')
  grep -qE 'vmuls[sd]|fmul' <<<"$code" || fail "found no multiplications in ${*:2}"
  ! grep -E '\s(vfn?m(add|sub)|fn?m(add|sub)|fml[as])' <<<"$code" || fail "${*:2} has fused instructions"
  echo "  no instruction is fused"
}

check_fma() {
  grep -qw fma /proc/cpuinfo || fail "this needs an x86-64 processor with FMA"
  install_kin fma "-DCMAKE_C_FLAGS=-mavx2 -mfma" -DKIN_RUNTIMES=lua5.4 -DKIN_SHARED_LIBS=OFF -DKIN_TESTS=ON
  check_nothing_is_fused objdump fma/lib/libkin{,-host-lua5.4}.a
  run_c_tests fma
  play_village fma/bin/kin run "$village"
}

check_lua55() {
  need_lua55
  install_kin lua55 -DKIN_RUNTIMES=lua5.5 "${lua55_options[@]}" -DCMAKE_INSTALL_RPATH="$lua55/lib"
  play_village lua55/bin/kin-5.5 run "$village"
  try_modules lua5.5 "$work/lua55" 5.5
  try_consumer "host host_shared" -DCMAKE_PREFIX_PATH="$work/lua55"
}

check_lua32() {
  local log
  cp -r /usr/include/lua5.4 lua32-include
  sed -i -E 's/^(#define LUA_32BITS\s+)0/\11/' lua32-include/luaconf.h
  quietly cmake -S "$source" -B lua32-build -DKIN_RUNTIMES=lua5.4 -DKIN_LUA54_INCLUDE_DIR="$work/lua32-include"
  ! log=$(cmake --build lua32-build --target kin_binding_lua5.4 2>&1) || fail "kin was built for a Lua with LUA_32BITS"
  grep -q 'LUA_32BITS would truncate' <<<"$log" || fail "the build failed for another reason:"$'\n'"$log"
  echo "  a Lua with LUA_32BITS is refused"
}

# Runs the specs with the LuaJIT that is installed under the prefix $1, which gets Debian's modules.
try_luajit() (
  local prefix=$1
  mkdir -p "$prefix"/{share,lib}/lua
  rm -rf "$prefix"/{share,lib}/lua/5.1
  ln -s /usr/share/lua/5.1 "$prefix/share/lua"
  ln -s "/usr/lib/$("${CC:-cc}" -print-multiarch)/lua/5.1" "$prefix/lib/lua"
  PATH=$prefix/bin:$PATH
  quietly "$source/dev" test luajit
  echo "  the specs pass on $(luajit -e 'io.write(jit.version, jit.opt and "" or ", without its compiler")')"
)

check_no_jit() {
  need make patch
  fetch_source luajit 0
  # Without Debian's patches, this LuaJIT crashes in the specs that make allocations fail.
  tar -xf "$work"/apt/luajit_*.debian.tar.?z -C luajit-source
  quietly xargs -a luajit-source/debian/patches/series -I {} patch -d luajit-source -p 1 -i debian/patches/{}
  local make=(quietly make -C luajit-source -j "$cores" PREFIX="$work/no-jit" XCFLAGS=-DLUAJIT_DISABLE_JIT)
  "${make[@]}"
  "${make[@]}" install INSTALL_TNAME=luajit INSTALL_TSYMNAME=luajit-link
  try_luajit "$work/no-jit"
}

check_new_jit() {
  has micromamba || fail "please install micromamba, which fetches the newest LuaJIT"
  quietly micromamba create -y -p "$work/new-jit" -c conda-forge luajit
  try_luajit "$work/new-jit"
}

check_wasm() {
  need emscripten nodejs
  export NODE_PATH=/usr/share/nodejs # Emscripten's modules, where only Debian's own Node.js looks by itself
  build_cross_libraries wasm emcc emar
  # The macro stops cmocka from defining a uintptr_t that differs from Emscripten's.
  quietly emcmake cmake -S "$source" -B wasm-build -DKIN_WERROR=ON -DCMAKE_C_FLAGS=-D_UINTPTR_T "${cross_options[@]}"
  quietly cmake --build wasm-build --target kin_cli_lua5.4 same_bits_test
  quietly node wasm-build/tests/same_bits_test.js
  echo "  floats have the same bits"
  play_village node wasm-build/bin/kin.js run "$village"
}
