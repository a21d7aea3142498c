#include <fmt/ranges.h>

#include "loops/printer.h"
#include "schedule/cpu/schedule.h"
#include "support/overloaded.h"

namespace ingot::cpu {
namespace {

std::string text_of(const Segment& segment) {
  std::string tile = fmt::to_string(segment.count);
  if (segment.lanes > 1) tile += fmt::format("x{}", segment.lanes);
  if (segment.last_lanes != segment.lanes) tile += fmt::format(" with {} in the last", segment.last_lanes);
  return segment.trips == 1 ? tile : fmt::format("{} times {}", segment.trips, tile);
}

std::string text_of(const Nest& nest) {
  const auto& [kernel, tiles] = nest;
  std::string text = "  " + heading(kernel) + '\n';
  for (const int loop : tiles.order) {
    std::vector<std::string> segments;
    for (const Segment& segment : tiles.segments[loop]) segments.push_back(text_of(segment));
    text += fmt::format("    {}: {}\n", kernel.name(loop), fmt::join(segments, "; "));
  }
  const auto note = [&](bool applies, const std::string& line) {
    text += applies ? "    " + line + '\n' : "";
  };
  note(tiles.shared_loops > 0, fmt::format("threads share the first {}", tiles.shared_loops));
  note(tiles.chains > 1, fmt::format("{} chains", tiles.chains));
  note(tiles.folded_steps > 1, fmt::format("{} steps in a vector", tiles.folded_steps));
  note(tiles.blocks.loop >= 0,
       fmt::format("blocks of {} trips, added up in {}", tiles.blocks.trips, tiles.blocks.dtype));
  note(tiles.skips_zeros, "skips zeros");
  note(!tiles.row_fetches.empty(), "fetches rows ahead");
  note(tiles.prefetch.lines > 0, fmt::format("fetches {} lines ahead in each round", tiles.prefetch.lines));
  note(tiles.calls_maths, "calls its maths");
  return text;
}

std::string text_of(const Function& function) {
  return std::visit(
      Overloaded{
          [&](const std::vector<Nest>& nests) {
            std::string text;
            for (const Nest& nest : nests) text += text_of(nest);
            return function.sparse_rows ? text + "    or row by row, skipping zeros\n" : text;
          },
          [](const AmxNest& nest) {
            return fmt::format("  {}\n    AMX, with rows along {} and {} words of {}\n", heading(nest.kernel),
                               nest.kernel.name(nest.row_loop), nest.words, nest.kernel.name(nest.word_loop));
          },
          [](const ForestNest& forest) { return to_string(forest); },
          [](const loops::Selection& top) { return fmt::format("  top {} of {}\n", top.k, top.length); }},
      function.body);
}

std::string text_of(const Call& call) {
  std::vector<std::string> arguments;
  for (const auto& [buffer, offset] : call.buffers)
    arguments.push_back(offset == 0 ? fmt::format("b{}", buffer) : fmt::format("b{}+{}", buffer, offset));
  for (const Tensor& numbers : call.numbers) arguments.push_back(numbers.text());
  for (const Dim& size : call.sizes) arguments.push_back(size.text());
  return fmt::format("f{}({})", call.function, fmt::join(arguments, ", "));
}

}  // namespace

std::string to_string(const Schedule& schedule, const Plan& plan) {
  std::string text;
  for (size_t i = 0; i < schedule.functions.size(); ++i)
    text +=
        fmt::format("f{} for {}:\n{}", i, schedule.functions[i].cpu->name, text_of(schedule.functions[i]));
  for (size_t level = 0; level < schedule.calls.size(); ++level) {
    for (const Routine* routine : plan.routines()) {
      if (routine->steps.empty()) continue;
      text += fmt::format("{}, on {}:\n", title_of(*routine, plan), schedule.target.cpus[level]->name);
      for_each_step(routine->steps, [&](const Step& step) {
        if (needs_function(step)) text += "  " + text_of(schedule.calls[level].at(&step)) + '\n';
      });
    }
  }
  return text;
}

}  // namespace ingot::cpu
