// ingot.Model. Arrays come and go through the buffer protocol, so that NumPy's version does not matter.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <mutex>
#include <numeric>

#include "device_arrays.h"
#include "runtime/cache.h"
#include "support/advice.h"
#include "support/error.h"

namespace nb = nanobind;

namespace ingot::runtime {
namespace {

// The buffers of one call, which keep their arrays from being resized or freed.
class Views {
 public:
  explicit Views(size_t most) { views_.reserve(most); }
  Views(const Views&) = delete;
  Views& operator=(const Views&) = delete;
  ~Views() {
    for (Py_buffer& view : views_) PyBuffer_Release(&view);
  }

  // By default, null unless the array is dense and row-major.
  const Py_buffer* add(nb::handle array, int layout = PyBUF_ND) {
    if (PyObject_GetBuffer(array.ptr(), &views_.emplace_back(), layout) == 0) return &views_.back();
    PyErr_Clear();
    views_.pop_back();
    return nullptr;
  }

 private:
  std::vector<Py_buffer> views_;
};

class Model {
 public:
  Model(std::shared_ptr<const Library> library, uint64_t seed)
      : library_(std::move(library)),
        inputs_(ports_of(library_->inputs())),
        outputs_(ports_of(library_->outputs())) {
    library_->init_state(state_, seed);
  }

  nb::dict call_with(const nb::args& args, const nb::kwargs& arrays) {
    if (args.size() == 0) return call(arrays);
    if (args.size() != 1 || arrays.size() != 0 || inputs_.size() != 1 || !args[0].type().is(ndarray_))
      return call(nb::cast<nb::dict>(helpers_.attr("by_name")(input_names(), args, arrays)));
    const nb::dict named;
    PyDict_SetItem(named.ptr(), inputs_[0].name.ptr(), args[0].ptr());
    return call(named);
  }

  nb::dict call(const nb::dict& arrays) {
    if (arrays.size() != inputs_.size()) refuse_names(arrays);
    const auto is_gpu_array = [&](nb::handle array) {
      return !array.type().is(ndarray_) && is_on_gpu(array);
    };
    for (const auto [name, array] : arrays) {
      if (is_gpu_array(array)) return call_on_gpu(arrays);
    }
    // Another thread may put a larger one in its place meanwhile.
    const std::shared_ptr<const Library> library = library_;
    Views views(3 * inputs_.size() + outputs_.size());
    std::vector<int64_t> dims(library_->dim_count(), -1);
    std::vector<void*> data;
    std::vector<ingot_strided> strided;  // Empty if all are dense.
    data.reserve(inputs_.size() + outputs_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) {
      PyObject* array = PyDict_GetItem(arrays.ptr(), inputs_[i].name.ptr());
      if (!array) refuse_names(arrays);
      std::optional<ingot_strided> tensor;
      const Py_buffer& view = view_of(array, inputs_[i], views, tensor);
      if (tensor) strided.resize(inputs_.size() + outputs_.size()), strided[i] = *tensor;
      library_->take_sizes(i, {view.shape, static_cast<size_t>(view.ndim)}, dims);
      data.push_back(view.buf);
    }
    nb::dict results;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const nb::object array = empty_(nb::cast(shape_of_output(*library, i, dims)), outputs_[i].dtype);
      data.push_back(views.add(array)->buf);
      results[outputs_[i].name] = array;
    }
    for (size_t i = 0; i < strided.size(); ++i) strided[i].data = data[i];
    thread_local Memory scratch;
    if (const std::optional<Failure> failure = run(*library, dims, data, strided, scratch))
      return call_again(*library, *failure, arrays);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (library->record_bytes() == 0 && !outputs_[i].has_strings) continue;
      results[outputs_[i].name] = helpers_.attr("true_result")(
          results[outputs_[i].name], shape_of_output(*library, i, dims, scratch.data()));
    }
    return results;
  }

  void reset(uint64_t seed) {
    const std::shared_ptr<const Library> library = library_;
    const nb::gil_scoped_release unlocked;
    const std::lock_guard lock(state_mutex_);
    library->init_state(state_, seed);
  }

  size_t threads() const { return threads_; }
  void set_threads(int64_t threads) {
    abi::ThreadPool pool(threads);
    threads_ = threads;
    const nb::gil_scoped_release unlocked;
    const std::lock_guard lock(pool_mutex_);
    pool_ = std::move(pool);
  }

  bool enable_amx() const { return library_->enable_amx(); }

  nb::object manifest() const { return nb::module_::import_("json").attr("loads")(library_->manifest()); }

  nb::object signature() const { return helpers_.attr("signature_of")(manifest()); }

