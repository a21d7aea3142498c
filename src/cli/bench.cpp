#include <chrono>
#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "driver/feeding.h"
#include "driver/runner.h"
#include "ir/evaluator.h"
#include "ir/rewrite.h"

namespace ingot::cli {
namespace {

constexpr double kWindowMicroseconds = 2000;
constexpr double kTotalMicroseconds = 500'000;

double time_calls(Runner::Call& call, int64_t count) {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < count; ++i) call();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

// Microseconds a call in each of many short windows, fastest first.
std::vector<double> time_windows(Runner::Call& call) {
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

// Multiply-adds count twice, and only contractions count at all.
double flops_of(const plan::Kernel& kernel, const AxisSizes& sizes) {
  double flops = !kernel.is_contraction() ? 0 : kernel.byte_dots ? 8 : 2;
  for (int loop = 0; loop < kernel.loop_count(); ++loop)
    flops *= static_cast<double>(kernel.extent(loop).evaluate(sizes));
  return flops;
}

// What a kernel loads and stores, with each element counted once.
double bytes_of(const plan::Kernel& kernel, const AxisSizes& sizes) {
  const std::vector<plan::LoopSet> dependences = kernel.dependences();
  const auto touched = [&](const Dim& address, plan::LoopSet loops, DType dtype) {
    double elements = 1;
    double span = 1;  // Windows overlap.
    for (int loop = 0; loop < kernel.loop_count(); ++loop) {
      if (!plan::has(loops, loop)) continue;
      const auto extent = static_cast<double>(kernel.extent(loop).evaluate(sizes));
      const Dim stride = address.coefficient_of(kernel.name(loop)).value_or(0);
      elements *= extent;
      span += stride == 0 ? HUGE_VAL : (extent - 1) * std::abs(static_cast<double>(plan::estimate(stride)));
    }
    return std::clamp(span, 0.0, elements) * size_of(dtype);
  };
  double bytes = 0;
  for (size_t i = 0; i < kernel.exprs.size(); ++i) {
    const plan::Expr& expr = kernel.exprs[i];
    if (expr.kind == plan::Expr::Kind::Load) bytes += touched(expr.index, dependences[i], expr.dtype);
  }
  const plan::LoopSet stored =
      kernel.mode == plan::Kernel::Mode::Running ? ~plan::LoopSet{0} : kernel.parallel_loops();
  for (const plan::Kernel::Store& store : kernel.stores)
    bytes += touched(store.address, stored, kernel.exprs[store.value].dtype);
  return bytes;
}

double bytes_of(const plan::Selection& top, const AxisSizes& sizes) {
  return static_cast<double>((top.rows * (top.length * size_of(top.key_type) + top.k * 4)).evaluate(sizes));
}

// Each kernel's least time over several calls, as its share of the whole call's time.
nlohmann::ordered_json profile(Graph graph, CompileOptions options, const std::vector<Tensor>& inputs,
                               double microseconds) {
  constexpr double kFewestRounds = 10;
  options.profile = true;
  options.target.cpus = {std::min(options.target.cpus.back(), host_cpus().back())};
  const Compiled compiled = ingot::compile(std::move(graph), options);
  Runner runner(compiled);
  Runner::Call call = runner.prepare(inputs);
  const std::span<int64_t> counters = runner.counters();
  std::vector<int64_t> least(counters.size(), INT64_MAX);
  for (int64_t left = std::llround(std::clamp(kTotalMicroseconds / microseconds, kFewestRounds, 1e5));
       left > 0; --left) {
    std::ranges::fill(counters, 0);
    call();
    std::ranges::transform(counters, least, least.begin(),
                           [](int64_t a, int64_t b) { return std::min(a, b); });
  }
  double cycles = 0;
  for (size_t i = 0; i < least.size(); i += 2) cycles += static_cast<double>(least[i]);

  AxisSizes sizes = bind_axes(compiled.graph, inputs);
  if (const auto& tiling = compiled.program.tiling)
    sizes[plan::kTileRows] = std::min(tiling->rows, sizes[tiling->axis.text()]);
  auto kernels = nlohmann::ordered_json::array();
  for (size_t i = 0; i < compiled.code.counted.size(); ++i) {
    const int64_t calls = least[2 * i + 1];
    if (calls == 0) continue;
    const auto* kernel = std::get_if<plan::Kernel>(compiled.code.counted[i]);
    const double time = microseconds * static_cast<double>(least[2 * i]) / cycles;
    const std::string text = kernel ? kernel->text() : "top-k:";
    const auto* top = std::get_if<plan::Selection>(compiled.code.counted[i]);
    const double bytes = kernel ? bytes_of(*kernel, sizes) : bytes_of(*top, sizes);
    kernels.push_back(
        {{"layer", kernel ? kernel->origin : top->origin},
         {"loops", text.substr(0, text.find(':'))},
         {"calls", calls},

         {"microseconds", time},
         {"gflops", kernel ? flops_of(*kernel, sizes) * static_cast<double>(calls) / time / 1e3 : 0},
         {"bytes", std::llround(bytes) * calls}});
  }
  return kernels;
}

}  // namespace

int bench(const Arguments& arguments) {
  const CompileOptions options = compile_options(arguments, true);
  const ImportOptions importing = import_options(arguments);
  Graph graph = graph_or_error(import_model(*open_model(arguments.model), importing));
  const std::vector<Tensor> inputs = make_up_inputs(graph, arguments.batch);
  const Compiled compiled = ingot::compile(with_outputs(graph, graph.outputs()), options);
  Runner runner(compiled);
  Runner::Call call = runner.prepare(inputs);
  const std::vector<double> times = time_windows(call);

  const std::string_view cpu = std::min(options.target.cpus.back(), host_cpus().back())->name;
  nlohmann::ordered_json report{{"cpu", cpu},
                                {"dims", bind_axes(compiled.graph, inputs)},
                                {"microseconds", times[0]},
                                {"median_microseconds", times[times.size() / 2]}};
  if (arguments.profile) report["kernels"] = profile(std::move(graph), options, inputs, times[0]);
  if (arguments.json) {
    fmt::print("{}\n", report.dump(1, ' ', false, nlohmann::json::error_handler_t::replace));
    return 0;
  }
  std::string sizes;
  for (const auto& [axis, size] : report["dims"].items())
    sizes += fmt::format(", {} = {}", axis, size.get<int64_t>());
  fmt::print("{:.3f} us a call at best, {:.3f} median ({}{})\n", times[0], times[times.size() / 2], cpu,
             sizes);
  if (!arguments.profile) return 0;
  fmt::print("{:>10} {:>7} {:>8} {:>10}  layer and loops\n", "us", "calls", "GFLOP/s", "bytes");
  for (const auto& kernel : report["kernels"]) {
    fmt::print("{:10.3f} {:7} {:8.1f} {:10}  {}  {}\n", kernel["microseconds"].get<double>(),
               kernel["calls"].get<int64_t>(), kernel["gflops"].get<double>(), kernel["bytes"].get<int64_t>(),
               kernel["layer"].get<std::string>(), kernel["loops"].get<std::string>());
  }
  return 0;
}

}  // namespace ingot::cli
