thunkrt_library(runtime DEPENDS thunkrt_base DNNL::dnnl TBB::tbb)
