#include "codegen/gpu/kernels.h"

#include <numeric>
#include <ranges>

#include "codegen/exports.h"
#include "codegen/gpu/frame.h"
#include "schedule/gpu/layouts.h"
#include "support/error.h"

namespace ingot::codegen {
namespace {

using gpu::Phase;
using loops::Buffer;

const std::string kSlot = "$slot";

bool has_checks(const gpu::Phases& phases) {
  bool found = false;
  for_each_phase(phases, [&](const Phase& phase) {
    found |=
        std::holds_alternative<loops::Kernel>(phase.step) && std::get<loops::Kernel>(phase.step).has_checks();
  });
  return found;
}

// The thread's number, plus a 0 that the assembler takes to depend on a value which is not negative. It would
// otherwise work out the addresses of many phases once, ahead of a loop or for the first that has them, and
// run out of registers.
Vec disguised(const Vec& thread, const Vec& value) {
  return thread + convert(value >> (bits_of(value.dtype) - 1), DType::I32);
}

class LaunchEmitter {
 public:
  LaunchEmitter(const gpu::Plan& plan, const gpu::Course& course, const gpu::Launch& launch,
                VectorBuilder& builder)
      : plan_(plan), course_(course), launch_(launch), builder_(builder), parameters_{plan.program} {}

  void emit() {
    for (size_t i = 0; i < plan_.program.axes.size(); ++i)
      variables_[plan_.program.axes[i].text()] = builder_.argument(Word::kAxes + static_cast<int>(i));
    variables_[kSlot] = builder_.integer(0);
    thread_ = thread_index(builder_);
    if (course_.rows == 0) return emit_parts();

    const Vec batch = rows_to_take();
    const Vec slot = convert(block_index(builder_, course_.is_whole ? 0 : 1), DType::I64);
    const Vec start = builder_.argument(Word::kFirstRow) + slot * course_.rows;
    const Vec stride = convert(block_count(builder_), DType::I64) * course_.rows;
    variables_[kSlot] = slot;
    const auto take_chunk = [&](const Vec& first) {
      variables_[loops::kFirstRow] = convert(first, DType::I32);
      variables_[loops::kChunkRows] = convert(lesser(batch - first, course_.rows), DType::I32);
      emit_parts();
    };
    if (!course_.reuses_slots()) return builder_.when(start < batch, [&] { take_chunk(start); });
    builder_.loop_while(
        {start}, [&](const Vecs& first) { return first[0] < batch; },
        [&](const Vecs& first) {
          thread_ = disguised(thread_, first[0]);
          take_chunk(first[0]);
          barrier(builder_);
          return Vecs{first[0] + stride};
        });
  }

 private:
  using Word = KernelParameters::Word;

  Pointer pointer_in(int word) const { return global_memory(builder_.argument(word)); }

  Vec rows_to_take() {
    const Vec capacity = variables_.at(plan_.program.chunking->axis.text());
    const Vec address = builder_.argument(Word::kRowCount);
    const auto counted = [&] {
      return Vecs{lesser(convert(builder_.load(global_memory(address), DType::I32), DType::I64), capacity)};
    };
    return builder_.branch(equal(address, 0), [&] { return Vecs{capacity}; }, counted)[0];
  }

  // Each has an emitter of its own, so that nothing of it is computed ahead of its branch.
  DimEmitter fresh_dims() const {
    DimEmitter dims(builder_, true);
    for (const auto& [name, value] : variables_) dims.bind(name, value);
    return dims;
  }

  void emit_parts() {
    Vec number = convert(block_index(builder_, 0), DType::I64);
    for (const gpu::Part& part : launch_.parts) {
      const Vec blocks = fresh_dims().emit(part.blocks, DType::I64);
      const Vec is_own = launch_.parts.size() == 1
                             ? builder_.integer(1, DType::Bool)
                             : bits_as(number, DType::U64) < bits_as(blocks, DType::U64);
      builder_.when(is_own, [&] {
        DimEmitter dims = fresh_dims();
        BlockFrame frame{builder_, dims, part, launch_.threads, dims.bind_index(number, part.blocks),
                         thread_};
        emit_part(frame);
      });
      number = number - blocks;
    }
  }

