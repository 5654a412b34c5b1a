thunkrt_library(thunks RECURSE DEPENDS thunkrt_backends)
