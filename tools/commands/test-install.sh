# Checks the archive and the wheel as a user would; --from-git also builds from a git URL.
case "$*" in
  "") FROM_GIT=0 ;;
  --from-git) FROM_GIT=1 ;;
  *) echo "usage: ./dev test-install [--from-git]" >&2 && exit 2 ;;
esac

scratch="$(mktemp --directory)"
trap 'rm -rf "$scratch"' EXIT

# as_user COMMAND...: runs it with the build environment off every search path.
as_user() {
  env -u CC -u CXX -u CMAKE_PREFIX_PATH -u LD_LIBRARY_PATH -u PYTHONPATH -u PKG_CONFIG_PATH \
    -u CCACHE_DIR -u CCACHE_BASEDIR -u HOST_PATH PATH="$HOST_PATH" "$@"
}

# A repository of the working tree, so that changes need not be committed to be checked.
GIT_URL="file://$scratch/repository"
git init --quiet --initial-branch=main "$scratch/repository"
snapshot=(git --git-dir="$scratch/repository/.git" --work-tree="$ROOT")
"${snapshot[@]}" add --all
"${snapshot[@]}" -c user.name=thunkrt -c user.email=thunkrt@localhost commit --quiet --message=Snapshot

# Each check has an empty folder, WORK, outside the checkout.
for check in tools/install_checks/*.sh; do
  WORK="$scratch/$(basename "$check" .sh)"
  mkdir "$WORK"
  echo "== $check" >&2
  (source "$check")
done
echo "All installation checks passed." >&2
