// The types of tfaot. Inside CMSSW, its own header is used instead.
#pragma GCC system_header

#if __has_include_next("PhysicsTools/TensorFlowAOT/interface/Util.h")
#include_next "PhysicsTools/TensorFlowAOT/interface/Util.h"
#elif !defined(INGOT_TFAOT_UTIL_H)
#define INGOT_TFAOT_UTIL_H

#include "tensorflow/compiler/tf2xla/xla_compiled_cpu_function.h"

namespace tfaot {

using AllocMode = tensorflow::XlaCompiledCpuFunction::AllocMode;

// One flat vector for each row of a batch.
template <class T>
using Rows = std::vector<std::vector<T> >;
using BoolArrays = Rows<bool>;
using Int32Arrays = Rows<int32_t>;
using Int64Arrays = Rows<int64_t>;
using FloatArrays = Rows<float>;
using DoubleArrays = Rows<double>;

}  // namespace tfaot

#endif
