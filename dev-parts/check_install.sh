# shellcheck shell=bash
# Part of ./dev: installs kin in each documented way, in a folder outside the checkout, and uses it from there.

install_ways=(cmake archive fetch own_lua clang runtimes rocks aarch64 windows fma lua55 lua32 no_jit new_jit wasm)

# Builds kin from $source into $work/NAME-build, and installs it in $work/NAME.
install_kin() {
  local name=$1
  shift
  [[ -d $work/$name ]] && return
  quietly cmake -S "$source" -B "$work/$name-build" -DKIN_WERROR=ON "$@"
  quietly cmake --build "$work/$name-build"
  quietly cmake --install "$work/$name-build" --prefix "$work/$name"
}

# Runs a command that must run the village to its end.
play_village() {
  "$@" >"$work/village.log" 2>&1 || fail "$* failed:"$'\n'"$(<"$work/village.log")"
  grep -qi 'family tree' "$work/village.log" || fail "$* did not print the village's family tree"
  echo "  the village runs: ${*//"$work/"/}"
}

# Builds the consumer project with the given options, and runs each of the programs named in $1.
try_consumer() {
  local programs=$1 folder program
  shift
  folder=$(mktemp -d "$work/consumer-XXX")
  quietly cmake -S "$consumer" -B "$folder" -DCMAKE_BUILD_TYPE=Release "$@"
  # shellcheck disable=SC2086
  quietly cmake --build "$folder" --target $programs
  for program in $programs; do
    if [[ $program == core* ]]; then "$folder/$program"; else play_village "$folder/$program" "$village"; fi
  done
}

# Plays the village with an interpreter and the modules under a prefix.
try_modules() {
  local lua=$1 modules=$2/share/lua/$3
  LUA_PATH="$modules/?.lua;$modules/?/init.lua" LUA_CPATH="$2/lib/lua/$3/?.so" \
    play_village "$lua" "$consumer/play.lua" "$village"
}

try_pkg_config() (
  export PKG_CONFIG_PATH=$1/lib/pkgconfig LD_LIBRARY_PATH=$1/lib
  # shellcheck disable=SC2046
  {
    "${CC:-cc}" "$consumer/core.c" -o core $(pkg-config --cflags --libs kin)
    "${CC:-cc}" "$consumer/core.c" -o core-static -static $(pkg-config --static --cflags --libs kin)
    "${CXX:-c++}" "$consumer/host.cpp" -o host $(pkg-config --cflags --libs kin-host)
  }
  ./core
  ./core-static
  play_village ./host "$village"
)

