# shellcheck shell=bash
# Part of ./dev: installs kin in each documented way, in a folder outside the checkout, and uses it from there.

install_ways=(cmake archive fetch clang runtimes rocks aarch64 windows)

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

# A shared library exports exactly what the installed headers declare, and a module only its entry point.
check_exports() {
  exports() { nm -D --defined-only "$1" | awk '{ print $3 }' | sort; }
  declared() { cat "$@" | grep '^KIN_API' | grep -o 'kin_[a-z0-9_]*(' | tr -d '(' | sort; }
  diff <(exports "$1/lib/libkin.so") <(declared "$source"/core/include/kin/*.h)
  diff <(exports "$1/lib/libkin-host-lua5.4.so") <(declared "$1"/include/kin/*.h)
  diff <(exports "$1/lib/lua/5.4/kin/native.so") <(echo luaopen_kin_native)
}

check_cmake() {
  need pkg-config
  install_kin full
  play_village full/bin/kin run "$village"
  play_village full/bin/kin-jit run "$village"
  try_modules lua5.4 "$work/full" 5.4
  try_modules luajit "$work/full" 5.1
  try_consumer "core core_shared host host_shared host_luajit host_luajit_shared" -DCMAKE_PREFIX_PATH="$work/full"
  try_pkg_config "$work/full"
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

check_clang() {
  need clang
  install_kin clang -DCMAKE_C_COMPILER=clang -DKIN_SHARED_LIBS=OFF -DKIN_TESTS=ON
  quietly ctest --test-dir clang-build --output-on-failure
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
  local luarocks=(quietly luarocks --lua-version "$version" --deps-mode none "$@")
  (
    cd "$source" || exit
    "${luarocks[@]}" --tree "$work/made-$lua" make
    git archive --prefix "$release/" -o "$release.tar.gz" HEAD
    quietly luarocks pack "$release"-*.rockspec
    "${luarocks[@]}" --tree "$work/source-$lua" install "$release"-*.src.rock
  )
  rm -f ./*.rock
  quietly luarocks --lua-version "$version" --tree "$work/made-$lua" pack kin
  "${luarocks[@]}" --tree "$work/binary-$lua" install kin-*.rock
  for tree in "$work"/{made,source,binary}-"$lua"; do
    try_modules "$lua" "$tree" "$version"
    grep -rq '^---@meta' "$tree"/lib/luarocks/*/kin/*/types
  done
}

check_rocks() {
  need luarocks
  local release
  release=$(basename "$source"/kin-*.rockspec)
  release=${release%-*}
  try_rock lua5.4 5.4
  try_rock luajit 5.1 LUA_INCDIR=/usr/include/luajit-2.1
}

# Debian has no cmocka for these targets, so it is built from Debian's source package, or from $CMOCKA_SOURCE.
fetch_cmocka() {
  [[ -z ${CMOCKA_SOURCE:-} ]] || return 0
  need dpkg-dev
  local apt=$work/apt file
  mkdir -p "$apt/lists/partial" "$apt/sources"
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/{debian,ubuntu}.sources; do
    [[ ! -f $file ]] || sed -E 's/^(Types: )?deb( |$)/\1deb-src\2/' "$file" >"$apt/sources/${file##*/}"
  done
  local options=(-o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$apt/sources"
    -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt")
  (cd "$apt" && quietly apt-get "${options[@]}" update && quietly apt-get "${options[@]}" source cmocka)
  CMOCKA_SOURCE=$(echo "$apt"/cmocka-*/)
}

# Builds the core and its tests with one of the toolchain files, whose compiler is $2.
cross_compile() {
  local name=$1 compiler=$2
  shift 2
  fetch_cmocka
  "$compiler" -c -w -O1 -DHAVE_{SIGNAL,INTTYPES,STRINGS,MALLOC}_H -I "$CMOCKA_SOURCE/include" \
    "$CMOCKA_SOURCE/src/cmocka.c" -o "$name-cmocka.o"
  install_kin "$name" --toolchain "$source/scripts/dev/cmake/$name.cmake" -DKIN_TESTS=ON \
    -DKIN_CMOCKA_INCLUDE_DIR="$CMOCKA_SOURCE/include" -DKIN_CMOCKA_LIBRARY="$work/$name-cmocka.o" "$@"
}

check_aarch64() {
  need gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
  cross_compile aarch64 aarch64-linux-gnu-gcc
  ctest --test-dir aarch64-build --output-on-failure --no-tests=error
}

check_windows() {
  need gcc-mingw-w64-x86-64
  cross_compile mingw x86_64-w64-mingw32-gcc -DCMAKE_CROSSCOMPILING_EMULATOR=wine
  has wine || { echo "  built; running the tests was skipped, since wine is absent" && return; }
  WINEPREFIX=$work/wine WINEDEBUG=-all ctest --test-dir mingw-build --output-on-failure --no-tests=error
}

check_install() {
  (($#)) || set -- "${install_ways[@]}"
  local way
  for way; do
    [[ " ${install_ways[*]} " == *" $way "* ]] || fail "the ways to install are: ${install_ways[*]}"
  done
  need "${build_packages[@]}" git g++ make
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  source=$work/source consumer=$work/source/scripts/dev/install village=$work/source/scripts/village/village.lua
  echo "Checking the last commit, without what is not committed."
  git clone -q "$root" "$source"
  unset LUA_PATH LUA_CPATH LUA_PATH_5_4 LUA_CPATH_5_4
  export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$cores} CCACHE_BASEDIR=$work CCACHE_NOHASHDIR=1
  has ccache && export CMAKE_C_COMPILER_LAUNCHER=ccache
  cd "$work" || exit
  for way; do
    echo "== $way"
    "check_$way"
  done
  echo "== all passed"
}
