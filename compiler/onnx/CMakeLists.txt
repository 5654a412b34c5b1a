find_package(ONNX CONFIG REQUIRED)

thunkrt_library(onnx RECURSE COLD DEPENDS thunkrt_ir)
target_link_libraries(thunkrt_onnx PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
