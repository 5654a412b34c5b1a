thunkrt_library(program RECURSE DEPENDS thunkrt_base)
