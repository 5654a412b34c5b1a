foreach(part ir hlo stablehlo onnx sequence passes lowering)
  add_subdirectory(${part})
endforeach()

thunkrt_library(compiler COLD DEPENDS thunkrt_stablehlo thunkrt_onnx thunkrt_sequence thunkrt_lowering)
