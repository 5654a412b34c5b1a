thunkrt_library(cli RECURSE COLD DEPENDS thunkrt_compiler thunkrt_tensor_io)
