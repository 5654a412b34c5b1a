thunkrt_library(runtime RECURSE DEPENDS thunkrt_serialization thunkrt_machine DNNL::dnnl)

# The runtime declares CreateThunk, and each kind of thunk defines its own.
target_link_libraries(thunkrt_runtime INTERFACE $<LINK_ONLY:thunkrt_thunks>)
