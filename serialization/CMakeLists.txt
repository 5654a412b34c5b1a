thunkrt_library(serialization COLD DEPENDS thunkrt_thunks flatbuffers::flatbuffers)
