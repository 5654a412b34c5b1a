thunkrt_library(passes COLD DEPENDS thunkrt_ir)