  // The code and the state.
  nb::tuple pickled() {
    require(!library_->has_weights_file(),
            "a model with a file of weights cannot be pickled; load it in each process, and they share that "
            "file");
    std::string code = library_->file().contents();
    const size_t state_bytes = library_->state_bytes();
    std::string state;
    {
      const nb::gil_scoped_release unlocked;
      const std::lock_guard lock(state_mutex_);
      state.assign(static_cast<const char*>(state_.data()), state_bytes);
    }
    return nb::make_tuple(nb::bytes(code.data(), code.size()), nb::bytes(state.data(), state.size()));
  }

  static void unpickle(Model& model, const nb::tuple& pickled) {
    const auto code = nb::cast<nb::bytes>(pickled[0]);
    const auto state = nb::cast<nb::bytes>(pickled[1]);
    auto library = std::make_shared<Library>(anonymous_file({code.c_str(), code.size()}));
    require(state.size() == library->state_bytes(), "the pickled state does not belong to the pickled code");
    new (&model) Model(std::move(library), 0);
    std::copy_n(state.c_str(), state.size(), static_cast<char*>(model.state_.data()));
  }

 private:
  struct Port {
    nb::str name;
    nb::object dtype, features;
    size_t alignment;
    bool has_strings;
  };

  std::vector<Port> ports_of(const std::vector<TensorInfo>& tensors) const {
    std::vector<Port> ports;
    for (const TensorInfo& tensor : tensors) {
      ports.push_back({nb::str(tensor.name.data(), tensor.name.size()),
                       helpers_.attr("dtype_named")(tensor.dtype), nb::cast(tensor.features),
                       tensor.alignment(), tensor.dtype == "string"});
    }
    return ports;
  }

  nb::list input_names() const {
    nb::list names;
    for (const Port& input : inputs_) names.append(input.name);
    return names;
  }

  [[noreturn]] void refuse_names(const nb::dict& arrays) const {
    throw nb::type_error(
        nb::cast<std::string>(helpers_.attr("describe_wrong_names")(input_names(), arrays)).c_str());
  }

  // Sets `tensor` only if the array is read with strides.
  const Py_buffer& view_of(nb::handle array, const Port& port, Views& views,
                           std::optional<ingot_strided>& tensor) const {
    if (!port.has_strings && array.type().is(ndarray_) && nb::getattr(array, dtype_name_).is(port.dtype)) {
      const Py_buffer* view = views.add(array);
      if (view && reinterpret_cast<uintptr_t>(view->buf) % port.alignment == 0) return *view;
    }
    const nb::object converted = helpers_.attr("converted")(array, port.dtype, port.name, port.features);
    if (const Py_buffer* view = views.add(converted)) return *view;
    // Threads share only a call without strides.
    if (const Py_buffer* view =
            threads_ == 1 && library_->takes_strides() ? views.add(converted, PyBUF_STRIDES) : nullptr) {
      const auto rank = static_cast<size_t>(view->ndim);
      tensor = strided_tensor(view->buf, {view->shape, rank}, {view->strides, rank}, view->itemsize);
      if (tensor) return *view;
    }
    return *views.add(converted.attr("copy")("C"));
  }

  // Without the record of a call, it gives bounds.
  static std::vector<int64_t> shape_of_output(const Library& library, size_t output,
                                              std::span<const int64_t> dims, const void* record = nullptr) {
    std::vector<int64_t> shape(library.outputs()[output].shape.size());
    record ? library.result_shape(dims, record, output, shape.data())
           : library.output_shape(dims, output, shape.data());
    return shape;
  }

  // Raises the failure unless more room can mend it.
  nb::dict call_again(const Library& failed, const Failure& failure, const nb::dict& arrays) {
    std::shared_ptr<const Library> larger;
    {
      const nb::gil_scoped_release unlocked;
      larger = with_larger_bound(failed, failure);
    }
    if (!larger && passed_bound_in(failure.check)) throw Error(failure.text());
    if (!larger) raise_failure(failure);
    if (library_.get() == &failed) library_ = std::move(larger);
    return call(arrays);
  }

  [[noreturn]] static void raise_failure(const Failure& failure) {
    const std::string text = failure.text();
    const nb::object error = nb::module_::import_("ingot._errors")
                                 .attr("check_failed")(nb::bytes(text.data(), text.size()), failure.row);
    PyErr_SetObject(error.type().ptr(), error.ptr());
    throw nb::python_error();
  }

  std::optional<Failure> run(const Library& library, std::span<const int64_t> dims,
                             const std::vector<void*>& data, const std::vector<ingot_strided>& strided,
                             Memory& scratch) {
    // A call that finds the threads busy does without them.
    std::unique_lock pool(pool_mutex_, std::defer_lock);
    const bool has_pool = threads_ > 1 && pool.try_lock();
    const nb::gil_scoped_release unlocked;
    std::unique_lock lock(state_mutex_, std::defer_lock);
    if (library.state_bytes() > 0) lock.lock();
    if (!strided.empty()) return library.run(dims, strided.data(), state_.data(), scratch);
    return library.run(dims, data.data(), data.data() + inputs_.size(), state_.data(), scratch,
                       has_pool ? &pool_ : nullptr);
  }

