#include "loops/printer.h"
#include "schedule/gpu/plan.h"

namespace ingot::gpu {
namespace {

std::string tiling_text(const Kernel& kernel, const Tiling& tiling) {
  std::string text = heading(kernel, [&](int loop) {
    return tiling.cuts[loop].cells > 1 ? fmt::format("(by {})", tiling.cuts[loop].cells) : "";
  });
  if (tiling.splits > 1) text += fmt::format(", {} threads to a tile", tiling.splits);
  if (tiling.staging)
    text += fmt::format(", staged for {} by {} threads", tiling.staging->threads_down,
                        tiling.staging->threads_across);
  return text;
}

std::string phases_text(const Phases& phases, const std::string& indent) {
  std::string text;
  for (const Phase& phase : phases) {
    text += indent + (phase.waits ? "wait, " : "");
    if (const auto* kernel = std::get_if<Kernel>(&phase.step)) {
      text += tiling_text(*kernel, phase.tiling);
    } else if (const auto* top = std::get_if<loops::Selection>(&phase.step)) {
      text += fmt::format("top {} of {}", top->k, top->length);
    } else if (const auto* walk = std::get_if<loops::Walk>(&phase.step)) {
      text += fmt::format("{} trees, {} threads to a tile", walk->packed->trees->trees.size(),
                          phase.tiling.splits);
    } else if (const auto* measured = std::get_if<loops::Measured>(&phase.step)) {
      text += "with " + Measure{measured->axis}.attributes();
    } else {
      text += fmt::format("{} b{}", phase.inner.size() == 1 ? "while" : "if", buffers_read_by(phase.step)[0]);
    }
    text += '\n';
    for (const Phases& inner : phase.inner)
      text += (&inner == phase.inner.data() ? "" : indent + "else\n") + phases_text(inner, indent + "  ");
  }
  return text;
}

}  // namespace

std::string Course::text() const {
  return rows == 0 ? "once" : fmt::format("from {} rows on, in chunks of {}", least_batch, rows);
}

std::string to_string(const Plan& plan) {
  std::string text = fmt::format("{} bytes of weights\n", plan.weights.bytes());
  int number = 0;
  for (const Course* course : plan.courses()) {
    if (course->launches.empty()) continue;
    text += fmt::format("{}, with {} bytes of scratch:\n", course->text(), course->slot_bytes);
    for (const Launch& launch : course->launches) {
      text += fmt::format("  kernel {}: {} threads, {} bytes shared\n", number++, launch.threads,
                          launch.shared_bytes());
      for (const Part& part : launch.parts)
        text += fmt::format("    {} block{}:\n", part.blocks, part.blocks == 1 ? "" : "s") +
                phases_text(part.phases, "      ");
    }
  }
  return text;
}

}  // namespace ingot::gpu
