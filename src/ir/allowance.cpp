#include "ir/allowance.h"

#include <algorithm>

#include "support/error.h"

namespace ingot {
namespace {

thread_local Allowance* innermost_allowance = nullptr;

}  // namespace

Allowance::Allowance(std::function<int64_t()> bytes)
    : ask_(std::move(bytes)), outer_(std::exchange(innermost_allowance, this)) {}

Allowance::~Allowance() { innermost_allowance = outer_; }

Allowance::Exemption::Exemption() : suspended_(std::exchange(innermost_allowance, nullptr)) {}

Allowance::Exemption::~Exemption() { innermost_allowance = suspended_; }

void Allowance::spend(int64_t elements, int element_bytes) {
  const int64_t each = std::max(element_bytes, 4);
  for (Allowance* own = innermost_allowance; own; own = own->outer_) {
    const auto fits = [&] { return elements <= (own->limit_ - own->spent_) / each; };
    if (!fits()) own->limit_ = own->ask_();
    require(fits(), "computing the constants takes more than {} MiB, the limit for a model of this size",
            own->limit_ >> 20);
  }
  for (Allowance* own = innermost_allowance; own; own = own->outer_) own->spent_ += elements * each;
}

}  // namespace ingot