  void emit_part(BlockFrame& frame) {
    DimEmitter& dims = frame.dims;
    Dim rest = frame.block;
    for (const gpu::Slice& slice : frame.part.slices | std::views::reverse) {
      if (const Atom* number = slice.number.as_atom()) {
        dims.bind(number->text, dims.emit(floor_mod(rest, number->left)));
        rest = floor_div(rest, number->left);
      }
      if (const Atom* length = slice.length.as_atom())
        dims.bind(length->text, dims.emit(clamp(slice.left, 0, length->left)));
    }
    for_each_phase(frame.part.phases, [&](const Phase& phase) {
      for (const int buffer : buffers_of(phase.step)) {
        if (!frame.buffers.contains(buffer)) frame.buffers[buffer] = memory_of(buffer, frame.part, dims);
      }
    });
    frame.workspace = {shared_memory(builder_), frame.part.workspace, gpu::kWidestAccess};
    if (has_checks(frame.part.phases)) prepare_reports(frame);
    emit_phases(frame, frame.part.phases);
  }

  BlockFrame::Memory memory_of(int number, const gpu::Part& part, DimEmitter& dims) {
    if (const auto shared = part.shared.find(number); shared != part.shared.end())
      return {shared_memory(builder_), shared->second, gpu::kWidestAccess};
    const Buffer& buffer = course_.buffers[number];
    switch (buffer.kind) {
      case Buffer::Kind::Weights:
        return {weights_, buffer.offset, std::gcd(buffer.offset.value(), int64_t{gpu::kWidestAccess}), true};
      case Buffer::Kind::State: return {pointer_in(Word::kState), buffer.offset, gpu::kWidestAccess};
      case Buffer::Kind::Common: return {scratch_, buffer.offset, gpu::kWidestAccess};
      case Buffer::Kind::Scratch:
        return {dims.address(scratch_, DType::U8, plan_.common_bytes + Dim::axis(kSlot) * course_.slot_bytes),
                buffer.offset, gpu::kWidestAccess};
      case Buffer::Kind::Input:
      case Buffer::Kind::Output: break;
    }
    const bool is_input = buffer.kind == Buffer::Kind::Input;
    const int first = parameters_.port(buffer.port + (is_input ? 0 : plan_.program.inputs.size()));
    const auto [row, column] = gpu::strides_of(buffer, plan_.program);
    dims.bind(row.text(), builder_.argument(first + KernelParameters::kRowStride));
    dims.bind(column.text(), builder_.argument(first + KernelParameters::kColumnStride));
    return {pointer_in(first + KernelParameters::kData), 0, 1, is_input};
  }

  // The word keeps the complement of (check, row), so that 0 is no failure and the first is the greatest.
  void prepare_reports(BlockFrame& frame) {
    for (Pointer* flag : {&has_failed_, &is_settled_}) {
      *flag = builder_.stack_bytes(1);
      builder_.store(*flag, builder_.integer(0, DType::Bool));
    }
    frame.report = [this](const Vec& check, const Vec& row) {
      builder_.store(has_failed_, builder_.integer(1, DType::Bool));
      const Vec address = builder_.argument(Word::kFailure);
      const Vec is_wanted = ~equal(address, 0);
      builder_.when(is_wanted & ~builder_.load(is_settled_, DType::Bool), [&] {
        const Vec high = convert(check, DType::U64) << 32;
        atomic_max(global_memory(address), ~(high | convert(bits_as(row, DType::U32), DType::U64)));
      });
    };
  }

