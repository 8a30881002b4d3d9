# shellcheck shell=bash
# Part of ./dev: builds the folder that a LÖVE game copies in.

# Builds kin's library for LuaJIT in build/game-SYSTEM, with these CMake options.
build_game_library() {
  local folder=$root/build/game-$1 options=(-GNinja -DCMAKE_BUILD_TYPE=Release -DKIN_RUNTIMES=luajit -DKIN_INSTALL=OFF)
  shift
  has ccache && options+=(-DCMAKE_C_COMPILER_LAUNCHER=ccache)
  quietly cmake -S "$root" -B "$folder" "${options[@]}" -DKIN_SHARED_LIBS=OFF "$@"
  quietly cmake --build "$folder" --parallel "$cores" --target kin_lua_modules_luajit
}

game_library_for_linux() {
  build_game_library linux -DCMAKE_MODULE_LINKER_FLAGS=-s
  cp "$root"/build/game-linux/luajit/kin/*.so "$1"
}

# A DLL names the library that it takes Lua from, which in LÖVE is lua51.dll. The headers say what that exports.
game_library_for_windows() {
  need gcc-mingw-w64-x86-64
  local folder=$root/build/game-windows headers=${KIN_LUAJIT_INCLUDE_DIR:-/usr/include/luajit-2.1}
  mkdir -p "$folder"
  { echo EXPORTS && grep -ohE '\blua(L|JIT|open)?_[a-z][a-z0-9_]*\b' "$headers"/l*.h | sort -u; } >"$folder/lua51.def"
  x86_64-w64-mingw32-dlltool --input-def "$folder/lua51.def" --dllname lua51.dll --output-lib "$folder/liblua51.a"
  build_game_library windows --toolchain "$root/cmake/mingw.cmake" "-DKIN_LUAJIT_INCLUDE_DIR=$headers" \
    "-DKIN_LUAJIT_LIBRARY=$folder/liblua51.a" "-DCMAKE_MODULE_LINKER_FLAGS=-s -static"
  cp "$folder"/luajit/kin/*.dll "$1"
}

game_folder() {
  (($#)) || set -- linux
  local system folder=$root/build/game/kin
  for system; do
    [[ $system == linux || $system == windows ]] || fail "the systems are linux and windows"
  done
  need "${build_packages[@]}"
  rm -rf "$folder"
  mkdir -p "$folder"
  cp -R "$root"/lua/kin/. "$root/lua/types" "$root/LICENSE" "$folder"
  for system; do
    say "building for $system"
    "game_library_for_$system" "$folder"
  done
  echo "Copy ${folder#"$root/"} into your game, as lib/kin."
}
