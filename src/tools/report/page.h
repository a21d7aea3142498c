#pragma once

#include "tools/profile.h"

namespace ingot::report {

struct Measured {
  Compiled compiled;
  CallTime time;
  std::vector<KernelProfile> kernels;
  std::optional<gpu::Plan> launches;
};

// An HTML page that refers to nothing outside itself and has no script. The import must have an outline.
std::string make_page(const std::string& title, const Imported& imported,
                      const std::optional<Measured>& measured);

}  // namespace ingot::report
