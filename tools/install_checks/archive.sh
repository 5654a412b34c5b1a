# The unpacked archive serves hosts that the system's own compilers build.

for tool in gcc g++ cmake pkg-config; do
  as_user sh -c "command -v $tool" >/dev/null || { echo "install the system's $tool first" >&2 && exit 2; }
done

./dev package
cd "$WORK"
mkdir unpacked
tar --extract --strip-components=1 --directory=unpacked \
  --file "$(ls -t "$ROOT"/build/thunkrt-*.tar.gz | head -1)"
cp -r "$ROOT/examples" examples

# Everything resolves, and nothing to the build environment.
as_user ldd -r unpacked/lib/libthunkrt.so unpacked/bin/thunkrt >libraries.txt 2>&1
if grep -F -e "$TOOLCHAIN" -e "$ROOT" -e "not found" -e "undefined symbol" libraries.txt; then exit 1; fi

python "$ROOT/tools/install_checks/check_floor.py" unpacked

cmp "$ROOT/LICENSE" unpacked/share/doc/thunkrt/LICENSE
cmp "$ROOT/NOTICE" unpacked/share/doc/thunkrt/NOTICE

# Each package that the index names has its licence texts.
licenses=unpacked/lib/thunkrt/licenses
grep -q '^onednn ' "$licenses/README.txt"
for package in $(awk '/: / { print $1 }' "$licenses/README.txt"); do
  grep -rqi 'copyright\|permission' "$licenses/$package"
done

# libzip works without OpenSSL.
as_user unpacked/bin/thunkrt compile examples/digits/digits.hlo --weights examples/digits/weights.safetensors -o digits.thunk
as_user unpacked/bin/thunkrt replay digits.thunk --seed 1 --output results.npz
as_user unpacked/bin/thunkrt replay digits.thunk --seed 1 --expect results.npz

as_user cmake -S examples -B build -DCMAKE_PREFIX_PATH="$WORK/unpacked" \
  -DCMAKE_C_COMPILER=gcc -DCMAKE_CXX_COMPILER=g++ -DCMAKE_CXX_FLAGS="-Wall -Wextra -Wpedantic -Werror"
as_user cmake --build build
as_user ctest --test-dir build --output-on-failure

read -ra flags < <(as_user PKG_CONFIG_PATH="$WORK/unpacked/lib/pkgconfig" pkg-config --cflags --libs thunkrt)
as_user gcc -std=c99 -Wall -Wextra -Wpedantic -Werror examples/c_host/main.c "${flags[@]}" -o c_host
[[ "$(as_user ./c_host build/digits.thunk)" == "That is a 4" ]]

# A host's own TBB and oneDNN must not stand in for ours. These would end the process if they did.
cat >impostor.c <<'END'
#include <stdlib.h>
void dnnl_threadpool_interop_set_max_concurrency(void) { abort(); }
void _ZN3tbb6detail2r127global_control_active_valueEi(void) { abort(); }
END
as_user gcc -shared -fPIC impostor.c -Wl,-soname,libtbb.so.12 -o impostor.so
[[ "$(as_user LD_PRELOAD="$WORK/impostor.so" ./c_host build/digits.thunk)" == "That is a 4" ]]
