# shellcheck shell=bash
# Part of ./dev: line coverage of core/ and bindings/, over the C tests and the specs on every runtime.

coverage() {
  need gcovr
  select_build coverage
  build
  find "$build_dir" -name '*.gcda' -delete
  local status=0 report=$build_dir/report
  test_all || status=1
  rm -rf "$report" && mkdir "$report"
  cd "$root" || exit
  gcovr --root . --filter core/ --filter bindings/ --exclude core/tests/ -j "$cores" \
    --html-details "$report/index.html" --csv "$report/lines.csv" "$build_dir"
  awk -F , 'NR > 1 {
      split($1, path, "/")
      folder = path[1] == "core" ? "core/" path[2] "/" path[3] : "bindings/" path[2]
      lines[folder] += $2; reached[folder] += $3
      lines[path[1]] += $2; reached[path[1]] += $3
      lines["total"] += $2; reached["total"] += $3
    }
    END {
      for (name in lines)
        if (lines[name])
          printf "%-24s %5.1f%% of %5d lines\n", name, 100 * reached[name] / lines[name], lines[name]
    }' "$report/lines.csv" | LC_ALL=C sort
  echo "Line by line: ${report#"$root/"}/index.html"
  return $status
}
