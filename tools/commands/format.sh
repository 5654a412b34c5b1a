# Formats the C++ and Python files that differ from HEAD, or the named ones.
if (($# == 0)); then
  mapfile -t changed < <(git diff --name-only --diff-filter=d HEAD; git ls-files --others --exclude-standard)
  set -- "${changed[@]}"
fi
for file in "$@"; do
  case "$file" in
    *.c | *.cc | *.h | *.hpp) clang-format -i "$file" ;;
    *.py | *.pyi) ruff check --quiet --fix-only "$file" && ruff format --quiet "$file" ;;
  esac
done
