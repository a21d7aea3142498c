#include "runtime/session.h"

#include <algorithm>
#include <numeric>

#include "support/error.h"

namespace ingot::runtime {
namespace {

void check_buffer(const TensorInfo& tensor, std::string_view dtype, const void* data, bool is_empty) {
  require(dtype == tensor.dtype, "'{}' is given as {}, but the model has {}", tensor.name, dtype,
          tensor.dtype);
  require(data || is_empty, "the data of '{}' is a null pointer", tensor.name);
  require(reinterpret_cast<uintptr_t>(data) % tensor.element_bytes == 0,
          "the data of '{}' is not aligned to {} bytes", tensor.name, tensor.element_bytes);
}

}  // namespace

Session::Session(std::shared_ptr<const Library> library, uint64_t seed)
    : library_(std::move(library)),
      input_shapes_(library_->inputs().size()),
      outputs_(library_->outputs().size()),
      sources_(input_shapes_.size()),
      targets_(outputs_.size()) {
  reset(seed);
}

void Session::bind_input(std::string_view name, std::string_view dtype, std::span<const int64_t> shape,
                         const void* data) {
  const size_t index = library_->input_named(name);
  check_buffer(library_->inputs()[index], dtype, data, std::ranges::count(shape, 0) > 0);
  if (!input_shapes_[index] || !std::ranges::equal(*input_shapes_[index], shape)) {
    // The other inputs may be about to change too, so they are compared only when the sizes are needed.
    std::vector<int64_t> own(library_->dim_count(), -1);
    library_->take_sizes(index, shape, own);
    input_shapes_[index].emplace(shape.begin(), shape.end());
    is_prepared_ = false;
  }
  sources_[index] = data;
}

void Session::bind_output(std::string_view name, std::string_view dtype, size_t elements, void* data) {
  const size_t index = library_->output_named(name);
  check_buffer(library_->outputs()[index], dtype, data, elements == 0);
  is_prepared_ &= outputs_[index].room == elements;
  outputs_[index].room = elements;
  targets_[index] = data;
}

void Session::find_dims() {
  dims_.assign(library_->dim_count(), -1);
  for (size_t i = 0; i < input_shapes_.size(); ++i) {
    require(input_shapes_[i].has_value(), "input '{}' is not bound", library_->inputs()[i].name);
    library_->take_sizes(i, *input_shapes_[i], dims_);
  }
}

void Session::output_shape(std::string_view name, int64_t* shape) {
  const size_t index = library_->output_named(name);
  find_dims();
  library_->output_shape(dims_, index, shape);
}

void Session::prepare() {
  find_dims();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const TensorInfo& tensor = library_->outputs()[i];
    std::vector<int64_t> shape(tensor.shape.size());
    library_->output_shape(dims_, i, shape.data());
    const size_t elements = std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());
    const std::optional<size_t> room = outputs_[i].room;
    require(room.value_or(elements) >= elements, "output '{}' has {} elements, but its buffer holds {}",
            tensor.name, elements, room.value_or(0));
    if (!room) targets_[i] = outputs_[i].spare.reserve(elements * tensor.element_bytes);
  }
  is_prepared_ = true;
}

std::optional<Failure> Session::run() {
  if (!is_prepared_) prepare();
  return library_->run(dims_, sources_.data(), targets_.data(), state_.data(), scratch_);
}

}  // namespace ingot::runtime
