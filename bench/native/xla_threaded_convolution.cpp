// What xla_convolution.cpp is, for a pool of threads.
#define EIGEN_USE_THREADS
#include "xla/backends/cpu/runtime/convolution_thunk_internal.h"

CONV2D_INSTANTIATE_TEMPLATE(Eigen::ThreadPoolDevice, float);
