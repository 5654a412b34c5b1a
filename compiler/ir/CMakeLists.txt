thunkrt_library(ir RECURSE COLD DEPENDS thunkrt_base)
