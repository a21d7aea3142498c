// runtime.h for C++17: objects that free themselves, types taken from pointers, and exceptions.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "runtime.h"

namespace ingot {

struct LoadError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// As ingot_failed_check gives it.
struct FailedCheck {
  std::string text;
  std::int64_t row;
};

namespace detail {

template <class Result>
Result checked(Result result) {
  if constexpr (std::is_pointer_v<Result>) {
    if (result) return result;
  } else {
    if (result >= 0) return result;
  }
  throw LoadError(ingot_last_error());
}

template <class T>
std::string dtype_name() {
  static_assert(std::is_arithmetic_v<T>, "bind float16 and bfloat16 tensors through the C interface");
  if (std::is_same_v<T, bool>) return "bool";
  return (std::is_floating_point_v<T> ? "float"
          : std::is_signed_v<T>       ? "int"
                                      : "uint") +
         std::to_string(8 * sizeof(T));
}

template <>
inline std::string dtype_name<ingot_string>() {
  return "string";
}

}  // namespace detail

class LoadedModel {
 public:
  // As ingot_open.
  explicit LoadedModel(const std::string& path, const std::vector<std::string>& flags = {}) {
    std::vector<const char*> words(flags.size() + 1);
    for (std::size_t i = 0; i < flags.size(); ++i) words[i] = flags[i].c_str();
    model_.reset(detail::checked(ingot_open(path.c_str(), words.data())), ingot_close);
  }

  std::vector<ingot_tensor> inputs() const { return listed(ingot_input_count(get()), ingot_input); }
  std::vector<ingot_tensor> outputs() const { return listed(ingot_output_count(get()), ingot_output); }
  std::string manifest() const { return ingot_manifest(get()); }
  // As ingot_enable_amx.
  bool enable_amx() const { return ingot_enable_amx(get()) != 0; }
  const ingot_model* get() const { return model_.get(); }

 private:
  std::vector<ingot_tensor> listed(std::size_t count,
                                   const ingot_tensor* (*tensor)(const ingot_model*, size_t)) const {
    std::vector<ingot_tensor> tensors(count);
    for (std::size_t i = 0; i < count; ++i) tensors[i] = *tensor(get(), i);
    return tensors;
  }

  std::shared_ptr<ingot_model> model_;
};

// The number of a GPU.
struct CudaDevice {
  int number = 0;
};

// One for each thread.
class Session {
 public:
  explicit Session(const LoadedModel& model, std::uint64_t seed = 0)
      : model_(model), session_(detail::checked(ingot_session_new(model.get(), seed)), ingot_session_free) {}
  // With its tensors on a GPU.
  Session(const LoadedModel& model, CudaDevice device, std::uint64_t seed = 0)
      : model_(model),
        session_(detail::checked(ingot_session_new_cuda(model.get(), device.number, seed)),
                 ingot_session_free) {}

  template <class T>
  void bind_input(const std::string& name, const T* data, const std::vector<std::int64_t>& shape) {
    detail::checked(ingot_bind_input(get(), name.c_str(), detail::dtype_name<T>().c_str(), shape.size(),
                                     shape.data(), data));
  }

  template <class T>
  void bind_output(const std::string& name, T* data, std::size_t elements) {
    detail::checked(ingot_bind_output(get(), name.c_str(), detail::dtype_name<T>().c_str(), elements, data));
  }

  std::vector<std::int64_t> output_shape(const std::string& name) {
    return shape_by(ingot_output_shape, name);
  }
  std::vector<std::int64_t> result_shape(const std::string& name) {
    return shape_by(ingot_result_shape, name);
  }

  // False if the model's own framework would have raised an error, or a bound was passed. failed_check() then
  // tells why.
  bool run() { return detail::checked(ingot_run(get())) == 0; }
  FailedCheck failed_check() const {
    FailedCheck check{};
    check.text = ingot_failed_check(session_.get(), &check.row);
    return check;
  }
  void reset(std::uint64_t seed = 0) { ingot_session_reset(get(), seed); }
  void set_threads(int threads) { detail::checked(ingot_set_threads(get(), threads)); }
  void set_input_strides(const std::string& name, std::int64_t row_stride, std::int64_t column_stride) {
    detail::checked(ingot_set_input_strides(get(), name.c_str(), row_stride, column_stride));
  }
  void set_output_strides(const std::string& name, std::int64_t row_stride, std::int64_t column_stride) {
    detail::checked(ingot_set_output_strides(get(), name.c_str(), row_stride, column_stride));
  }
  ingot_session* get() { return session_.get(); }

  // On a GPU, as the functions of these names in runtime.h.
  void set_stream(void* stream) { detail::checked(ingot_set_stream(get(), stream)); }
  void set_row_count(const std::int32_t* rows) { detail::checked(ingot_set_row_count(get(), rows)); }
  void enqueue() { detail::checked(ingot_enqueue(get())); }
  bool wait() { return detail::checked(ingot_wait(get())) == 0; }

 private:
  std::vector<std::int64_t> shape_by(int (*function)(ingot_session*, const char*, std::int64_t*),
                                     const std::string& name) {
    std::vector<std::int64_t> shape;
    for (const ingot_tensor& output : model_.outputs()) {
      if (name == output.name) shape.resize(output.rank);
    }
    detail::checked(function(get(), name.c_str(), shape.data()));
    return shape;
  }

  LoadedModel model_;
  std::unique_ptr<ingot_session, void (*)(ingot_session*)> session_;
};

}  // namespace ingot
