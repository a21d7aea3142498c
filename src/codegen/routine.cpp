#include "codegen/routine.h"

#include "codegen/amx.h"
#include "codegen/exports.h"
#include "codegen/failures.h"
#include "codegen/forest/forest.h"
#include "codegen/kernel.h"
#include "codegen/sparse_rows.h"
#include "support/overloaded.h"

namespace ingot::codegen {
namespace {

using loops::Buffer;

// LLVM's time grows faster than a function's length.
constexpr size_t kMostStepsInFunction = 96;
enum RoutineArgument {
  kInputs,
  kOutputs,
  kScratch,
  kFirstRowArgument,
  kRowsArgument,
  kDims,
  kState,
  kStatus,
  kQueue,
  kTeam,
  kArgumentCount
};

bool any_checks(const loops::Steps& steps) {
  bool found = false;
  loops::for_each_step(steps, [&](const loops::Step& step) {
    const auto* kernel = std::get_if<loops::Kernel>(&step);
    found |= kernel && kernel->has_checks();
  });
  return found;
}

std::vector<llvm::Value*> arguments_of(VectorBuilder& builder, const std::vector<Slot>& slots,
                                       bool is_shared) {
  std::vector<llvm::Value*> arguments(slots.size());
  for (int i = 0; i < std::ssize(slots); ++i) {
    const Pointer words = builder.pointer_argument(kWords);
    arguments[i] = !is_shared ? builder.argument(i).ir
                   : slots[i] == Slot::Pointer
                       ? builder.load_pointer(words, i).ir
                       : builder.load(builder.advance(words, DType::I64, i), DType::I64).ir;
  }
  return arguments;
}

std::vector<Slot> routine_slots() {
  std::vector<Slot> slots(kArgumentCount, Slot::Pointer);
  slots[kFirstRowArgument] = slots[kRowsArgument] = Slot::I64;
  return slots;
}

// The last strip may overlap its neighbour. Then one task does both, so that the same one is written last.
Dim separate_strips(const loops::Strips& strips) { return floor_div(strips.extent, max(strips.length, 1)); }

llvm::Function* define_function(Module& module, std::string name, const cpu::Function& function) {
  const auto slots =
      joined(std::vector(function.buffers, Slot::Pointer), std::vector(function.axes.size(), Slot::I64),
             std::vector(size_t{function.has_checks} + function.fetches_next_chunk, Slot::Pointer));
  const FunctionSpec spec{std::move(name), Slot::Void, function.is_shared ? kSharedSlots : slots,
                          *function.cpu,   false,      function.hoists_invariants};
  return module.define(spec, [&](VectorBuilder& builder) {
    const std::vector<llvm::Value*> arguments = arguments_of(builder, slots, function.is_shared);
    auto next = arguments.begin();
    std::vector<Pointer> buffers(function.buffers);
    for (Pointer& buffer : buffers) buffer = {*next++};
    DimEmitter dims(builder);
    for (const Dim& axis : function.axes) dims.bind(axis.text(), {&builder, *next++, DType::I64});
    const Pointer status{function.has_checks ? *next++ : nullptr};
    const Pointer queue{function.fetches_next_chunk ? *next : nullptr};
    std::visit(
        Overloaded{[&](const std::vector<cpu::Nest>& nests) {
                     const auto dense = [&] {
                       for (const cpu::Nest& nest : nests)
                         emit_nest(nest, builder, dims, buffers, status, queue);
                     };
                     function.sparse_rows
                         ? emit_sparse_rows(*function.sparse_rows, builder, dims, buffers, dense)
                         : dense();
                   },
                   [&](const cpu::AmxNest& nest) { emit_nest(nest, builder, dims, buffers, status, queue); },
                   [&](const cpu::ForestNest& forest) { emit_forest(forest, builder, dims, buffers); },
                   [&](const loops::Selection& top) { emit_selection(top, builder, dims, buffers); }},
        function.body);
    builder.finish();
  });
}

}  // namespace

struct RoutineEmitter::Frame {
  const loops::Routine& routine;
  VectorBuilder& builder;
  const cpu::SharedStrips* shared = nullptr;  // If this is their function.
  std::vector<llvm::Value*> arguments = arguments_of(builder, routine_slots(), shared != nullptr);
  DimEmitter dims{builder};

