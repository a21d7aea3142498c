#include "codegen/routine.h"

#include "codegen/amx.h"
#include "codegen/failures.h"
#include "codegen/kernel.h"

namespace ingot::codegen {
namespace {

using plan::Buffer;
using plan::Expr;

// LLVM's time grows faster than a function's length.
constexpr size_t kMostStepsInFunction = 96;
// Kernels that differ only in their constants have them built in, until there are more than this.
constexpr int kMostVariants = 2;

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
  kArgumentCount
};

// A step with all that varies between its uses taken out as arguments, so that like steps share their code.
struct SharedStep {
  plan::Step step;
  std::vector<std::pair<int, Dim>> buffers;  // A routine's buffer and a byte offset, for each of the step's.
  std::vector<Dim> axes;
  std::vector<Tensor> numbers;  // What follows the buffers, each in an array of its own type.
  bool has_checks = false;
  bool fetches_next_tile = false;
  std::string key;

  void add_axes(const Dim& size) {
    for (const Dim& variable : size.variables()) {
      if (variable.as_atom()->kind == Atom::Kind::Axis && std::ranges::find(axes, variable) == axes.end())
        axes.push_back(variable);
    }
  }
};

Dim loop_invariant_part(const Dim& address) {
  Dim fixed = address.constant_term();
  for (const Dim::Term& term : address.terms()) {
    const auto is_axis = [](const Dim& variable) { return variable.as_atom()->kind == Atom::Kind::Axis; };
    if (std::ranges::all_of(Dim(term).variables(), is_axis)) fixed += Dim(term);
  }
  return fixed;
}

SharedStep share(plan::Kernel kernel) {
  SharedStep shared{plan::Kernel{}};
  std::map<std::pair<int, DType>, std::pair<int, Dim>> slots;
  const auto rebase = [&](int& buffer, Dim& address, DType dtype) {
    const auto [slot, added] =
        slots.try_emplace({buffer, dtype}, shared.buffers.size(), loop_invariant_part(address));
    if (added) shared.buffers.emplace_back(buffer, slot->second.second * size_of(dtype));
    buffer = slot->second.first;
    address += -slot->second.second;
  };
  for (plan::Kernel::Store& store : kernel.stores)
    rebase(store.buffer, store.address, kernel.exprs[store.value].dtype);
  for (Expr& expr : kernel.exprs) {
    if (expr.kind == Expr::Kind::Load) rebase(expr.buffer, expr.index, expr.dtype);
  }
  for (int loop = 0; loop < kernel.loop_count(); ++loop) shared.add_axes(kernel.extent(loop));
  kernel.for_each_index([&](const Dim& index) { shared.add_axes(index); });
  shared.has_checks = kernel.has_checks();
  shared.key = kernel.text();
  shared.step = std::move(kernel);
  return shared;
}

// Takes the kernel's float constants out as well, but for those that select cheaper code.
SharedStep without_numbers(SharedStep shared) {
  auto& kernel = std::get<plan::Kernel>(shared.step);
  for (const DType dtype : {DType::F32, DType::F64}) {
    std::vector<double> values;
    for (Expr& expr : kernel.exprs) {
      if (expr.kind != Expr::Kind::Literal || expr.dtype != dtype || !std::isnormal(expr.literal->real(0)))
        continue;
      values.push_back(expr.literal->real(0));
      expr = {.kind = Expr::Kind::Load,
              .dtype = dtype,
              .index = std::ssize(values) - 1,
              .buffer = static_cast<int>(shared.buffers.size() + shared.numbers.size())};
    }
    if (!values.empty()) shared.numbers.push_back(Tensor::from_reals(dtype, {std::ssize(values)}, values));
  }
  shared.key = kernel.text();
  return shared;
}

SharedStep share(const plan::Selection& top) {
  SharedStep shared{plan::Selection{0, 1, top.key_type, top.rows, top.length, top.k},
                    {{top.keys, 0}, {top.positions, 0}}};
  for (const Dim& size : {top.rows, top.length, top.k}) shared.add_axes(size);
  shared.key = fmt::format("top {} {} {} {}", top.key_type, top.rows, top.length, top.k);
  return shared;
}

const Cpu* without_unused_features(const Cpu* cpu, const plan::Kernel* kernel) {
  const bool uses_feature = kernel && (cpu->has_amx ? suits_amx(*kernel) : kernel->byte_dots);
  return !cpu->variant_of || uses_feature ? cpu : without_unused_features(cpu->variant_of, kernel);
}

bool any_checks(const plan::Steps& steps) {
  bool found = false;
  plan::for_each_step(steps, [&](const plan::Step& step) {
    const auto* kernel = std::get_if<plan::Kernel>(&step);
    found |= kernel && kernel->has_checks();
  });
  return found;
}

// It takes the buffers, then the axes, then the status and the queue if it needs them.
llvm::Function* define_step(Module& module, std::string name, const Cpu& cpu, const SharedStep& shared) {
  const auto slots = joined(std::vector(shared.buffers.size() + shared.numbers.size(), Slot::Pointer),
                            std::vector(shared.axes.size(), Slot::I64),
                            std::vector(size_t{shared.has_checks} + shared.fetches_next_tile, Slot::Pointer));
  const auto* kernel = std::get_if<plan::Kernel>(&shared.step);
  // Rescaling has work that is the same for all rows of a column.
  const bool rescales = kernel && std::ranges::any_of(kernel->exprs, [](const Expr& expr) {
                          return expr.is(ScalarOp::MulAddHigh);
                        });
  return module.define(
      {std::move(name), Slot::Void, slots, cpu, false, rescales}, [&](VectorBuilder& builder) {
        int position = 0;
        std::vector<Pointer> buffers(shared.buffers.size() + shared.numbers.size());
        for (Pointer& buffer : buffers) buffer = builder.pointer_argument(position++);
        DimEmitter dims(builder);
        for (const Dim& axis : shared.axes) dims.bind(axis.text(), builder.argument(position++));
        if (kernel) {
          const Pointer status = shared.has_checks ? builder.pointer_argument(position++) : Pointer{};
          const Pointer queue = shared.fetches_next_tile ? builder.pointer_argument(position) : Pointer{};
          (cpu.has_amx ? emit_amx_kernel : emit_kernel)(*kernel, builder, dims, buffers, status, queue);
        } else {
          emit_selection(std::get<plan::Selection>(shared.step), builder, dims, buffers);
        }
        builder.finish();
      });
}

}  // namespace

