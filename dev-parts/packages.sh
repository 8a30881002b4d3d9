# shellcheck shell=bash
# Part of ./dev: finds the tools and libraries that a command uses, and installs those that are missing.

tools=$root/build/tools
PATH=$PATH:$tools/bin

build_packages=(gcc libc6-dev cmake ninja-build lua5.4 liblua5.4-dev luajit libluajit-5.1-dev libcmocka-dev
  libxxhash-dev libcglm-dev libcivetweb-dev libjansson-dev)
love_packages=(love xvfb xauth libgl1-mesa-dri zip)
spec_packages=(lua-busted lua-socket lua-dkjson g++)

say() { echo "dev: $*" >&2; }
fail() { say "$@" && exit 1; }
has() { command -v "$1" >/dev/null; }

has_header() {
  local folder
  for folder in /usr/include /usr/local/include /opt/homebrew/include; do
    [[ -e $folder/$1 ]] && return
  done
  echo "#include <$1>" | "${CC:-cc}" -E - &>/dev/null
}

has_lua_module() {
  lua5.4 -e "require '$1'" &>/dev/null && luajit -e "require '$1'" &>/dev/null
}

# Whether what a Debian package provides is here, however it was installed.
provided() {
  case $1 in
    gcc) has "${CC:-cc}" ;;
    libc6-dev) has_header stdio.h ;;
    ninja-build) has ninja ;;
    liblua5.4-dev) has_header lua5.4/lua.h || has_header lua.h ;;
    libluajit-5.1-dev) has_header luajit-2.1/luajit.h ;;
    libcmocka-dev) has_header cmocka.h ;;
    libxxhash-dev) has_header xxhash.h ;;
    libcglm-dev) has_header cglm/cglm.h ;;
    libcivetweb-dev) has_header civetweb.h ;;
    libjansson-dev) has_header jansson.h ;;
    lua-socket | lua-dkjson) has_lua_module "${1#lua-}" ;;
    nodejs) has node ;;
    gcc-mingw-w64-x86-64) has x86_64-w64-mingw32-gcc ;;
    gcc-aarch64-linux-gnu) has aarch64-linux-gnu-gcc ;;
    libc6-dev-arm64-cross) [[ -e /usr/aarch64-linux-gnu/include/stdio.h ]] ;;
    qemu-user) has qemu-aarch64 ;;
    emscripten) has emcc ;;
    wine64) has wine ;;
    xvfb) has xvfb-run ;;
    libgl1-mesa-dri) compgen -G '/usr/lib*/dri/swrast_dri.so' >/dev/null || compgen -G '/usr/lib/*/dri/swrast_dri.so' >/dev/null ;;
    xz-utils) has xz ;;
    g++) has "${CXX:-c++}" ;;
    lua-busted) has busted ;;
    lua-check) has luacheck ;;
    *) has "$1" ;;
  esac
}

# Installs those of the given Debian packages that are missing.
need() {
  local package missing=() sudo=()
  for package; do
    provided "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  has apt-get || fail "please install your system's equivalents of these Debian packages: ${missing[*]}"
  ((EUID == 0)) || sudo=(sudo)
  say "installing ${missing[*]}"
  local apt=("${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq) log
  log=$("${apt[@]}" update 2>&1 </dev/null) || echo "$log" >&2
  log=$("${apt[@]}" install -y --no-install-recommends "${missing[@]}" 2>&1 </dev/null) || fail "could not install ${missing[*]}:"$'\n'"$log"
}

# Installs packages of conda-forge in build/tools/NAME. Each NAME is an environment, which installing anew empties.
conda_install() {
  say "installing ${*:2} into build/tools"
  mkdir -p "$tools/bin"
  micromamba create -q -y -p "$(cd "$tools" && pwd -P)/$1" -c conda-forge "${@:2}" >&2 </dev/null
}

# StyLua and lua-language-server are not in Debian.
need_lua_linters() {
  has stylua && has lua-language-server && return
  has micromamba || fail "please install stylua and lua-language-server, or micromamba, which fetches them"
  conda_install linters 'stylua=2.5' 'lua-language-server=3.17'
  ln -sf ../linters/bin/{stylua,lua-language-server} "$tools/bin"
}

# The tools that lint and test the inspector's page come from npm, into inspector/node_modules.
need_web_tools() (
  need nodejs npm
  cd "$root/inspector" || exit
  [[ node_modules/.package-lock.json -nt package-lock.json ]] && return
  say "installing the page's tools into inspector/node_modules"
  quietly npm ci --ignore-scripts --no-audit --no-fund || fail "could not install the page's tools"
)

setup() {
  case ${1:-} in
    "") ;;
    build)
      need "${build_packages[@]}"
      return
      ;;
    *) fail "setup takes build, or nothing" ;;
  esac
  need "${build_packages[@]}" "${spec_packages[@]}" "${love_packages[@]}" valgrind lua-check shellcheck clang-format clang-tidy chromium
  need_lua_linters
  need_web_tools
  need_lua55
  need_lua55_spec_modules
}
