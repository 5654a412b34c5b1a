thunkrt_library(base DEPENDS
  absl::status absl::statusor absl::status_macros absl::strings absl::str_format absl::span absl::function_ref
  absl::flat_hash_map absl::flat_hash_set absl::inlined_vector absl::cleanup)
