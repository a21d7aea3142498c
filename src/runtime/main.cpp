// The functions of libingot_runtime.
#include <deque>

#include "ingot/runtime.h"
#include "runtime/cache.h"
#include "runtime/session.h"
#include "support/advice.h"
#include "support/error.h"

using ingot::runtime::TensorInfo;

struct ingot_model {
  std::shared_ptr<const ingot::runtime::Library> library;
  std::vector<ingot_tensor> inputs, outputs;
  std::deque<std::vector<const char*>> axis_names;

  ingot_tensor describe(const TensorInfo& tensor) {
    std::vector<const char*>& names = axis_names.emplace_back();
    for (const std::string& axis : tensor.axes) names.push_back(axis.c_str());
    return {tensor.name.c_str(), tensor.dtype.c_str(), tensor.shape.size(), tensor.shape.data(),
            names.data()};
  }
};

struct ingot_session : ingot::runtime::Session {
  using Session::Session;
  std::optional<ingot::Failure> failure;  // Of the latest run.
};

namespace {

thread_local std::string last_error;

// No exception may reach C.
template <class Result, class Body>
Result guarded(Result on_failure, const Body& body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    last_error = "out of memory";
  } catch (const std::exception& error) {
    last_error = error.what();
  }
  return on_failure;
}

int status_after(const std::optional<ingot::Failure>& failure, ingot_session* session) {
  session->failure = failure;
  if (failure) last_error = failure->text();
  return !failure                                 ? ingot::abi::kDone
         : ingot::passed_bound_in(failure->check) ? ingot::abi::kBoundPassed
                                                  : ingot::abi::kCheckFailed;
}

const ingot_tensor* tensor_at(const std::vector<ingot_tensor>& tensors, size_t index) {
  return guarded<const ingot_tensor*>(nullptr, [&] {
    ingot::require(index < tensors.size(), "there is no tensor {} among {}", index, tensors.size());
    return &tensors[index];
  });
}

}  // namespace

const char* ingot_last_error() { return last_error.c_str(); }

ingot_model* ingot_open(const char* path, const char* const* flags) {
  return guarded<ingot_model*>(nullptr, [&] {
    std::vector<std::string> words;
    for (const char* const* flag = flags; flag && *flag; ++flag) words.emplace_back(*flag);
    auto model = std::make_unique<ingot_model>();
    model->library = ingot::runtime::open_library(path, words);
    for (const TensorInfo& tensor : model->library->inputs())
      model->inputs.push_back(model->describe(tensor));
    for (const TensorInfo& tensor : model->library->outputs())
      model->outputs.push_back(model->describe(tensor));
    return model.release();
  });
}

void ingot_close(ingot_model* model) { delete model; }

int ingot_enable_amx(const ingot_model* model) { return model->library->enable_amx() ? 1 : 0; }

const char* ingot_manifest(const ingot_model* model) { return model->library->manifest(); }
size_t ingot_input_count(const ingot_model* model) { return model->inputs.size(); }
size_t ingot_output_count(const ingot_model* model) { return model->outputs.size(); }
const ingot_tensor* ingot_input(const ingot_model* model, size_t index) {
  return tensor_at(model->inputs, index);
}
const ingot_tensor* ingot_output(const ingot_model* model, size_t index) {
  return tensor_at(model->outputs, index);
}

ingot_session* ingot_session_new(const ingot_model* model, uint64_t seed) {
  return guarded<ingot_session*>(nullptr, [&] { return new ingot_session(model->library, seed); });
}

void ingot_session_free(ingot_session* session) { delete session; }

// A GPU that cannot take the state has failed for good, which the next run reports.
void ingot_session_reset(ingot_session* session, uint64_t seed) {
  guarded(-1, [&] { return session->reset(seed), 0; });
}

int ingot_set_threads(ingot_session* session, int threads) {
  return guarded(-1, [&] { return session->set_threads(threads), 0; });
}

int ingot_bind_input(ingot_session* session, const char* name, const char* dtype, size_t rank,
                     const int64_t* shape, const void* data) {
  return guarded(-1, [&] { return session->bind_input(name, dtype, {shape, rank}, data), 0; });
}

int ingot_bind_output(ingot_session* session, const char* name, const char* dtype, size_t elements,
                      void* data) {
  return guarded(-1, [&] { return session->bind_output(name, dtype, elements, data), 0; });
}

int ingot_output_shape(ingot_session* session, const char* name, int64_t* shape) {
  return guarded(-1, [&] { return session->output_shape(name, shape), 0; });
}

int ingot_result_shape(ingot_session* session, const char* name, int64_t* shape) {
  return guarded(-1, [&] { return session->result_shape(name, shape), 0; });
}

int ingot_run(ingot_session* session) {
  return guarded(-1, [&] { return status_after(session->run(), session); });
}

const char* ingot_failed_check(const ingot_session* session, int64_t* row) {
  *row = session->failure ? session->failure->row : -1;
  return session->failure ? session->failure->check.c_str() : "";
}

ingot_session* ingot_session_new_cuda(const ingot_model* model, int device, uint64_t seed) {
  return guarded<ingot_session*>(nullptr, [&] { return new ingot_session(model->library, seed, device); });
}

int ingot_set_stream(ingot_session* session, void* stream) {
  return guarded(-1, [&] { return session->on_gpu().stream = stream, 0; });
}

int ingot_set_row_count(ingot_session* session, const int32_t* rows) {
  return guarded(-1, [&] { return session->on_gpu().rows = rows, 0; });
}

int ingot_set_input_strides(ingot_session* session, const char* name, int64_t row_stride,
                            int64_t column_stride) {
  return guarded(-1, [&] { return session->set_strides(name, false, row_stride, column_stride), 0; });
}

int ingot_set_output_strides(ingot_session* session, const char* name, int64_t row_stride,
                             int64_t column_stride) {
  return guarded(-1, [&] { return session->set_strides(name, true, row_stride, column_stride), 0; });
}

int ingot_enqueue(ingot_session* session) {
  return guarded(-1, [&] { return session->enqueue(), 0; });
}

int ingot_wait(ingot_session* session) {
  return guarded(-1, [&] { return status_after(session->on_gpu().wait(), session); });
}