# A shared library exports exactly what the installed headers declare, and the module's entry point if it holds that.
# The inspector's functions are in a static library of their own.
check_exports() {
  exports() { nm -D --defined-only "$1" | awk '{ print $3 }' | sort; }
  declared() { cat "$@" | grep '^KIN_API' | grep -o 'kin_[a-z0-9_]*(' | tr -d '(' | sort; }
  diff <(exports "$1/lib/libkin.so") <(declared "$source"/core/include/kin/*.h)
  diff <(exports "$1/lib/libkin-host-lua5.4.so") \
    <(declared "$1"/include/kin/*.h | grep -v ^kin_inspector_ && echo luaopen_kin_native)
  diff <(exports "$1/lib/lua/5.4/kin/native.so") <(echo luaopen_kin_native)
}

check_cmake() {
  need pkg-config
  install_kin full
  play_village full/bin/kin run "$village"
  play_village full/bin/kin-jit run "$village"
  quietly full/bin/kin new fresh
  quietly full/bin/kin run fresh/game.lua --frames 10
  try_modules lua5.4 "$work/full" 5.4
  try_modules luajit "$work/full" 5.1
  try_consumer "core core_shared host host_shared host_luajit host_luajit_shared" -DCMAKE_PREFIX_PATH="$work/full"
  try_pkg_config "$work/full"
  "${CXX:-c++}" "$consumer/cxx_lua.cpp" -o cxx-lua -I full/include -I /usr/include/lua5.4 \
    full/lib/libkin{-host-lua5.4,}.a -llua5.4-c++
  ./cxx-lua
  echo "  a Lua that was compiled as C++ works"
  check_exports "$work/full"
  grep -rq '^---@meta' full/share/kin/types
}

check_archive() {
  install_kin full
  quietly cpack --config full-build/CPackConfig.cmake -B archive
  mkdir unpacked
  tar -xf archive/kin-*.tar.gz -C unpacked --strip-components 1
  play_village unpacked/bin/kin run unpacked/share/kin/village/village.lua
  try_consumer "core host_shared" -DCMAKE_PREFIX_PATH="$work/unpacked"
}

check_fetch() {
  try_consumer "core host" -DKIN_URL="file://$source"
}

check_own_lua() {
  fetch_source lua5.4
  try_consumer host -DKIN_URL="file://$source" -DLUA_SOURCE="$work/lua5.4-source/src"
}

check_clang() {
  need clang
  install_kin clang -DCMAKE_C_COMPILER=clang -DKIN_SHARED_LIBS=OFF -DKIN_TESTS=ON
  run_c_tests clang
  play_village clang/bin/kin run "$village"
  play_village clang/bin/kin-jit run "$village"
}

# A runtime is made absent by hiding its headers from CMake, as on a machine that lacks them.
check_runtimes() {
  local lua54=/usr/include/lua5.4 luajit=/usr/include/luajit-2.1
  install_kin no-lua -DKIN_SHARED_LIBS=OFF "-DCMAKE_IGNORE_PATH=$lua54;$luajit"
  install_kin only-5.4 -DKIN_SHARED_LIBS=OFF -DCMAKE_IGNORE_PATH=$luajit
  install_kin only-jit -DKIN_SHARED_LIBS=OFF -DCMAKE_IGNORE_PATH=$lua54
  [[ ! -e no-lua/bin && $(ls only-5.4/bin) == kin && $(ls only-jit/bin) == kin-jit ]] || fail "wrong commands installed"
  try_consumer core -DCMAKE_PREFIX_PATH="$work/no-lua"
  try_consumer host -DCMAKE_PREFIX_PATH="$work/only-5.4"
  try_consumer host -DCMAKE_PREFIX_PATH="$work/only-jit"
}

# Makes the rock in the checkout, packs it as source and as a binary, and installs from both.
try_rock() {
  local lua=$1 version=$2 tree
  shift 2
  local luarocks=(quietly luarocks --lua-version "$version")
  (
    cd "$source" || exit
    "${luarocks[@]}" --tree "$work/made-$lua" make "$@"
    mkdir -p build
    git archive --prefix "$release/" -o "build/$release.tar.gz" HEAD
    sed "s|file://|file://$PWD/build/|" "$rockspec" >"build/$rockspec"
    quietly luarocks pack "build/$rockspec"
    rm "build/$release.tar.gz"
  )
  "${luarocks[@]}" --tree "$work/source-$lua" install "$source/$release"-*.src.rock "$@"
  rm -f ./*.rock
  "${luarocks[@]}" --tree "$work/made-$lua" pack kin
  "${luarocks[@]}" --tree "$work/binary-$lua" install kin-*.rock
  for tree in "$work"/{made,source,binary}-"$lua"; do
    try_modules "$lua" "$tree" "$version"
    grep -rq '^---@meta' "$tree"/lib/luarocks/*/kin/*/types
  done
}

check_rocks() {
  need luarocks make zip unzip
  unset CMAKE_GENERATOR
  # LuaRocks unpacks a source rock there, and ccache shares the objects of builds that lie under CCACHE_BASEDIR.
  export TMPDIR=$work
  local rockspec release
  rockspec=$(basename "$source"/kin-*.rockspec)
  release=${rockspec%-*}
  try_rock lua5.4 5.4
  try_rock luajit 5.1 LUA_INCDIR=/usr/include/luajit-2.1
  # Debian's LuaRocks is older than Lua 5.5.
  need_lua55
  quietly micromamba create -y -p "$work/rocks-5.5" -c conda-forge luarocks 'lua=5.5'
  PATH=$work/rocks-5.5/bin:$PATH try_rock lua5.5 5.5 {XXHASH,CGLM}_INCDIR=/usr/include
}

# Unpacks the upstream source of a Debian package as $work/NAME-source, without changing the system's apt. $2 is 0 if
# the archive has no folder around its files.
fetch_source() {
  local apt=$work/apt file
  [[ -d $work/$1-source ]] && return
  local options=(-o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$apt/sources"
    -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt")
  if [[ ! -d $apt ]]; then
    has apt-get || fail "this takes Debian's source of $1, and so needs apt-get"
    need xz-utils
    mkdir -p "$apt/lists/partial" "$apt/sources"
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/{debian,ubuntu}.sources; do
      [[ ! -f $file ]] || sed -E 's/^(Types: )?deb( |$)/\1deb-src\2/' "$file" >"$apt/sources/${file##*/}"
    done
    quietly apt-get "${options[@]}" update
  fi
  (cd "$apt" && quietly apt-get "${options[@]}" source --download-only "$1")
  mkdir "$work/$1-source"
  tar -xf "$apt/$1"_*.orig.tar.?z -C "$work/$1-source" --strip-components "${2:-1}"
}

