#include "codegen/gpu/host.h"

#include "codegen/exports.h"
#include "codegen/failures.h"
#include "codegen/gpu/kernels.h"

namespace ingot::codegen {
namespace {

using gpu::Course;

// Every field of the interface's structures is one word.
Pointer field(VectorBuilder& builder, Pointer structure, size_t offset) {
  return builder.advance(structure, DType::U8, static_cast<int64_t>(offset));
}
Vec word_at(VectorBuilder& builder, Pointer structure, size_t offset) {
  return builder.load(field(builder, structure, offset), DType::I64);
}
Pointer pointer_at(VectorBuilder& builder, Pointer structure, size_t offset) {
  return builder.load_pointer(field(builder, structure, offset), 0);
}

Dim slots_for(const Course& course, const Dim& batch) {
  return course.rows == 0 ? 1 : min(ceil_div(batch, course.rows), course.most_slots);
}

Vec sizes_suit(const gpu::Plan& plan, VectorBuilder& builder, DimEmitter& dims) {
  Dim bytes = plan.common_bytes;
  for (const Course* course : plan.courses()) bytes += course->slot_bytes;
  return sizes_are_valid(plan.program, bytes, builder, dims);
}

// It never shrinks as the batch grows, so scratch for the largest batch serves all.
Vec emit_scratch_bytes(const gpu::Plan& plan, DimEmitter& dims) {
  Vec most = greater(dims.emit(plan.before.slot_bytes), dims.emit(plan.once.slot_bytes));
  for (size_t i = 0; i < plan.chunked.size(); ++i) {
    const Course& course = plan.chunked[i];
    const Dim& axis = plan.program.chunking->axis;
    Dim batch = axis;
    for (size_t later = i + 1; later < plan.chunked.size(); ++later) {
      if (plan.chunked[later].shared_bytes() <= gpu::kPortableSharedBytes)
        batch = min(batch, plan.chunked[later].least_batch);
    }
    const Vec slots = dims.emit(slots_for(course, batch));
    const Vec bytes = slots * dims.emit(course.slot_bytes);
    most = greater(most, select(dims.emit(axis) >= course.least_batch, bytes, 0));
  }
  return most + dims.emit(plan.common_bytes);
}

class Enqueuer {
 public:
  Enqueuer(const gpu::Plan& plan, VectorBuilder& builder)
      : plan_(plan),
        builder_(builder),
        parameters_{plan.program},
        words_(builder.stack_bytes(int64_t{8} * parameters_.count())) {}

  Vec emit() {
    bind_axes(plan_.program, pointer_at(builder_, call_, offsetof(ingot_cuda_call, dims)), builder_, dims_);
    Vec valid = sizes_suit(plan_, builder_, dims_);
    // Rows that meet cannot stop at a number that the host does not know.
    if (!plan_.program.chunking)
      valid = valid & equal(word_at(builder_, call_, offsetof(ingot_cuda_call, rows)), 0);
    builder_.store(status_, builder_.integer(abi::kInvalidSizes, DType::I32));
    dims_.when(valid, [&] {
      builder_.store(status_, builder_.integer(abi::kDone, DType::I32));
      fill_parameters();
      enqueue(plan_.before, 0);
      Vec chosen = builder_.integer(0);
      const Vec shared_bytes = word_at(builder_, launcher_, offsetof(ingot_cuda_launcher, shared_bytes));
      for (int i = 1; i < std::ssize(plan_.chunked); ++i) {
        const Vec has_rows = dims_.emit(batch()) >= plan_.chunked[i].least_batch;
        chosen = select(has_rows & (shared_bytes >= plan_.chunked[i].shared_bytes()), i, chosen);
      }
      for (int i = 0; i < std::ssize(plan_.chunked); ++i)
        dims_.when(equal(chosen, i), [&] { enqueue_chunks(plan_.chunked[i]); });
      enqueue(plan_.once, 0);
    });
    return builder_.load(status_, DType::I32);
  }

 private:
  using Word = KernelParameters::Word;

  const Dim& batch() const { return plan_.program.chunking->axis; }

  void set_word(int word, const Vec& value) {
    builder_.store(builder_.advance(words_, DType::I64, word), value);
  }

  void fill_ports(const std::vector<loops::Port>& ports, size_t field_offset, size_t first_number) {
    for (size_t i = 0; i < ports.size(); ++i) {
      const Pointer tensor =
          field(builder_, pointer_at(builder_, call_, field_offset), i * sizeof(ingot_cuda_tensor));
      const Vec row = word_at(builder_, tensor, offsetof(ingot_cuda_tensor, row_stride));
      const Vec column = word_at(builder_, tensor, offsetof(ingot_cuda_tensor, column_stride));
      const Vec is_dense = equal(row | column, 0);
      const int first = parameters_.port(first_number + i);
      set_word(first + KernelParameters::kData, word_at(builder_, tensor, offsetof(ingot_cuda_tensor, data)));
      set_word(first + KernelParameters::kRowStride,
               select(is_dense, dims_.emit(product(upper_limits(ports[i].type.shape), 1)), row));
      set_word(first + KernelParameters::kColumnStride, select(is_dense, 1, column));
    }
  }

