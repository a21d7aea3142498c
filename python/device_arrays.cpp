#include "device_arrays.h"

namespace nb = nanobind;

namespace ingot::runtime {
namespace {

nb::dlpack::dtype dlpack_type(const TensorInfo& tensor) {
  using Code = nb::dlpack::dtype_code;
  const std::string& name = tensor.dtype;
  const Code code = name == "bool"   ? Code::Bool
                    : name[0] == 'b' ? Code::Bfloat
                    : name[0] == 'f' ? Code::Float
                    : name[0] == 'u' ? Code::UInt
                                     : Code::Int;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * tensor.element_bytes), 1};
}

}  // namespace

std::optional<ingot_strided> strided_tensor(const void* data, std::span<const int64_t> shape,
                                            std::span<const int64_t> strides, int64_t unit) {
  if (shape.empty() || std::ranges::count(shape, 0) > 0) return ingot_strided{data};
  if (std::ranges::any_of(strides, [&](int64_t stride) { return stride % unit != 0; })) return {};
  ingot_strided tensor{data, strides[0] / unit, 1};
  int64_t inner = 1;
  for (size_t axis = shape.size(); axis-- > 1; inner *= shape[axis]) {
    if (shape[axis] == 1) continue;
    if (inner == 1) tensor.column_stride = strides[axis] / unit;
    // Two zeros would mean a dense array.
    if (strides[axis] / unit != inner * tensor.column_stride ||
        (tensor.row_stride == 0 && tensor.column_stride == 0))
      return {};
  }
  return tensor;
}

bool is_on_gpu(nb::handle array) {
  return nb::hasattr(array, "__dlpack_device__") &&
         nb::int_(array.attr("__dlpack_device__")()[0]).equal(nb::int_(nb::device::cuda::value));
}

DeviceArray borrow(nb::handle array, const TensorInfo& input, int& device, ingot_cuda_tensor& tensor) {
  if (!is_on_gpu(array))
    throw nb::type_error(fmt::format("input '{}' is not on a GPU, but others are", input.name).c_str());
  constexpr int kLegacyDefaultStream = 1;
  auto borrowed =
      nb::cast<DeviceArray>(array.attr("__dlpack__")(nb::arg("stream") = kLegacyDefaultStream), false);
  if (borrowed.dtype() != dlpack_type(input))
    throw nb::type_error(
        fmt::format("input '{}' is on a GPU, so it must be {} already", input.name, input.dtype).c_str());
  require(device < 0 || device == borrowed.device_id(), "input '{}' is on another GPU than the others",
          input.name);
  device = borrowed.device_id();
  const auto strided = strided_tensor(borrowed.data(), {borrowed.shape_ptr(), borrowed.ndim()},
                                      {borrowed.stride_ptr(), borrowed.ndim()}, 1);
  require(strided.has_value(), "input '{}' is neither dense nor in columns; give a contiguous copy",
          input.name);
  tensor = *strided;
  return borrowed;
}

nb::object lend(abi::DeviceMemory memory, int device, const TensorInfo& output,
                const std::vector<int64_t>& shape) {
  void* data = memory.get();
  const nb::capsule owner(new abi::DeviceMemory(std::move(memory)),
                          [](void* held) noexcept { delete static_cast<abi::DeviceMemory*>(held); });
  const std::vector<size_t> sizes(shape.begin(), shape.end());
  return nb::cast(nb::ndarray<nb::array_api>(data, sizes.size(), sizes.data(), owner, nullptr,
                                             dlpack_type(output), nb::device::cuda::value, device));
}

}  // namespace ingot::runtime
