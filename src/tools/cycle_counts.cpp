#include "tools/cycle_counts.h"

namespace ingot {
namespace {

CompileOptions counting(CompileOptions options) {
  options.profile = true;
  options.for_cuda = false;
  options.dump_stages.clear();
  options.target.cpus = {level_that_runs(options.target)};
  return options;
}

}  // namespace

const Cpu* level_that_runs(const Target& target) {
  const std::vector<const Cpu*> host = host_cpus();
  const auto best = std::find_first_of(target.cpus.rbegin(), target.cpus.rend(), host.begin(), host.end());
  require(best != target.cpus.rend(), "this machine cannot run code for {}", target.cpus.front()->name);
  return *best;
}

CycleCounts::CycleCounts(Graph graph, CompileOptions options, const std::vector<Tensor>& inputs)
    : compiled_(compile(std::move(graph), counting(std::move(options)))),
      runner_(compiled_),
      call_(runner_.prepare(inputs)),
      least_(runner_.counters().size(), INT64_MAX) {}

const cpu::Function* CycleCounts::function_of(size_t step) const {
  const cpu::Schedule& schedule = compiled_.schedule;
  size_t level = schedule.calls.size() - 1;
  while (level > 0 && !host_has(schedule.target.cpus[level]->needs)) --level;
  const auto call = schedule.calls[level].find(compiled_.counted[step]);
  return call == schedule.calls[level].end() ? nullptr : &schedule.functions[call->second.function];
}

void CycleCounts::sample() {
  const std::span<int64_t> counters = runner_.counters();
  std::ranges::fill(counters, 0);
  call_();
  std::ranges::transform(counters, least_, least_.begin(),
                         [](int64_t a, int64_t b) { return std::min(a, b); });
}

double CycleCounts::all_cycles() const {
  double all = 0;
  for (size_t step = 0; step < compiled_.counted.size(); ++step) all += static_cast<double>(cycles(step));
  return all;
}

}  // namespace ingot
