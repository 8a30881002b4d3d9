# shellcheck shell=bash
# Part of ./dev: Lua 5.5, which Debian lacks. It comes from conda-forge, and has a build folder of its own.

lua55=$tools/lua5.5
lua55_options=("-DKIN_LUA55_INCLUDE_DIR=$lua55/include" "-DKIN_LUA55_LIBRARY=$lua55/lib/liblua.so")

need_lua55() {
  [[ -x $tools/bin/lua5.5 ]] && return
  has micromamba || fail "please install micromamba, which fetches Lua 5.5"
  conda_install lua5.5 'lua=5.5'
  ln -sf ../lua5.5/bin/lua "$tools/bin/lua5.5"
}

# Makes the commands that follow build for Lua 5.5 alone.
select_lua55() {
  need_lua55
  build_dir+=-lua5.5
  runtimes=lua5.5
  cmake_options+=("${lua55_options[@]}")
  export LD_RUN_PATH=$lua55/lib # for the programs that the manual's examples link
}

# Gives Lua 5.5 a copy of Debian's busted and of the other modules that the specs use.
need_lua55_spec_modules() (
  local modules=$lua55/share/lua/5.5 libraries=$lua55/lib/lua/5.5 name
  [[ -e $libraries/lfs.so ]] && return
  need "${spec_packages[@]}"
  say "installing busted for Lua 5.5 into build/tools"
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  fetch_source lua-filesystem
  fetch_source luasocket
  mkdir -p "$modules" "$libraries/socket"
  cp -rL /usr/share/lua/5.4/. "$modules"
  find "$modules" -name '*.lua' | lua5.5 "$root/dev-parts/port_to_lua55.lua" "$modules"
  local compile=("${CC:-cc}" -w -shared -fPIC -I "$lua55/include") sources=()
  for name in luasocket timeout buffer io auxiliar compat options inet usocket except select tcp udp; do
    sources+=("$work/luasocket-source/src/$name.c")
  done
  "${compile[@]}" "${sources[@]}" -o "$libraries/socket/core.so"
  # LuaFileSystem refuses versions of Lua that are newer than itself.
  sed -i 's/LUA_VERSION_NUM <= 504/LUA_VERSION_NUM <= 505/' "$work/lua-filesystem-source/src/lfs.c"
  "${compile[@]}" "$work/lua-filesystem-source/src/lfs.c" -o "$libraries/lfs.so"
)
