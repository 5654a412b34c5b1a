foreach(part ir hlo onnx sequence passes lowering)
  add_subdirectory(${part})
endforeach()

thunkrt_library(compiler COLD DEPENDS thunkrt_hlo thunkrt_onnx thunkrt_sequence thunkrt_lowering)
