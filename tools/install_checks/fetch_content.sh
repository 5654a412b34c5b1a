# A CMake project that has none of thunkrt's dependencies takes it by FetchContent.

((FROM_GIT)) || { echo "skipped without --from-git" >&2 && exit 0; }

cd "$WORK"
cp "$ROOT/examples/server/main.cc" "$ROOT"/examples/digits/{digits.hlo,weights.safetensors} .
cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.25)
project(host LANGUAGES CXX)
include(FetchContent)
set(THUNKRT_BUILD_TOOLS ON)
FetchContent_Declare(thunkrt GIT_REPOSITORY $GIT_URL GIT_TAG main)
FetchContent_MakeAvailable(thunkrt)

add_executable(host main.cc)
target_compile_features(host PRIVATE cxx_std_20)
target_link_libraries(host PRIVATE thunkrt::thunkrt)
add_custom_target(model ALL
  thunkrt::command compile $WORK/digits.hlo --weights $WORK/weights.safetensors -o digits.thunk)
END
as_user cmake -S . -B build -DCMAKE_CXX_COMPILER=g++
as_user cmake --build build
[[ "$(as_user build/host build/digits.thunk)" == "4 threads read 0 1 7 0" ]]
