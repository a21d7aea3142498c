#include "tools/profile.h"

#include <chrono>
#include <cmath>

#include "ir/evaluator.h"
#include "loops/repairs.h"
#include "support/advice.h"
#include "tools/cycle_counts.h"
#include "tools/gpu_runner.h"

namespace ingot {
namespace {

constexpr double kWindowMicroseconds = 2000;
constexpr double kTotalMicroseconds = 500'000;

using Calls = std::function<void(int64_t count)>;

double time_calls(const Calls& calls, int64_t count) {
  const auto start = std::chrono::steady_clock::now();
  calls(count);
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

// Microseconds a call in each of many short windows, fastest first.
std::vector<double> time_windows(const Calls& call) {
  int64_t count = 1;
  while (time_calls(call, count) < kWindowMicroseconds) count *= 2;
  std::vector<double> times;
  for (double spent = 0; spent < kTotalMicroseconds || times.size() < 3;) {
    const double window = time_calls(call, count);
    times.push_back(window / static_cast<double>(count));
    spent += window;
  }
  std::ranges::sort(times);
  return times;
}

// Multiply-adds count twice, and only contractions count at all. A repair seldom runs its product.
double flops_of(const loops::Kernel& kernel, const AxisSizes& sizes) {
  double flops = !kernel.is_contraction() || loops::repair_in(kernel) ? 0 : kernel.byte_dots ? 8 : 2;
  for (int loop = 0; loop < kernel.loop_count(); ++loop)
    flops *= static_cast<double>(kernel.extent(loop).evaluate(sizes));
  return flops;
}

// In an average call, since the last chunk of a batch may be short. A lone row has a routine of its own.
double mean_flops_of(const loops::Kernel& kernel, const loops::Program& program, AxisSizes sizes) {
  const double full = flops_of(kernel, sizes);
  if (!program.chunking) return full;
  const int64_t batch = sizes[program.chunking->axis.text()];
  const int64_t rows = program.chunking->rows.evaluate(sizes);
  const int64_t full_chunks = batch / rows;
  sizes[loops::kChunkRows] = batch % rows;
  if (sizes[loops::kChunkRows] <= 1) return full;
  const auto count = static_cast<double>(full_chunks);
  return (count * full + flops_of(kernel, sizes)) / (count + 1);
}

KernelProfile describe_step(const cpu::VectorKernel& kernel, const loops::Routine& routine,
                            const AxisSizes& sizes) {
  const std::vector<loops::LoopSet> dependences = kernel.dependences();
  const auto touched = [&](const Dim& address, loops::LoopSet loops, DType dtype) {
    double elements = 1;
    double span = 1;  // Windows overlap.
    for (int loop = 0; loop < kernel.loop_count(); ++loop) {
      if (!loops::has(loops, loop)) continue;
      const auto extent = static_cast<double>(kernel.extent(loop).evaluate(sizes));
      const Dim stride = address.coefficient_of(kernel.name(loop)).value_or(0);
      elements *= extent;
      span += stride == 0 ? HUGE_VAL : (extent - 1) * std::abs(static_cast<double>(estimate(stride)));
    }
    return std::llround(std::clamp(span, 0.0, elements)) * size_of(dtype);
  };
  KernelProfile profile{.layer = kernel.origin, .loops = heading(kernel)};
  for (const loops::Kernel::Layer& layer : kernel.layers) {
    if (std::ranges::count(profile.fused, layer.origin) == 0) profile.fused.push_back(layer.origin);
  }
  if (profile.fused.empty()) profile.fused = {kernel.origin};
  const std::vector<bool> skipped =
      loops::repair_in(kernel) ? kernel.inside_reduction() : std::vector<bool>(kernel.exprs.size());
  for (size_t i = 0; i < kernel.exprs.size(); ++i) {
    const loops::Expr& expr = kernel.exprs[i];
    if (expr.kind != loops::Expr::Kind::Load || skipped[i]) continue;
    const bool is_weight = routine.buffers[expr.buffer].kind == loops::Buffer::Kind::Weights;
    (is_weight ? profile.weight_bytes : profile.read_bytes) +=
        touched(expr.index, dependences[i], expr.dtype);
  }
  const loops::LoopSet stored =
      kernel.mode == loops::Kernel::Mode::Running ? ~loops::LoopSet{0} : kernel.parallel_loops();
  for (const loops::Kernel::Store& store : kernel.stores)
    profile.written_bytes += touched(store.address, stored, kernel.exprs[store.value].dtype);
  return profile;
}

KernelProfile describe_step(const loops::Selection& top, const AxisSizes& sizes) {
  return {.layer = top.origin,
          .fused = {top.origin},
          .loops = "top-k",
          .read_bytes = (top.rows * top.length * size_of(top.key_type)).evaluate(sizes),
          .written_bytes = (top.rows * top.k * size_of(DType::I32)).evaluate(sizes)};
}

KernelProfile describe_step(const loops::Walk& walk, const AxisSizes& sizes) {
  const Trees& trees = *walk.packed->trees;
  int64_t weight_bytes = 0;
  for (const Tensor& table : walk.packed->tables) weight_bytes += table.bytes();
  return {.layer = walk.origin,
          .fused = {walk.origin},
          .loops = fmt::format("{} trees", trees.trees.size()),
          .weight_bytes = weight_bytes,
          .read_bytes = (walk.rows * trees.columns() * size_of(DType::I32)).evaluate(sizes),
          .written_bytes = (walk.rows * trees.sums() * size_of(trees.dtype)).evaluate(sizes)};
}

KernelProfile describe_step(const loops::Invocation& call, const AxisSizes& sizes) {
  KernelProfile profile{.layer = call.origin, .fused = {call.origin}, .loops = call.procedure.attributes()};
  for (size_t i = 0; i < call.sizes.size(); ++i)
    (i + 1 < call.sizes.size() ? profile.read_bytes : profile.written_bytes) +=
        call.sizes[i].evaluate(sizes) * size_of(call.dtypes[i]);
  return profile;
}

}  // namespace

CallTime time_call(const Compiled& compiled, const Target& target, const std::vector<Tensor>& inputs,
                   int threads) {
  Runner runner(compiled, 0, threads);
  const std::optional<Failure> failure =
      compiled.program.measures.empty() ? std::nullopt : runner.run(inputs).failure;
  if (failure && passed_bound_in(failure->check)) throw Error(failure->text());
  const auto timed = [&](std::string processor, const Calls& calls) {
    const std::vector<double> times = time_windows(calls);
    return CallTime{std::move(processor), bind_axes(compiled.graph, inputs), times[0],
                    times[times.size() / 2], failure ? failure->text() : ""};
  };
  if (GpuRunner* gpu = runner.gpu()) {
    gpu->prepare(inputs);
    return timed(gpu->calls().device().name(), [&](int64_t count) { gpu->call(count); });
  }
  Runner::Call call = runner.prepare(inputs);
  return timed(std::string(level_that_runs(target)->name), [&](int64_t count) {
    for (int64_t i = 0; i < count; ++i) call();
  });
}

std::vector<KernelProfile> profile_kernels(Graph graph, CompileOptions options,
                                           const std::vector<Tensor>& inputs, double microseconds) {
  constexpr double kFewestRounds = 10;
  CycleCounts counts(std::move(graph), std::move(options), inputs);
  const Compiled& compiled = counts.compiled();
  for (int64_t left = std::llround(std::clamp(kTotalMicroseconds / microseconds, kFewestRounds, 1e5));
       left > 0; --left)
    counts.sample();
  const double cycles = counts.all_cycles();

  AxisSizes sizes = compiled.program.with_measured(bind_axes(compiled.graph, inputs), counts.record());
  if (const auto& chunking = compiled.program.chunking)
    sizes[loops::kChunkRows] = std::min(chunking->rows.evaluate(sizes), sizes[chunking->axis.text()]);
  std::map<const loops::Step*, const loops::Routine*> routines;
  for (const loops::Routine* routine : compiled.program.routines())
    loops::for_each_step(routine->steps, [&](const loops::Step& step) {
      routines[&step] = routine;
      // Keys that a causal mask hides count as done.
      if (const auto* strips = std::get_if<loops::Strips>(&step)) sizes[strips->start] = 0;
      if (const auto* measured = std::get_if<loops::Measured>(&step)) sizes.emplace(measured->axis.text(), 1);
    });

  std::vector<KernelProfile> profiles;
  for (size_t i = 0; i < compiled.counted.size(); ++i) {
    if (counts.calls(i) == 0) continue;
    const loops::Step* step = compiled.counted[i];
    const auto* kernel = std::get_if<loops::Kernel>(step);
    const auto* walk = std::get_if<loops::Walk>(step);
    const auto* invocation = std::get_if<loops::Invocation>(step);
    KernelProfile& own = profiles.emplace_back(
        kernel       ? describe_step(compiled.program.with_vectors(*kernel), *routines.at(step), sizes)
        : walk       ? describe_step(*walk, sizes)
        : invocation ? describe_step(*invocation, sizes)
                     : describe_step(std::get<loops::Selection>(*step), sizes));
    own.calls = counts.calls(i);
    own.microseconds = microseconds * static_cast<double>(counts.cycles(i)) / std::max(cycles, 1.0);
    if (kernel && own.microseconds > 0)
      own.gflops = mean_flops_of(*kernel, compiled.program, sizes) * static_cast<double>(own.calls) /
                   own.microseconds / 1e3;
  }
  return profiles;
}

}  // namespace ingot
