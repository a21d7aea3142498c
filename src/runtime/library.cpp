#include "runtime/library.h"

#include <dlfcn.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <algorithm>

#include "runtime/elf_file.h"
#include "support/error.h"

namespace ingot::runtime {
namespace {

// dlopen gives back what it already has under the same name, even if the file has been replaced since. So a
// name that is taken gets the file's inode spelt into it, in steps that lead nowhere.
std::string name_for_dlopen(const File& file) {
  struct stat opened{};
  struct stat named{};
  fstat(file.descriptor(), &opened);
  const bool has_name =
      opened.st_nlink > 0 && stat(file.name().c_str(), &named) == 0 && named.st_ino == opened.st_ino;
  std::string path = has_name ? std::filesystem::absolute(file.name()).string()
                              : fmt::format("/proc/self/fd/{}", file.descriptor());
  void* earlier = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (!earlier) return path;
  dlclose(earlier);
  std::string steps;
  for (ino_t bits = opened.st_ino; bits != 0; bits /= 2) steps += bits % 2 ? "/." : "//.";
  return steps + path;
}

TensorInfo read_tensor(const abi::Manifest::Tensor& port, const std::vector<std::string>& dims) {
  TensorInfo tensor{.name = port.name, .dtype = port.dtype, .element_bytes = 1, .features = port.features};
  if (tensor.dtype == "string")
    tensor.element_bytes = 16;
  else if (tensor.dtype != "bool")
    tensor.element_bytes = std::stoul(tensor.dtype.substr(tensor.dtype.rfind('t') + 1)) / 8;
  for (const auto& size : port.shape) {
    const auto* axis = std::get_if<std::string>(&size);
    tensor.shape.push_back(axis ? -1 : std::get<int64_t>(size));
    tensor.axes.push_back(axis ? *axis : "");
    const auto place = std::ranges::find(dims, tensor.axes.back());
    tensor.places.push_back(place == dims.end() ? -1 : static_cast<int>(place - dims.begin()));
  }
  return tensor;
}

// A library that is opened twice is loaded once, and has one address for its weights.
std::shared_ptr<const MappedFile> attached_weights(const std::filesystem::path& path,
                                                   decltype(abi::kAttachWeights)::Pointer attach) {
  static std::mutex mutex;
  static std::map<decltype(attach), std::weak_ptr<const MappedFile>> in_use;
  const std::lock_guard lock(mutex);
  if (auto known = in_use[attach].lock()) return known;
  auto mapping = std::make_shared<const MappedFile>(File(path));
  require(attach(mapping->bytes().data(), mapping->bytes().size()) == abi::kDone,
          "{} is cut short, or holds the weights of another model", path.string());
  in_use[attach] = mapping;
  return mapping;
}

size_t index_of(const std::vector<TensorInfo>& tensors, std::string_view name, std::string_view kind) {
  const auto found = std::ranges::find(tensors, name, &TensorInfo::name);
  if (found != tensors.end()) return found - tensors.begin();
  std::vector<std::string> names;
  for (const TensorInfo& tensor : tensors) names.push_back(tensor.name);
  fail("the model has no {0} '{1}'; its {0}s are {2}", kind, name, fmt::join(names, ", "));
}

}  // namespace

std::string TensorInfo::shape_text() const {
  std::vector<std::string> sizes;
  for (size_t i = 0; i < shape.size(); ++i)
    sizes.push_back(shape[i] < 0 ? axes[i] : std::to_string(shape[i]));
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

Library::Library(File file, const std::filesystem::path& weights) : file_(std::move(file)) {
  const std::string name = model_name_in(file_);
  void* handle = dlopen(name_for_dlopen(file_).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) fail("cannot load {}: {}", file_.name().string(), dlerror());
  handle_.reset(handle, dlclose);
  const auto find = [&]<class Signature>(const abi::Function<Signature>& function, bool is_required = true) {
    void* address = dlsym(handle, function.symbol(name).c_str());
    require(address || !is_required, "{} lacks the function {}", file_.name().string(),
            function.symbol(name));
    return reinterpret_cast<Signature*>(address);
  };
  manifest_text_ = find(abi::kManifest)();
  manifest_ = abi::Manifest::read(manifest_text_, file_.name().string());
  for (const auto& port : manifest_.inputs) inputs_.push_back(read_tensor(port, manifest_.dims));
  for (const auto& port : manifest_.outputs) outputs_.push_back(read_tensor(port, manifest_.dims));
  for (const std::string& unused : manifest_.unused_inputs) inputs_[input_named(unused)].is_unused = true;
  state_bytes_ = find(abi::kStateBytes)();
  init_state_ = find(abi::kInitState);
  scratch_bytes_ = find(abi::kScratchBytes);
  output_shape_ = find(abi::kOutputShape);
  run_ = find(abi::kRun);
  enable_amx_ = find(abi::kEnableAmx, false);
  failed_check_ = find(abi::kFailedCheck, false);
  run_parallel_ = find(abi::kRunParallel, false);
  scratch_bytes_parallel_ = find(abi::kScratchBytesParallel, run_parallel_ != nullptr);
  run_strided_ = find(abi::kRunStrided, false);
  scratch_bytes_strided_ = find(abi::kScratchBytesStrided, takes_strides());
  result_shape_ = find(abi::kResultShape, record_bytes() > 0);
  if (const std::filesystem::path own = manifest_.weights_file; !own.empty()) {
    weights_ = attached_weights(
        weights.empty() ? std::filesystem::canonical(file_.name()).replace_filename(own.filename()) : weights,
        find(abi::kAttachWeights));
  }
  if (std::ranges::count(manifest_.devices, "cuda") > 0) cuda_ = abi::CudaFunctions::from(find);
}

size_t Library::input_named(std::string_view name) const { return index_of(inputs_, name, "input"); }
size_t Library::output_named(std::string_view name) const { return index_of(outputs_, name, "output"); }

void Library::take_sizes(size_t input, std::span<const int64_t> shape, std::span<int64_t> dims) const {
  const TensorInfo& wanted = inputs_[input];
  const auto fits = [](int64_t size, int64_t fixed) { return fixed < 0 ? size >= 0 : size == fixed; };
  if (!std::ranges::equal(shape, wanted.shape, fits)) {
    fail("input '{}' has the shape [{}], but the model takes {}", wanted.name, fmt::join(shape, ", "),
         wanted.shape_text());
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (wanted.places[axis] < 0) continue;
    int64_t& size = dims[wanted.places[axis]];
    require(size < 0 || size == shape[axis],
            "input '{}' gives the axis '{}' the size {}, but elsewhere it has {}", wanted.name,
            wanted.axes[axis], shape[axis], size);
    size = shape[axis];
  }
}

void Library::refuse_sizes(std::span<const int64_t> dims) const {
  std::vector<std::string> sizes;
  for (size_t i = 0; i < dims.size(); ++i) {
    require(dims[i] >= manifest_.min_dims[i],
            "the axis '{}' has the size {}, but the model needs at least {}", manifest_.dims[i], dims[i],
            manifest_.min_dims[i]);
    require(dims[i] <= manifest_.max_dims[i], "the axis '{}' has the size {}, but the model takes at most {}",
            manifest_.dims[i], dims[i], manifest_.max_dims[i]);
    sizes.push_back(fmt::format("{} = {}", manifest_.dims[i], dims[i]));
  }
  fail("the model cannot take the sizes {}", fmt::join(sizes, ", "));
}

void Library::output_shape(std::span<const int64_t> dims, size_t output, int64_t* shape) const {
  if (output_shape_(dims.data(), output, shape) != abi::kDone) refuse_sizes(dims);
}

void Library::result_shape(std::span<const int64_t> dims, const void* record, size_t output,
                           int64_t* shape) const {
  if (!result_shape_) return output_shape(dims, output, shape);
  if (result_shape_(dims.data(), record, output, shape) != abi::kDone) refuse_sizes(dims);
}

template <class Call>
std::optional<Failure> Library::outcome_of(const Call& call, std::span<const int64_t> dims, void* state,
                                           Memory& scratch) const {
  // A call that passes a bound may be repeated, so it must leave the state as it was.
  auto* const bytes = static_cast<std::byte*>(state);
  const std::vector<std::byte> before(bytes, bytes + (has_bounds() ? state_bytes_ : 0));
  const int status = call();
  if (status == abi::kBoundPassed) std::ranges::copy(before, bytes);
  if (status == abi::kInvalidSizes) refuse_sizes(dims);
  require(status != abi::kUnsupportedCpu, "this CPU is below every level that the model was compiled for");
  if (status == abi::kDone) return std::nullopt;
  Failure failure{"an index is out of range"};
  if (failed_check_) failure.check = failed_check_(scratch.data(), &failure.row);
  return failure;
}

std::optional<Failure> Library::run(std::span<const int64_t> dims, const void* const* inputs,
                                    void* const* outputs, void* state, Memory& scratch,
                                    abi::ThreadPool* pool) const {
  const auto call = [&] {
    if (!pool || !run_parallel_)
      return run_(dims.data(), inputs, outputs, state, scratch.reserve(scratch_bytes_(dims.data())));
    return pool->run(run_, run_parallel_, dims.data(), inputs, outputs, state,
                     scratch.reserve(scratch_bytes_parallel_(dims.data(), pool->threads())));
  };
  return outcome_of(call, dims, state, scratch);
}

std::optional<Failure> Library::run(std::span<const int64_t> dims, const ingot_strided* tensors, void* state,
                                    Memory& scratch) const {
  require(takes_strides(),
          "an earlier Ingot compiled this library; compile the model again to give it strides");
  const auto call = [&] {
    return run_strided_(dims.data(), tensors, tensors + inputs_.size(), state,
                        scratch.reserve(scratch_bytes_strided_(dims.data())));
  };
  return outcome_of(call, dims, state, scratch);
}

std::shared_ptr<const abi::Device> Library::device(int number) const {
  require(cuda_.has_value(), "the model has no code for a GPU; compile or load it with --device cuda");
  const std::lock_guard lock(devices_mutex_);
  std::shared_ptr<const abi::Device>& device = devices_[number];
  if (!device) device = std::make_shared<abi::Device>(*cuda_, number);
  return device;
}

void Library::enqueue(abi::DeviceCalls& calls, std::span<const int64_t> dims, const ingot_cuda_tensor* inputs,
                      const ingot_cuda_tensor* outputs) const {
  if (calls.enqueue(dims, inputs, outputs)) return;
  require(!calls.rows, "the model's rows are not independent, so their number cannot be on the device");
  refuse_sizes(dims);
}

}  // namespace ingot::runtime
