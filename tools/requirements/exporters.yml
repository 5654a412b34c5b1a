# What `./dev models` exports with. This PyTorch is for CPUs only.
name: thunkrt-exporters
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch=2.9.1=cpu_generic*
  - torchvision=0.24