  nb::dict call_on_gpu(const nb::dict& arrays) {
    std::vector<int64_t> dims(library_->dim_count(), -1);
    std::vector<ingot_cuda_tensor> tensors(inputs_.size());
    std::vector<DeviceArray> held;
    int number = -1;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!arrays.contains(inputs_[i].name)) refuse_names(arrays);
      const DeviceArray& array =
          held.emplace_back(borrow(arrays[inputs_[i].name], library_->inputs()[i], number, tensors[i]));
      library_->take_sizes(i, {array.shape_ptr(), array.ndim()}, dims);
    }
    const std::shared_ptr<const Library> library = library_;
    const std::shared_ptr<const abi::Device> device = library->device(number);
    std::vector<abi::DeviceMemory> memory;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const std::vector<int64_t> shape = shape_of_output(*library, i, dims);
      memory.push_back(device->allocate(
          std::accumulate(shape.begin(), shape.end(), outputs_[i].alignment, std::multiplies())));
      tensors.push_back({memory.back().get()});
    }
    Memory record;
    if (const std::optional<Failure> failure = run_on_gpu(*library, number, dims, tensors, record))
      return call_again(*library, *failure, arrays);
    nb::dict results;
    for (size_t i = 0; i < outputs_.size(); ++i)
      results[outputs_[i].name] = lend(std::move(memory[i]), number, library->outputs()[i],
                                       shape_of_output(*library, i, dims, record.data()));
    return results;
  }

  // The state's home is the host, so that calls on any device, and pickles, all see one.
  std::optional<Failure> run_on_gpu(const Library& library, int number, std::span<const int64_t> dims,
                                    const std::vector<ingot_cuda_tensor>& tensors, Memory& record) {
    const nb::gil_scoped_release unlocked;
    const std::lock_guard lock(state_mutex_);
    const std::shared_ptr<const abi::Device> device = library.device(number);
    if (gpu_calls_.contains(number) && &gpu_calls_.at(number).device() != device.get())
      gpu_calls_.erase(number);
    abi::DeviceCalls& calls = gpu_calls_.try_emplace(number, device).first->second;
    calls.set_state(state_.data());
    library.enqueue(calls, dims, tensors.data(), tensors.data() + inputs_.size());
    std::optional<Failure> failure = calls.wait();
    if (!failure || !passed_bound_in(failure->check)) calls.get_state(state_.data());
    calls.get_record(record.reserve(library.record_bytes()), library.record_bytes());
    return failure;
  }

  nb::module_ helpers_ = nb::module_::import_("ingot._arrays");
  nb::object ndarray_ = nb::module_::import_("numpy").attr("ndarray");
  nb::object empty_ = nb::module_::import_("numpy").attr("empty");
  nb::object dtype_name_ = nb::steal(PyUnicode_InternFromString("dtype"));
  std::shared_ptr<const Library> library_;
  std::vector<Port> inputs_, outputs_;
  Memory state_;
  std::map<int, abi::DeviceCalls> gpu_calls_;
  size_t threads_ = 1;  // Those of the pool, to be read under the GIL.
  abi::ThreadPool pool_;
  std::mutex state_mutex_, pool_mutex_;
};

void construct(Model* model, const std::filesystem::path& path, const std::vector<std::string>& flags,
               uint64_t seed) {
  std::shared_ptr<const Library> library;
  {
    const nb::gil_scoped_release unlocked;
    library = open_library(path, flags);
  }
  new (model) Model(std::move(library), seed);
}

}  // namespace
}  // namespace ingot::runtime

NB_MODULE(_native, module) {
  using namespace ingot::runtime;
  // A model that a daemon thread holds at exit is no leak.
  nb::set_leak_warnings(false);
  const nb::exception<ingot::Error> error(module, "Error", PyExc_ValueError);
  module.def("find_compiler", find_compiler);
  nb::class_<Model>(module, "Model", nb::is_weak_referenceable(),
                    "A loaded model. Call it with an array for each input.")
      .def("__init__", construct)
      .def("__call__", &Model::call_with)
      .def("__repr__", &Model::signature)
      .def("reset", &Model::reset, nb::arg("seed") = 0)
      .def("enable_amx", &Model::enable_amx)
      .def_prop_rw("threads", &Model::threads, &Model::set_threads)
      .def_prop_ro("manifest", &Model::manifest)
      .def("__getstate__", &Model::pickled)
      .def("__setstate__", Model::unpickle);
}
