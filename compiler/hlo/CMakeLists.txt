thunkrt_library(hlo RECURSE COLD DEPENDS thunkrt_ir nlohmann_json::nlohmann_json)
