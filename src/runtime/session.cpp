#include "runtime/session.h"

#include <algorithm>
#include <numeric>

#include "runtime/cache.h"
#include "support/error.h"

namespace ingot::runtime {
namespace {

void check_buffer(const TensorInfo& tensor, std::string_view dtype, const void* data, bool is_empty) {
  require(dtype == tensor.dtype, "'{}' is given as {}, but the model has {}", tensor.name, dtype,
          tensor.dtype);
  require(data || is_empty, "the data of '{}' is a null pointer", tensor.name);
  require(reinterpret_cast<uintptr_t>(data) % tensor.alignment() == 0,
          "the data of '{}' is not aligned to {} bytes", tensor.name, tensor.alignment());
}

size_t elements_in(const std::vector<int64_t>& shape) {
  return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());
}

bool has_strides(const ingot_strided& tensor) { return tensor.row_stride != 0 || tensor.column_stride != 0; }

void require_room(const TensorInfo& tensor, size_t elements, size_t room) {
  require(room >= elements, "output '{}' has {} elements, but its buffer holds {}", tensor.name, elements,
          room);
}

}  // namespace

Session::Session(std::shared_ptr<const Library> library, uint64_t seed, std::optional<int> device)
    : library_(std::move(library)),
      input_shapes_(library_->inputs().size()),
      outputs_(library_->outputs().size()),
      sources_(input_shapes_.size()),
      targets_(outputs_.size()),
      tensors_(sources_.size() + targets_.size()) {
  if (device) gpu_.emplace(library_->device(*device));
  reset(seed);
}

void Session::reset(uint64_t seed) {
  library_->init_state(state_, seed);
  if (gpu_) gpu_->set_state(state_.data());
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
    is_prepared_ = has_run_ = false;
  }
  sources_[index] = data;
  tensors_[index] = {data};
}

void Session::bind_output(std::string_view name, std::string_view dtype, size_t elements, void* data) {
  const size_t index = library_->output_named(name);
  check_buffer(library_->outputs()[index], dtype, data, elements == 0);
  is_prepared_ &= outputs_[index].room == elements && targets_[index] == outputs_[index].data;
  outputs_[index].room = elements;
  targets_[index] = outputs_[index].data = data;
  tensors_[sources_.size() + index] = {data};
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

void Session::result_shape(std::string_view name, int64_t* shape) {
  const size_t index = library_->output_named(name);
  require(has_run_, "the session has not run since its inputs got their shapes");
  if (gpu_ && library_->record_bytes() > 0) {
    gpu_->device().wait(gpu_->stream);
    gpu_->get_record(scratch_.reserve(library_->record_bytes()), library_->record_bytes());
  }
  library_->result_shape(dims_, scratch_.data(), index, shape);
}

void Session::copy_from_spares() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Output& output = outputs_[i];
    if (!output.room || targets_[i] == output.data) continue;
    const TensorInfo& tensor = library_->outputs()[i];
    std::vector<int64_t> shape(tensor.shape.size());
    result_shape(tensor.name, shape.data());
    require_room(tensor, elements_in(shape), *output.room);
    std::copy_n(static_cast<const std::byte*>(targets_[i]), elements_in(shape) * tensor.element_bytes,
                static_cast<std::byte*>(output.data));
  }
}

void Session::prepare() {
  find_dims();
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const TensorInfo& tensor = library_->outputs()[i];
    std::vector<int64_t> shape(tensor.shape.size());
    library_->output_shape(dims_, i, shape.data());
    const size_t elements = elements_in(shape);
    const std::optional<size_t> room = outputs_[i].room;
    // A buffer that is short of a bound may still hold the result.
    ingot_strided& strided = tensors_[sources_.size() + i];
    if (room && (*room >= elements || gpu_ || has_strides(strided) || library_->record_bytes() == 0)) {
      require_room(tensor, elements, *room);
      strided.data = targets_[i] = outputs_[i].data;
      continue;
    }
    if (gpu_) {
      gpu_->device().wait(gpu_->stream);  // Earlier calls may still write to the old one.
      outputs_[i].spare_on_gpu = gpu_->device().allocate(elements * tensor.element_bytes);
      strided = {outputs_[i].spare_on_gpu.get()};
    } else {
      strided.data = targets_[i] = outputs_[i].spare.reserve(elements * tensor.element_bytes);
    }
  }
  is_prepared_ = true;
}

abi::DeviceCalls& Session::on_gpu() {
  require(gpu_.has_value(), "the session is not on a GPU; make it with ingot_session_new_cuda");
  return *gpu_;
}

void Session::set_strides(std::string_view name, bool is_output, int64_t row_stride, int64_t column_stride) {
  const size_t index = is_output ? library_->output_named(name) : library_->input_named(name);
  require(is_output ? outputs_[index].room.has_value() : input_shapes_[index].has_value(),
          "'{}' is not bound", name);
  ingot_strided& tensor = tensors_[(is_output ? sources_.size() : 0) + index];
  is_prepared_ &= !is_output || targets_[index] == outputs_[index].data;
  tensor = {tensor.data, row_stride, column_stride};
}

void Session::enqueue() {
  abi::DeviceCalls& calls = on_gpu();
  if (!is_prepared_) prepare();
  library_->enqueue(calls, dims_, tensors_.data(), tensors_.data() + sources_.size());
  has_run_ = true;
}

std::optional<Failure> Session::run() {
  if (gpu_) return enqueue(), gpu_->wait();
  for (;; is_prepared_ = false) {
    if (!is_prepared_) prepare();
    const std::optional<Failure> failure =
        std::ranges::any_of(tensors_, has_strides)
            ? library_->run(dims_, tensors_.data(), state_.data(), scratch_)
            : library_->run(dims_, sources_.data(), targets_.data(), state_.data(), scratch_, &pool_);
    has_run_ = true;
    if (!failure && library_->record_bytes() > 0) copy_from_spares();
    std::shared_ptr<const Library> larger = failure ? with_larger_bound(*library_, *failure) : nullptr;
    if (!larger) return failure;
    library_ = std::move(larger);
  }
}

}  // namespace ingot::runtime
