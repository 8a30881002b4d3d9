# shellcheck shell=bash
# Part of ./dev: the linters and formatters.

# Sorts the given files and folders, or the whole project, into c_files, lua_files, shell_files and web_files.
collect_files() {
  c_files=() lua_files=() shell_files=() web_files=()
  (($#)) || set -- "$root"/{core,bindings,lua,inspector,examples,templates,bench,spec,dev,dev-parts,.ci}
  local path file
  for path; do
    [[ -e $path || $path == "$root"/* ]] || fail "there is no $path"
    [[ -e $path ]] || continue
    [[ $path == /* ]] || path=$(pwd -P)/${path#./}
    while IFS= read -r file; do
      case $file in
        *.c | *.h | *.cpp) c_files+=("${file#"$root/"}") ;;
        *.lua) lua_files+=("${file#"$root/"}") ;;
        *.js | *.ts | *.css | *.html) web_files+=("$file") ;;
        *.sh | */dev | */.ci/run) shell_files+=("${file#"$root/"}") ;;
      esac
    done < <(find "$path" -name node_modules -prune -o -type f -print | sort)
  done
}

# Runs clang-tidy, which also reports clang's own warnings.
lint_c() {
  local file sources=()
  for file in "${c_files[@]}"; do
    # The project that checks an installation is no part of this build.
    [[ $file != *.c || $file == dev-parts/install/* ]] || sources+=("$file")
  done
  ((${#sources[@]})) || return 0
  need lua-dkjson
  build kin_embedded
  mkdir -p "$build_dir/tidy"
  lua5.4 dev-parts/tidy_commands.lua "$build_dir/compile_commands.json" >"$build_dir/tidy/compile_commands.json" || return
  printf '%s\0' "${sources[@]}" | xargs -0 -n 8 -P "$cores" clang-tidy --quiet -p "$build_dir/tidy" 2>&1 |
    sed '/^[0-9]* warnings* generated\.$/d'
}

# Checks the order of all folders, whichever files were asked for.
lint_layers() {
  build kin_cli_lua5.4 kin_cli_luajit
  lua5.4 dev-parts/check_layers.lua "$build_dir"
}

# The language server checks the whole project at once. Its findings are narrowed to the files asked for.
lint_annotations() {
  local log=$root/build/luals report
  mkdir -p "$log"
  report=$(lua-language-server --check "$root" --checklevel Warning --check_format pretty \
    --logpath "$log" --metapath "$log/meta" 2>&1) && return
  report=$(tr '\r' '\n' <<<"$report" | sed $'s/\e\\[[0-9;]*m//g')
  grep -Eq 'problems? found' <<<"$report" || { echo "$report" && return 1; }
  ! grep -F -A 2 -f <(printf '%s:\n' "${lua_files[@]}") <<<"$report"
}

# eslint and tsc check the whole page, whichever of its files were asked for.
lint_page() (
  need_web_tools
  cd "$root/inspector" || exit
  local status=0
  node_modules/.bin/eslint --max-warnings 0 || status=1
  node_modules/.bin/tsc --checkJs || status=1
  node_modules/.bin/prettier --log-level warn --check "${web_files[@]}" || status=1
  return $status
)

lint() {
  collect_files "$@"
  cd "$root" || exit
  local status=0
  if ((${#lua_files[@]})); then
    need lua-check
    need_lua_linters
    quietly luacheck --quiet --no-color "${lua_files[@]}" || status=1
    stylua --check "${lua_files[@]}" || status=1
    lint_annotations || status=1
  fi
  if ((${#web_files[@]})); then
    lint_page || status=1
  fi
  if ((${#shell_files[@]})); then
    need shellcheck
    shellcheck dev .ci/run dev-parts/*.sh || status=1
  fi
  if ((${#c_files[@]})); then
    need clang-format clang-tidy
    clang-format --dry-run --Werror "${c_files[@]}" || status=1
    lint_layers || status=1
    lint_c || status=1
  fi
  ((status == 0)) || fail "the linters found problems; ./dev format mends those of layout"
}

format() {
  collect_files "$@"
  cd "$root" || exit
  if ((${#lua_files[@]})); then
    need_lua_linters
    stylua "${lua_files[@]}"
  fi
  if ((${#c_files[@]})); then
    need clang-format
    clang-format -i "${c_files[@]}"
  fi
  if ((${#web_files[@]})); then
    need_web_tools
    inspector/node_modules/.bin/prettier --log-level warn --write "${web_files[@]}"
  fi
}

write_reference() {
  need lua5.4
  local page
  page=$(cd "$root" && lua5.4 dev-parts/reference.lua)
  printf '%s\n' "$page" >"$root/docs/reference.md"
}
