#include "support/advice.h"

#include "support/shell.h"

namespace ingot {

std::string dim_flag(const std::string& axis) {
  return fmt::format("--dim {}={}", axis, axis == "N" ? "SIZE" : "N");
}

std::string advice_for(const std::vector<Need>& needs) {
  std::string flags;
  for (const Need& need : needs) {
    if (!need.is_advised) continue;
    const std::string name = quoted_for_shell(need.name);
    switch (need.kind) {
      case Need::Kind::AxisSize: flags += " " + dim_flag(need.name); break;
      case Need::Kind::InputShape: flags += fmt::format(" --feed {}=SHAPE", name); break;
      case Need::Kind::InputValue: flags += fmt::format(" --const {}=VALUE", name); break;
    }
  }
  return flags.empty() ? "" : "; give" + flags;
}

}  // namespace ingot
