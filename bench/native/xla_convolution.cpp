// The one convolution kernel of XLA's runtime that single-threaded float32 models call.
// XLA's own file also instantiates three others, each as slow to compile.
#include "xla/backends/cpu/runtime/convolution_thunk_internal.h"

CONV2D_INSTANTIATE_TEMPLATE(Eigen::DefaultDevice, float);