# Builds cmocka and Lua 5.4, which Debian lacks for other targets, with the compiler $2 and the archiver $3. Sets
# cross_options to the options with which CMake finds them.
build_cross_libraries() {
  local compiler=$2 archiver=$3 cmocka=$work/cmocka-source lua=$work/lua5.4-source/src libraries=$work/$1-libraries
  fetch_source cmocka
  fetch_source lua5.4
  mkdir "$libraries"
  (
    cd "$libraries" || exit
    "$compiler" -c -w -O2 "$lua"/l*.c
    rm lua.o luac.o
    "$archiver" rcs liblua.a ./*.o
    "$compiler" -c -w -O1 -D_UINTPTR_T -DHAVE_{SIGNAL,INTTYPES,STRINGS,MALLOC}_H -I "$cmocka/include" \
      "$cmocka/src/cmocka.c"
  )
  cross_options=(-DKIN_TESTS=ON -DKIN_CMOCKA_INCLUDE_DIR="$cmocka/include" -DKIN_CMOCKA_LIBRARY="$libraries/cmocka.o"
    -DKIN_LUA54_INCLUDE_DIR="$lua" -DKIN_LUA54_LIBRARY="$libraries/liblua.a")
}

# Builds kin and its tests with one of the toolchain files, whose compiler is $2.
cross_compile() {
  build_cross_libraries "$1" "$2" "$2-ar"
  install_kin "$1" --toolchain "$source/cmake/$1.cmake" "${cross_options[@]}" "${@:3}"
}

run_c_tests() {
  quietly ctest --test-dir "$1-build" --parallel "$cores" --output-on-failure --no-tests=error
  echo "  the C tests pass"
}

check_aarch64() {
  need gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
  cross_compile aarch64 aarch64-linux-gnu-gcc -DKIN_SHARED_LIBS=OFF
  check_nothing_is_fused aarch64-linux-gnu-objdump aarch64/lib/libkin{,-host-lua5.4}.a
  run_c_tests aarch64
  play_village qemu-aarch64 -L /usr/aarch64-linux-gnu aarch64/bin/kin run "$village"
}

# A LuaJIT with a lua51.dll, as LÖVE has, loads the folder from lib/.
try_windows_game_folder() {
  fetch_source luajit 0
  cp -r luajit-source luajit-windows
  quietly make -C luajit-windows/src -j "$cores" HOST_CC=cc CROSS=x86_64-w64-mingw32- TARGET_SYS=Windows
  quietly "$source/dev" game-folder windows
  mkdir -p game/lib
  cp -r "$source/build/game/kin" game/lib
  cp -r luajit-windows/src/{luajit.exe,lua51.dll} "$consumer/play.lua" "${village%/*}" game
  (cd game && LUA_PATH='?.lua;?/init.lua' play_village wine luajit.exe -l lib.kin play.lua village/village.lua)
}

check_windows() {
  need gcc-mingw-w64-x86-64 wine wine64 make
  cross_compile mingw x86_64-w64-mingw32-gcc -DCMAKE_CROSSCOMPILING_EMULATOR=wine
  export WINEPREFIX=$work/wine WINEDEBUG=-all LC_ALL=C.UTF-8
  wineboot --init &>/dev/null
  run_c_tests mingw
  cp -r "${village%/*}" "mon jeu é 村"
  play_village wine mingw/bin/kin.exe run "mon jeu é 村/village.lua"
  try_windows_game_folder
  wineserver --wait
}

check_install() {
  (($#)) || set -- "${install_ways[@]}"
  local way
  for way; do
    [[ " ${install_ways[*]} " == *" $way "* ]] || fail "the ways to install are: ${install_ways[*]}"
  done
  need "${build_packages[@]}" git g++
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  source=$work/source consumer=$work/source/dev-parts/install village=$work/source/examples/village/village.lua
  echo "Checking the last commit, without what is not committed."
  git clone -q "$root" "$source"
  unset LUA_PATH LUA_CPATH LUA_PATH_5_4 LUA_CPATH_5_4
  export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$cores} CCACHE_BASEDIR=$work CCACHE_NOHASHDIR=1
  export CMAKE_GENERATOR=Ninja
  has ccache && export CMAKE_C_COMPILER_LAUNCHER=ccache
  cd "$work" || exit
  for way; do
    echo "== $way"
    ("check_$way")
  done
  echo "== all passed"
}
