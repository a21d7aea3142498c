// The base of the classes that Ingot's saved_model_cli and tfcompile write, with the interface of
// TensorFlow's.
#ifndef INGOT_XLA_RUNTIME
#define INGOT_XLA_RUNTIME 1

// CMSSW counts on getting some of these from here.
#include <algorithm>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#if __has_include("tensorflow/core/platform/types.h")
#include "tensorflow/core/platform/types.h"
#endif

namespace Eigen {
struct ThreadPoolDevice;
}

namespace xla {
class HloProfilePrinterData;
class ProgramShapeProto;

namespace cpu_function_runtime {
constexpr size_t Align() { return 64; }
// An element's own alignment is enough.
constexpr size_t MinAlign() { return 16; }
}  // namespace cpu_function_runtime
}  // namespace xla

namespace tensorflow {
// A process may hold TensorFlow's own class as well.
inline namespace ingot_v1 {

class XlaCompiledCpuFunction {
 public:
  using RawFunction = int (*)(const int64_t*, const void* const*, void* const*, void*, void*);

  enum class AllocMode { ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS, RESULTS_PROFILES_AND_TEMPS_ONLY };

  // These two are for generated code.
  struct Buffer {
    const char* name;
    size_t bytes;
    size_t port;  // Among the inputs or the outputs of the RawFunction.
    int updates;  // The argument whose next value this result is, or -1.
  };
  struct StaticData {
    RawFunction run;
    void (*init_state)(void*, uint64_t);
    const int64_t* dims;
    size_t state_bytes, scratch_bytes, input_count, output_count;
    const Buffer* args;
    size_t arg_count, variable_count;
    const Buffer* results;
    size_t result_count;
    bool has_names;
  };

  // Arguments start as zeros.
  explicit XlaCompiledCpuFunction(const StaticData& data,
                                  AllocMode mode = AllocMode::ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS)
      : data_(data), inputs_(data.input_count), outputs_(data.output_count), results_(data.result_count) {
    std::vector<std::pair<void**, size_t>> wanted{{&state_, data.state_bytes},
                                                  {&scratch_, data.scratch_bytes}};
    for (size_t i = 0; mode == AllocMode::ARGS_VARIABLES_RESULTS_PROFILES_AND_TEMPS && i < data.arg_count;
         ++i)
      wanted.emplace_back(&inputs_[data.args[i].port], data.args[i].bytes);
    for (size_t i = 0; i < data.result_count; ++i)
      wanted.emplace_back(&outputs_[data.results[i].port], data.results[i].bytes);
    allocate(wanted);
    for (size_t i = 0; i < data.result_count; ++i) results_[i] = outputs_[data.results[i].port];
    data.init_state(state_, 0);
  }
  XlaCompiledCpuFunction(const XlaCompiledCpuFunction&) = delete;
  XlaCompiledCpuFunction& operator=(const XlaCompiledCpuFunction&) = delete;
  virtual ~XlaCompiledCpuFunction() = default;

  // An index out of range is clamped, as XLA does. False only on a CPU below the one that was asked for.
  bool Run() {
    failed_ = data_.run(data_.dims, inputs_.data(), outputs_.data(), state_, scratch_) > 1;
    for (size_t i = 0; !failed_ && i < data_.result_count; ++i) {
      const Buffer& result = data_.results[i];
      if (result.updates < 0) continue;
      results_[i] = arg_data(static_cast<size_t>(result.updates));
      std::copy_n(static_cast<const char*>(outputs_[result.port]), result.bytes,
                  static_cast<char*>(results_[i]));
    }
    return !failed_;
  }
  std::string error_msg() const { return failed_ ? "this CPU is below the --target_cpu of the model" : ""; }

  void* arg_data(size_t index) { return inputs_[data_.args[index].port]; }
  const void* arg_data(size_t index) const { return inputs_[data_.args[index].port]; }
  void set_arg_data(size_t index, const void* data) {
    inputs_[data_.args[index].port] = const_cast<void*>(data);
  }
  int arg_size(int index) const { return static_cast<int>(data_.args[index].bytes); }
  void* result_data(size_t index) { return results_[index]; }
  const void* result_data(size_t index) const { return results_[index]; }
  void** results() { return results_.data(); }
  const void* const* results() const { return results_.data(); }

  int num_args() const { return static_cast<int>(data_.arg_count); }
  int num_results() const { return static_cast<int>(data_.result_count); }
  int num_variables() const { return static_cast<int>(data_.variable_count); }

  bool HasNameIndices() const { return data_.has_names; }
  // Each gives -1 for an unknown name. A variable's index is that of its argument.
  int LookupArgIndex(const std::string& name) const { return find(name, data_.args, 0, num_feeds()); }
  int LookupVariableIndex(const std::string& name) const {
    return find(name, data_.args, num_feeds(), num_args());
  }
  int LookupResultIndex(const std::string& name) const { return find(name, data_.results, 0, num_results()); }
  const char* GetArgName(int index) const { return name_at(index, data_.args, num_feeds()); }
  const char* GetVariableName(int index) const {
    return name_at(index, data_.args + num_feeds(), num_variables());
  }
  const char* GetResultName(int index) const { return name_at(index, data_.results, num_results()); }

  // What only XLA has.
  void set_thread_pool(const Eigen::ThreadPoolDevice*) {}
  const xla::ProgramShapeProto* ProgramShape() const { return nullptr; }
  bool hlo_profiling_enabled() const { return false; }
  const int64_t* profile_counters() const { return nullptr; }

 private:
  int num_feeds() const { return num_args() - num_variables(); }

  static int find(const std::string& name, const Buffer* buffers, int first, int end) {
    for (int i = first; i < end && !name.empty(); ++i) {
      if (name == buffers[i].name) return i;
    }
    return -1;
  }

  static const char* name_at(int index, const Buffer* buffers, int count) {
    return index >= 0 && index < count && buffers[index].updates < 0 ? buffers[index].name : nullptr;
  }

  void allocate(const std::vector<std::pair<void**, size_t>>& wanted) {
    constexpr size_t kLine = xla::cpu_function_runtime::Align();
    size_t room = kLine;
    for (const auto& buffer : wanted) room += buffer.second + kLine;
    memory_.resize(room);
    void* next = memory_.data();
    for (const auto& buffer : wanted) {
      *buffer.first = std::align(kLine, buffer.second, next, room);
      next = static_cast<char*>(next) + buffer.second;
      room -= buffer.second;
    }
  }

  StaticData data_;
  std::vector<char> memory_;
  std::vector<void*> inputs_, outputs_, results_;
  void* state_ = nullptr;
  void* scratch_ = nullptr;
  bool failed_ = false;
};

}  // namespace ingot_v1
}  // namespace tensorflow

#endif
