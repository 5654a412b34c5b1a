thunkrt_library(machine DEPENDS thunkrt_base TBB::tbb hwy::hwy)
