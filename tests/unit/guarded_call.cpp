#include "guarded_call.h"

#include <sys/mman.h>
#include <unistd.h>

#include "abi/interface.h"
#include "emit/loaded_object.h"

namespace ingot {
namespace {

class GuardedMemory {
 public:
  GuardedMemory(size_t bytes, bool guard_after)
      : page_(sysconf(_SC_PAGESIZE)), usable_((bytes + page_ - 1) / page_ * page_) {
    mapping_ =
        static_cast<char*>(mmap(nullptr, usable_ + 2 * page_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(mapping_ + page_, usable_, PROT_READ | PROT_WRITE);
    std::memset(mapping_ + page_, 0xff, usable_);
    data_ = mapping_ + page_ + (guard_after ? usable_ - bytes : 0);
  }
  ~GuardedMemory() { munmap(mapping_, usable_ + 2 * page_); }
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;

  char* data() const { return data_; }
  void make_read_only() const { mprotect(mapping_ + page_, usable_, PROT_READ); }

 private:
  size_t page_, usable_;
  char* mapping_;
  char* data_;
};

Tensor read_tensor(DType dtype, const Extents& shape, const void* memory) {
  return Tensor::from_bytes(
      dtype, shape, {static_cast<const char*>(memory), static_cast<size_t>(product(shape) * size_of(dtype))});
}

}  // namespace

Evaluated call_guarded(const Compiled& compiled, const std::vector<Tensor>& inputs, bool guard_after,
                       size_t workers) {
  const LoadedObject object(compiled.object);
  object.function<int()>("net_enable_amx")();
  const loops::Program& program = compiled.program;
  const Extents dims = extents_of(program.axes, bind_axes(compiled.graph, inputs));
  std::deque<GuardedMemory> blocks;
  const auto allocate = [&](size_t bytes) { return blocks.emplace_back(bytes, guard_after).data(); };

  std::vector<const void*> sources;
  for (const Tensor& input : inputs) {
    sources.push_back(std::memcpy(allocate(input.bytes()), input.dense().data(), input.bytes()));
    blocks.back().make_read_only();
  }
  std::vector<void*> targets;
  std::vector<Extents> shapes;
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    Extents& shape = shapes.emplace_back(program.outputs[i].type.rank());
    object.function<int(const int64_t*, size_t, int64_t*)>("net_output_shape")(dims.data(), i, shape.data());
    targets.push_back(allocate(product(shape) * size_of(program.outputs[i].type.dtype)));
  }
  char* state = allocate(object.function<size_t()>("net_state_bytes")());
  object.function<void(void*, uint64_t)>("net_init_state")(state, 0);
  const auto find = [&]<class Signature>(const abi::Function<Signature>& which) {
    return object.function<Signature>(which.symbol("net"));
  };
  char* scratch = allocate(workers == 1 ? find(abi::kScratchBytes)(dims.data())
                                        : find(abi::kScratchBytesParallel)(dims.data(), workers));

  const auto backwards = [](void*, size_t count, abi::Task task, void* job) {
    while (count-- > 0) task(job, count);
  };
  const int status = workers == 1
                         ? find(abi::kRun)(dims.data(), sources.data(), targets.data(), state, scratch)
                         : find(abi::kRunParallel)(dims.data(), sources.data(), targets.data(), state,
                                                   scratch, workers, backwards, nullptr);
  require(status <= 1, "net_run returned {}", status);
  int64_t row = 0;
  Evaluated result{
      .failure = object.function<const char*(const void*, int64_t*)>("net_failed_check")(scratch, &row)};
  require(result.failure.empty() == (status == 0), "net_run returned {} after '{}'", status, result.failure);
  for (size_t i = 0; program.has_measured_outputs() && i < targets.size(); ++i)
    object.function<int(const int64_t*, const void*, size_t, int64_t*)>("net_result_shape")(
        dims.data(), scratch, i, shapes[i].data());
  for (size_t i = 0; i < targets.size(); ++i)
    result.outputs.push_back(read_tensor(program.outputs[i].type.dtype, shapes[i], targets[i]));
  for (size_t i = 0; i < program.state.size(); ++i) {
    const Tensor& initial = compiled.graph.variables[i].initial;
    result.variables.push_back(
        read_tensor(initial.dtype(), initial.shape(), state + program.state[i].offset));
  }
  return result;
}

}  // namespace ingot