  void emit_phases(BlockFrame frame, const gpu::Phases& phases) {
    constexpr int kPhasesSharingAddresses = 16;
    for (const Phase& phase : phases) {
      if ((&phase - phases.data() + 1) % kPhasesSharingAddresses == 0)
        frame.thread_in_block = disguised(frame.thread_in_block, convert(frame.thread_in_block, DType::I64) +
                                                                     builder_.argument(Word::kFirstRow));
      if (phase.waits) barrier(builder_);
      if (const auto* kernel = std::get_if<loops::Kernel>(&phase.step)) {
        (phase.tiling.staging ? emit_staged_product : emit_thread_nest)(frame, *kernel, phase.tiling);
      } else if (const auto* top = std::get_if<loops::Selection>(&phase.step)) {
        emit_ranking(frame, *top, phase.tiling);
      } else if (const auto* walk = std::get_if<loops::Walk>(&phase.step)) {
        emit_forest_tiles(frame, *walk, phase.tiling);
      } else if (const auto* measured = std::get_if<loops::Measured>(&phase.step)) {
        emit_measured(frame, *measured, phase.inner[0]);
      } else {
        emit_control(frame, phase);
      }
    }
  }

  void emit_measured(const BlockFrame& frame, const loops::Measured& measured, const gpu::Phases& body) {
    const Vec count = builder_.load(
        frame.address(frame.buffers.at(measured.record), DType::I64, measured.slot), DType::I64);
    with_measured(measured.axis, count, frame.dims, [&] {
      emit_phases(frame, body);
      barrier(builder_);
    });
  }

  void emit_control(const BlockFrame& frame, const Phase& phase) {
    const BlockFrame::Memory& condition = frame.buffers.at(buffers_read_by(phase.step)[0]);
    const Pointer flag = frame.address(condition, DType::U8, 0);
    BlockFrame inner = frame;
    const auto holds = [&](const Vecs&) {
      const Vec byte = builder_.load(flag, DType::U8);
      inner.thread_in_block = disguised(frame.thread_in_block, byte);
      return convert(byte, DType::Bool);
    };
    const bool repeats = std::holds_alternative<loops::Repetition>(phase.step);
    llvm::BasicBlock* before = builder_.mark();
    const auto run = [&](const gpu::Phases& list) {
      frame.dims.scope(before, [&] { emit_phases(inner, list); });
      // A failure in one round of a loop comes before any in a later round.
      repeats&& has_checks(list)
          ? builder_.store(is_settled_, barrier_any(builder_.load(has_failed_, DType::Bool)))
          : barrier(builder_);
      return Vecs{};
    };
    repeats ? builder_.loop_while({}, holds, [&](const Vecs&) { return run(phase.inner[0]); })
            : builder_.branch(
                  holds({}), [&] { return run(phase.inner[0]); }, [&] { return run(phase.inner[1]); });
  }

  const gpu::Plan& plan_;
  const gpu::Course& course_;
  const gpu::Launch& launch_;
  VectorBuilder& builder_;
  KernelParameters parameters_;
  std::map<std::string, Vec> variables_;
  Pointer weights_ = pointer_in(Word::kWeights);
  Pointer scratch_ = pointer_in(Word::kScratch);
  Vec thread_;
  Pointer has_failed_, is_settled_;  // Bools of the thread.
};

}  // namespace

void check_parameters(size_t axes, size_t ports) {
  const size_t most =
      (gpu::kMostParameterBytes / 8 - KernelParameters::kAxes - axes) / KernelParameters::kPortWords;
  require(ports <= most,
          "--device cuda: the model has {} inputs and outputs, and a kernel's parameters hold {}", ports,
          most);
}

std::string kernel_name(std::string_view model, size_t number) {
  return fmt::format("{}_kernel{}", model, number);
}

std::string first_line_of_ptx(std::string_view model) {
  return fmt::format("// The kernels of the model \"{}\". Generated by Ingot.", model);
}

std::string generate_ptx(const gpu::Plan& plan, std::string_view model, bool reproducible) {
  const int words = KernelParameters{plan.program}.count();
  DeviceModule module(int64_t{8} * words, reproducible);
  size_t number = 0;
  for (const gpu::Course* course : plan.courses()) {
    for (const gpu::Launch& launch : course->launches) {
      module.define({kernel_name(model, number++), words, launch.threads, launch.resident_blocks()},
                    [&](VectorBuilder& builder) { LaunchEmitter(plan, *course, launch, builder).emit(); });
    }
  }
  return first_line_of_ptx(model) + '\n' + module.compile();
}

}  // namespace ingot::codegen
