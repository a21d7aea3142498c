// Arrays on a GPU, which come and go through DLPack.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "runtime/library.h"

namespace ingot::runtime {

using DeviceArray = nanobind::ndarray<nanobind::ro>;

// Nothing unless two strides can say where the elements lie. An element takes `unit` in `strides`.
std::optional<ingot_strided> strided_tensor(const void* data, std::span<const int64_t> shape,
                                            std::span<const int64_t> strides, int64_t unit);

bool is_on_gpu(nanobind::handle array);

// An input, once the work that makes it is ahead of the default stream. Nothing is converted, so this throws
// unless the array has the model's type, is on that GPU and is dense or in columns.
DeviceArray borrow(nanobind::handle array, const TensorInfo& input, int& device, ingot_cuda_tensor& tensor);

nanobind::object lend(abi::DeviceMemory memory, int device, const TensorInfo& output,
                      const std::vector<int64_t>& shape);

}  // namespace ingot::runtime
