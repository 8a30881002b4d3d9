# shellcheck shell=bash
# Part of ./dev: line coverage of core/ and bindings/, over the C tests and the specs on every runtime.

# Prints "FILE LINE REACHED" for each line of code. A line that is compiled several times counts once.
read_counts() {
  (cd "$build_dir" && find . -name '*.gcno' -print0 | xargs -0 gcov --stdout 2>/dev/null) |
    awk -F : -v root="$root/" '
      $3 == "Source" && $2 == 0 {
        file = substr($0, index($0, "Source:") + 7)
        if (index(file, root) == 1) file = substr(file, length(root) + 1)
        sub(/^(\.\.\/)+/, "", file)
        gsub(/\/\.\//, "/", file)
        sub(/^bindings\/\.\.\//, "", file)
        counted = file ~ /^(core|bindings)\// && file !~ /\/tests\//
      }
      counted && $1 ~ /^ *([0-9]+\*?|#####)$/ { reached[file " " $2 + 0] += $1 !~ /#/ }
      END { for (line in reached) print line, (reached[line] > 0) }' | sort -k 1,1 -k 2,2n
}

report_coverage() {
  local missed=$build_dir/missed.txt
  : >"$missed"
  read_counts | awk -v missed="$missed" '
    function count(name) { lines[name]++; reached[name] += $3 }
    {
      split($1, path, "/")
      count(path[1] == "core" ? "core/" path[2] "/" path[3] : "bindings/" path[2])
      count(path[1])
      count("total")
      if (!$3) print $1 ":" $2 >missed
    }
    END {
      for (name in lines)
        printf "%-24s %5.1f%% of %5d lines\n", name, 100 * reached[name] / lines[name], lines[name]
    }
  ' | LC_ALL=C sort
  echo "The lines that were missed: ${missed#"$root/"}"
}

coverage() {
  select_build coverage
  build
  has gcov || fail "please install gcov, which comes with gcc"
  find "$build_dir" -name '*.gcda' -delete
  local status=0
  test_all || status=1
  report_coverage
  return $status
}
