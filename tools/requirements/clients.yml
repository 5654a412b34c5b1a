# What `./dev test-clients` runs its libraries in. This PyTorch, which silero-vad imports, is for CPUs only.
name: thunkrt-clients
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch=2.9.1=cpu_generic*