  Pointer pointer(RoutineArgument which) const { return {arguments[which]}; }
};

void RoutineEmitter::bind_sizes(Frame& frame) {
  bind_axes(program_, frame.pointer(kDims), frame.builder, frame.dims);
  frame.dims.bind(loops::kFirstRow, {&frame.builder, frame.arguments[kFirstRowArgument], DType::I64});
  frame.dims.bind(loops::kChunkRows, {&frame.builder, frame.arguments[kRowsArgument], DType::I64});
  // The steps may be the later part of a Measured's body.
  for (const loops::Measured* measured : around_)
    frame.dims.bind(measured->axis.text(), count_of(frame, *measured));
}

llvm::Function* RoutineEmitter::define(const loops::Routine& routine, std::span<const loops::Step> steps) {
  return module_.define({next_name("steps"), Slot::Void, routine_slots(), cpu_}, [&](VectorBuilder& builder) {
    Frame frame{routine, builder};
    bind_sizes(frame);
    emit_steps(frame, steps);
    builder.finish();
  });
}

Pointer RoutineEmitter::pointer_to(Frame& frame, int number, const Dim& extra_bytes) {
  const Buffer& buffer = frame.routine.buffers[number];
  VectorBuilder& builder = frame.builder;
  Pointer base;
  Dim offset = buffer.offset;
  switch (buffer.kind) {
    case Buffer::Kind::Input: base = builder.load_pointer(frame.pointer(kInputs), buffer.port); break;
    case Buffer::Kind::Output: base = builder.load_pointer(frame.pointer(kOutputs), buffer.port); break;
    case Buffer::Kind::State: base = frame.pointer(kState); break;
    case Buffer::Kind::Scratch:
    case Buffer::Kind::Common: base = frame.pointer(kScratch); break;
    case Buffer::Kind::Weights: std::tie(base, offset) = weights_.find(frame.builder, offset.value()); break;
  }
  if (!frame.shared || !frame.shared->own_offsets.contains(number))
    return builder.advance(base, DType::U8, frame.dims.emit(offset + extra_bytes));
  const Vec task = builder.argument(kTask);
  const Dim second = schedule_.threading.first_bytes + frame.shared->own_offsets.at(number);
  const Vec own = frame.dims.emit(second) + (task - 1) * frame.dims.emit(schedule_.threading.own_bytes);
  return builder.advance(base, DType::U8,
                         select(task > 0, own, frame.dims.emit(offset)) + frame.dims.emit(extra_bytes));
}

Vec RoutineEmitter::count_of(Frame& frame, const loops::Measured& measured) {
  return frame.builder.load(pointer_to(frame, measured.record, int64_t{8} * measured.slot), DType::I64);
}

void RoutineEmitter::emit_measured(Frame& frame, const loops::Measured& measured) {
  with_measured(measured.axis, count_of(frame, measured), frame.dims, [&] {
    around_.push_back(&measured);
    emit_steps(frame, measured.body);
    around_.pop_back();
  });
}

void RoutineEmitter::emit_invocation(Frame& frame, const loops::Invocation& call) {
  VectorBuilder& builder = frame.builder;
  const Pointer arrays = builder.stack_bytes(std::ssize(call.buffers) * int64_t{sizeof(procedures::Array)});
  for (int64_t i = 0; i < std::ssize(call.buffers); ++i) {
    builder.store_pointer(builder.advance(arrays, DType::I64, 2 * i), pointer_to(frame, call.buffers[i]));
    builder.store(builder.advance(arrays, DType::I64, 2 * i + 1), frame.dims.emit(call.sizes[i]));
  }
  builder.call(module_.procedure(call.procedure.attributes(), *schedule_.target.baseline), {arrays.ir});
}

void RoutineEmitter::emit_kernel_call(Frame& frame, const loops::Step& step) {
  const cpu::Call& call = schedule_.calls[level_].at(&step);
  const cpu::Function& function = schedule_.functions[call.function];
  llvm::Function*& callee = defined_[call.function];
  if (!callee) callee = define_function(module_, next_name("kernel"), function);

  VectorBuilder& builder = frame.builder;
  std::vector<llvm::Value*> arguments;
  for (const auto& [buffer, offset] : call.buffers) arguments.push_back(pointer_to(frame, buffer, offset).ir);
  for (const Tensor& numbers : call.numbers) arguments.push_back(builder.table(numbers).ir);
  for (const Dim& size : call.sizes) arguments.push_back(frame.dims.emit(size).ir);
  if (function.has_checks) arguments.push_back(frame.pointer(kStatus).ir);
  if (function.fetches_next_chunk) arguments.push_back(frame.pointer(kQueue).ir);
  if (!function.is_shared) return void(builder.call(callee, arguments));
  teamwork_.share(builder, frame.pointer(kTeam), callee, stacked_words(builder, arguments),
                  frame.dims.emit(schedule_.threading.work.at(&step)));
}

void RoutineEmitter::emit_call(Frame& frame, const loops::Step& step) {
  VectorBuilder& builder = frame.builder;
  const Vec start = counters_.ir ? builder.cycle_counter() : Vec{};
  const auto* invocation = std::get_if<loops::Invocation>(&step);
  invocation ? emit_invocation(frame, *invocation) : emit_kernel_call(frame, step);
  if (!start) return;
  const Vecs increments{builder.cycle_counter() - start, builder.integer(1)};
  for (const int64_t i : {0, 1}) {
    const Pointer counter = builder.advance(counters_, DType::I64, 2 * std::ssize(counted_) + i);
    builder.store(counter, builder.load(counter, DType::I64) + increments[i]);
  }
  counted_.push_back(&step);
}

void RoutineEmitter::emit_strip(Frame& frame, const loops::Strips& strips, const Dim& number, size_t steps) {
  frame.dims.bind(strips.start, frame.dims.emit(min(number * strips.length, strips.extent - strips.length)));
  for (const loops::Step& step : std::span(strips.body).first(steps)) {
    const auto* inner = std::get_if<loops::Strips>(&step);
    inner ? emit_strips(frame, *inner) : emit_call(frame, step);
  }
}

void RoutineEmitter::emit_strips(Frame& frame, const loops::Strips& strips) {
  frame.dims.loop(strips.count(),
                  [&](const Dim& number) { emit_strip(frame, strips, number, strips.body.size()); });
}

llvm::Function* RoutineEmitter::define_shared_strips(const loops::Routine& routine,
                                                     const cpu::SharedStrips& shared) {
  return module_.define({next_name("strips"), Slot::Void, kSharedSlots, cpu_}, [&](VectorBuilder& builder) {
    Frame frame{routine, builder, &shared};
    bind_sizes(frame);
    Shape rounds;
    for (const loops::Strips* strips : shared.levels) rounds.push_back(separate_strips(*strips));
    Stretch stretch(builder, frame.dims, rounds);
    const std::function<void(size_t)> emit_level = [&](size_t level) {
      const bool has_inner = level + 1 < rounds.size();
      const loops::Strips& strips = *shared.levels[level];
      stretch.loop(0, rounds[level], [&](const Dim& round) {
        const Dim extra = is_at_most(rounds[level], round + 1) * (strips.count() - rounds[level]);
        frame.dims.loop(extra + 1, [&](const Dim& turn) {
          emit_strip(frame, strips, round + turn, strips.body.size() - has_inner);
          if (has_inner) emit_level(level + 1);
        });
      });
    };
    emit_level(0);
    builder.finish();
  });
}

// If the strips are few and large, tasks would wait long for the last one, so they share the kernels instead.
void RoutineEmitter::emit_shared_strips(Frame& frame, const loops::Step& step) {
  VectorBuilder& builder = frame.builder;
  const cpu::SharedStrips& shared = schedule_.threading.strips.at(&step);
  Dim strips = 1;
  for (const loops::Strips* level : shared.levels) strips *= separate_strips(*level);
  const Vec count = frame.dims.emit(strips);
  const Vec work = frame.dims.emit(schedule_.threading.work.at(&step));
  const Vec workers = field_of(builder, frame.pointer(kTeam), kWorkers);
  const int64_t least_of_strip = schedule_.threading.least_task_work * std::ssize(shared.levels.back()->body);
  const Vec by_strips = work / greater(count, 1) / least_of_strip < greater(workers, count * 2);
  const Pointer words = stacked_words(builder, frame.arguments);
  builder.when(by_strips, [&] {
    builder.store_pointer(builder.advance(words, DType::I64, int{kTeam}), lone_team(builder));
  });
  teamwork_.share(builder, frame.pointer(kTeam), define_shared_strips(frame.routine, shared), words,
                  select(by_strips, work, 0));
}

void RoutineEmitter::emit_steps(Frame& frame, std::span<const loops::Step> steps) {
  VectorBuilder& builder = frame.builder;
  if (steps.size() > kMostStepsInFunction) {
    for (size_t start = 0; start < steps.size(); start += kMostStepsInFunction) {
      builder.call(
          define(frame.routine, steps.subspan(start, std::min(kMostStepsInFunction, steps.size() - start))),
          frame.arguments);
    }
    return;
  }
  for (const loops::Step& step : steps) {
    if (const auto* strips = std::get_if<loops::Strips>(&step)) {
      schedule_.threading.strips.contains(&step) ? emit_shared_strips(frame, step)
                                                 : emit_strips(frame, *strips);
      continue;
    }
    if (const auto* measured = std::get_if<loops::Measured>(&step)) {
      emit_measured(frame, *measured);
      continue;
    }
    const auto* choice = std::get_if<loops::Choice>(&step);
    const auto* loop = std::get_if<loops::Repetition>(&step);
    if (!choice && !loop) {
      emit_call(frame, step);
      continue;
    }
    const Pointer condition = pointer_to(frame, choice ? choice->condition : loop->condition);
    const auto holds = [&](const Vecs& = {}) { return builder.load(condition, DType::Bool); };
    const auto nested = [&, before = builder.mark()](const loops::Steps& inner) {
      frame.dims.scope(before, [&] { emit_steps(frame, inner); });
      return Vecs{};
    };
    if (choice) {
      builder.branch(
          holds(), [&] { return nested(choice->if_true); }, [&] { return nested(choice->if_false); });
    } else {
      builder.loop_while({}, holds, [&](const Vecs&) {
        nested(loop->body);
        if (any_checks(loop->body)) settle_first_failure(builder, frame.pointer(kStatus));
        return Vecs{};
      });
    }
  }
}

}  // namespace ingot::codegen