  void fill_parameters() {
    const loops::Program& program = plan_.program;
    set_word(Word::kWeights, word_at(builder_, launcher_, offsetof(ingot_cuda_launcher, weights)));
    set_word(Word::kScratch, word_at(builder_, call_, offsetof(ingot_cuda_call, scratch)));
    set_word(Word::kState, word_at(builder_, call_, offsetof(ingot_cuda_call, state)));
    set_word(Word::kFailure, word_at(builder_, call_, offsetof(ingot_cuda_call, failure)));
    set_word(Word::kRowCount, word_at(builder_, call_, offsetof(ingot_cuda_call, rows)));
    set_word(Word::kFirstRow, builder_.integer(0));
    for (int i = 0; i < std::ssize(program.axes); ++i) set_word(Word::kAxes + i, dims_.emit(program.axes[i]));
    fill_ports(program.inputs, offsetof(ingot_cuda_call, inputs), 0);
    fill_ports(program.outputs, offsetof(ingot_cuda_call, outputs), program.inputs.size());
    builder_.store_pointer(field(builder_, launch_, offsetof(ingot_cuda_launch, parameters)), words_);
    set_field(offsetof(ingot_cuda_launch, parameter_bytes), int64_t{8} * parameters_.count());
    builder_.store(field(builder_, launch_, offsetof(ingot_cuda_launch, stream)),
                   word_at(builder_, call_, offsetof(ingot_cuda_call, stream)));
  }

  void set_field(size_t offset, const Dim& value) {
    builder_.store(field(builder_, launch_, offset), dims_.emit(value));
  }

  void enqueue_chunks(const Course& course) {
    const Dim slots = slots_for(course, batch());
    if (course.is_whole) return enqueue(course, slots);
    const Dim in_pass = course.most_slots * course.rows;
    dims_.loop(ceil_div(batch(), in_pass), [&](const Dim& pass) {
      const Dim first = dims_.bind_index(dims_.emit(pass * in_pass), batch());
      set_word(Word::kFirstRow, dims_.emit(first));
      enqueue(course, slots_for(course, batch() - first));
    });
  }

  void enqueue(const Course& course, const Dim& slots) {
    for (const gpu::Launch& launch : course.launches) {
      const bool slots_along_x = course.is_whole && course.rows > 0;
      const Dim blocks = slots_along_x ? slots : launch.blocks();
      const Vec has_blocks = dims_.emit(blocks) > 0;
      dims_.when(has_blocks & equal(builder_.load(status_, DType::I32), int{abi::kDone}), [&] {
        set_field(offsetof(ingot_cuda_launch, kernel), kernels_);
        set_field(offsetof(ingot_cuda_launch, blocks_x), blocks);
        set_field(offsetof(ingot_cuda_launch, blocks_y), slots_along_x || course.rows == 0 ? 1 : slots);
        set_field(offsetof(ingot_cuda_launch, threads), launch.threads);
        set_field(offsetof(ingot_cuda_launch, shared_bytes), launch.shared_bytes());
        const Pointer callee = pointer_at(builder_, launcher_, offsetof(ingot_cuda_launcher, launch));
        builder_.store(status_, builder_.call_through(callee, {launcher_, launch_}));
      });
      ++kernels_;
    }
  }

  const gpu::Plan& plan_;
  VectorBuilder& builder_;
  DimEmitter dims_{builder_};
  KernelParameters parameters_;
  Pointer call_ = builder_.pointer_argument(0);
  Pointer launcher_ = builder_.pointer_argument(1);
  Pointer words_;
  Pointer launch_ = builder_.stack_bytes(sizeof(ingot_cuda_launch));
  Pointer status_ = builder_.stack_bytes(4);
  int64_t kernels_ = 0;
};

}  // namespace

void generate_cuda_host(Module& module, const gpu::Plan& plan, const std::string& ptx,
                        const std::string& name, const Cpu& cpu) {
  module.define(exported(abi::kCudaScratchBytes, name, cpu), [&](VectorBuilder& builder) {
    DimEmitter dims(builder);
    bind_axes(plan.program, builder.pointer_argument(0), builder, dims);
    const Vec valid = sizes_suit(plan, builder, dims);
    builder.finish(select(valid, emit_scratch_bytes(plan, dims), 0).ir);
  });
  module.define(exported(abi::kCudaFailedCheck, name, cpu), [&](VectorBuilder& builder) {
    const Vec record = ~builder.argument(0, DType::U64);
    builder.store(builder.pointer_argument(1), convert(convert(record, DType::I32), DType::I64));
    builder.finish(text_of_check(builder, plan.program.checks, convert(record >> 32, DType::I64)).ir);
  });
  module.define(exported(abi::kCudaCode, name, cpu), [&](VectorBuilder& builder) {
    std::string names;
    int64_t count = 0;
    for (const Course* course : plan.courses()) {
      for (size_t i = 0; i < course->launches.size(); ++i) names += kernel_name(name, count++) + '\0';
    }
    const int64_t bytes = plan.weights.bytes() + gpu::Plan::kBytesAfterWeights;
    const Pointer weights = module.weights(bytes, plan.weights, "cuda_weights");
    const Pointer text = module.weights(
        std::ssize(ptx) + 1, [&ptx](std::byte* memory) { std::memcpy(memory, ptx.data(), ptx.size()); },
        "cuda_ptx");
    const auto place = [&](size_t offset) { return field(builder, builder.pointer_argument(0), offset); };
    builder.store_pointer(place(offsetof(ingot_cuda_code, ptx)), text);
    builder.store_pointer(place(offsetof(ingot_cuda_code, kernel_names)), text_constant(builder, names));
    builder.store(place(offsetof(ingot_cuda_code, kernel_count)), builder.integer(count));
    builder.store_pointer(place(offsetof(ingot_cuda_code, weights)), weights);
    builder.store(place(offsetof(ingot_cuda_code, weight_bytes)), builder.integer(bytes));
    builder.finish();
  });
  module.define(exported(abi::kCudaEnqueue, name, cpu),
                [&](VectorBuilder& builder) { builder.finish(Enqueuer(plan, builder).emit().ir); });
}

}  // namespace ingot::codegen
