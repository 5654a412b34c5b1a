find_package(libzip CONFIG REQUIRED)

thunkrt_library(tensor_io COLD DEPENDS thunkrt_base nlohmann_json::nlohmann_json libzip::zip)
