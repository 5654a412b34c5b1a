# The peer that `./dev bench` times language models against, and the tokenizer of examples/chat.
name: thunkrt-llama
channels:
  - conda-forge
dependencies:
  - llama.cpp=9222=cpu*
