# Everything that building, testing and linting need. `./dev` installs it.
name: thunkrt
channels:
  - conda-forge
dependencies:
  # Toolchain.
  - gxx_linux-64=15.3
  # The oldest glibc that the packages run on.
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - ccache=4.14
  - mold=2.40
  - patchelf=0.*
  # The runtime's libraries.
  - onednn=3.13.4=threadpool*
  - tbb-devel=2023.1
  - libabseil=20260526.0
  - flatbuffers=25.12.19
  - libhwy=1.4
  - xbyak=7.37
  - xxhash=0.8
  - dlpack=1.3
  # The compiler's and the command's libraries.
  - libonnx=1.22
  - nlohmann_json=3.12
  - libzip=1.12
  - cli11=2.7
  # The Python package.
  - python=3.12
  - nanobind=2.*
  - numpy=2.5
  - ml_dtypes=0.5
  # Tests, benchmarks and linters.
  - gtest=1.18
  - benchmark=1.9
  - pytest=9.1
  - safetensors=0.8
  - clang-22=22.1
  - clang-tools=22.1
  - ruff=0.16
  - mypy=1.20
