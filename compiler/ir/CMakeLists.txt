thunkrt_library(ir COLD DEPENDS thunkrt_program)
