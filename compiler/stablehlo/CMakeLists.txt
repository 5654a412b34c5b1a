thunkrt_library(stablehlo RECURSE COLD DEPENDS thunkrt_hlo)
