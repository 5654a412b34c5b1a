thunkrt_library(lowering COLD DEPENDS thunkrt_passes)