void bind_axes(const plan::Program& program, Pointer array, VectorBuilder& builder, DimEmitter& dims) {
  for (int i = 0; i < std::ssize(program.axes); ++i) {
    dims.bind(program.axes[i].text(), builder.load(builder.advance(array, DType::I64, i), DType::I64));
  }
}

struct RoutineEmitter::Frame {
  const plan::Routine& routine;
  VectorBuilder& builder;
  DimEmitter dims{builder};
};

llvm::Function* RoutineEmitter::define(const plan::Routine& routine, std::span<const plan::Step> steps) {
  std::vector<Slot> slots(kArgumentCount, Slot::Pointer);
  slots[kFirstRowArgument] = slots[kRowsArgument] = Slot::I64;
  return module_.define({next_name("steps"), Slot::Void, slots, cpu_}, [&](VectorBuilder& builder) {
    Frame frame{routine, builder};
    bind_axes(program_, builder.pointer_argument(kDims), builder, frame.dims);
    frame.dims.bind(plan::kFirstRow, builder.argument(kFirstRowArgument));
    frame.dims.bind(plan::kTileRows, builder.argument(kRowsArgument));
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
    case Buffer::Kind::Input:
      base = builder.load_pointer(builder.pointer_argument(kInputs), buffer.port);
      break;
    case Buffer::Kind::Output:
      base = builder.load_pointer(builder.pointer_argument(kOutputs), buffer.port);
      break;
    case Buffer::Kind::State: base = builder.pointer_argument(kState); break;
    case Buffer::Kind::Scratch: base = builder.pointer_argument(kScratch); break;
    case Buffer::Kind::Weights: std::tie(base, offset) = weights_.find(offset.value()); break;
  }
  return builder.advance(base, DType::U8, frame.dims.emit(offset + extra_bytes));
}

void RoutineEmitter::emit_call(Frame& frame, const plan::Step& step) {
  const auto* kernel = std::get_if<plan::Kernel>(&step);
  SharedStep shared = kernel ? share(*kernel) : share(std::get<plan::Selection>(step));
  shared.fetches_next_tile = kernel && kernel->is_contraction() && next_tile_.is_fetched_by(frame.routine);
  const Cpu& cpu = *without_unused_features(&cpu_, kernel);
  const std::string role = fmt::format("{} {}", cpu.name, shared.fetches_next_tile ? "fetching " : "");
  if (kernel && !kernels_.functions.contains(role + shared.key)) {
    SharedStep general = without_numbers(shared);
    if (++kernels_.variants[std::string(cpu.name) + general.key] > kMostVariants) shared = std::move(general);
  }
  llvm::Function*& function = kernels_.functions[role + shared.key];
  if (!function) function = define_step(module_, next_name("kernel"), cpu, shared);

  VectorBuilder& builder = frame.builder;
  std::vector<llvm::Value*> arguments;
  for (const auto& [buffer, offset] : shared.buffers)
    arguments.push_back(pointer_to(frame, buffer, offset).ir);
  for (const Tensor& numbers : shared.numbers) arguments.push_back(builder.table(numbers).ir);
  for (const Dim& axis : shared.axes) arguments.push_back(frame.dims.emit(axis).ir);
  if (shared.has_checks) arguments.push_back(builder.pointer_argument(kStatus).ir);
  if (shared.fetches_next_tile) arguments.push_back(builder.pointer_argument(kQueue).ir);
  const Vec start = counters_.ir ? builder.cycle_counter() : Vec{};
  builder.call(function, arguments);
  if (!start) return;
  const Vecs increments{builder.cycle_counter() - start, builder.integer(1)};
  for (const int64_t i : {0, 1}) {
    const Pointer counter = builder.advance(counters_, DType::I64, 2 * std::ssize(counted_) + i);
    builder.store(counter, builder.load(counter, DType::I64) + increments[i]);
  }
  counted_.push_back(&step);
}

void RoutineEmitter::emit_strips(Frame& frame, const plan::Strips& strips) {
  frame.dims.loop(ceil_div(strips.extent, max(strips.length, 1)), [&](const Dim& strip) {
    frame.dims.bind(plan::kStripStart,
                    frame.dims.emit(min(strip * strips.length, strips.extent - strips.length)));
    for (const plan::Step& step : strips.body) emit_call(frame, step);
  });
}

void RoutineEmitter::emit_steps(Frame& frame, std::span<const plan::Step> steps) {
  VectorBuilder& builder = frame.builder;
  if (steps.size() > kMostStepsInFunction) {
    std::vector<llvm::Value*> arguments(kArgumentCount);
    for (int i = 0; i < kArgumentCount; ++i) arguments[i] = builder.argument(i).ir;
    for (size_t start = 0; start < steps.size(); start += kMostStepsInFunction) {
      builder.call(
          define(frame.routine, steps.subspan(start, std::min(kMostStepsInFunction, steps.size() - start))),
          arguments);
    }
    return;
  }
  for (const plan::Step& step : steps) {
    if (const auto* strips = std::get_if<plan::Strips>(&step)) {
      emit_strips(frame, *strips);
      continue;
    }
    const auto* choice = std::get_if<plan::Choice>(&step);
    const auto* loop = std::get_if<plan::Repetition>(&step);
    if (!choice && !loop) {
      emit_call(frame, step);
      continue;
    }
    const Pointer condition = pointer_to(frame, choice ? choice->condition : loop->condition);
    const auto holds = [&](const Vecs& = {}) { return builder.load(condition, DType::Bool); };
    const auto nested = [&, before = builder.mark()](const plan::Steps& inner) {
      frame.dims.scope(before, [&] { emit_steps(frame, inner); });
      return Vecs{};
    };
    if (choice) {
      builder.branch(
          holds(), [&] { return nested(choice->if_true); }, [&] { return nested(choice->if_false); });
    } else {
      builder.loop_while({}, holds, [&](const Vecs&) {
        nested(loop->body);
        if (any_checks(loop->body)) settle_first_failure(builder, builder.pointer_argument(kStatus));
        return Vecs{};
      });
    }
  }
}

}  // namespace ingot::codegen
