thunkrt_library(onnx RECURSE COLD DEPENDS thunkrt_ir)
