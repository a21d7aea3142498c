// Poses as a model of nothing but independent multiply-adds in registers, at the widest vectors of the
// target. The argument is how many a call does.
#include "adapter.h"

namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
// Enough to hide the latency on every unit, and few enough for 16 registers.
constexpr int kChains = 12;

using Vector = float __attribute__((vector_size(kLanes * sizeof(float))));

class FmaPeak : public Runner {
 public:
  explicit FmaPeak(const Job& job) : steps_(std::stoll(job.arguments.at(0)) / kLanes / kChains) {
    for (int i = 0; i < kChains; ++i) sums_[i] = Vector{} + static_cast<float>(i);
  }

  void run() override {
    Vector sums[kChains];
#pragma GCC unroll 12
    for (int i = 0; i < kChains; ++i) sums[i] = sums_[i];
    for (int64_t step = 0; step < steps_; ++step) {
#pragma GCC unroll 12
      for (Vector& sum : sums) sum = sum * 0.5F + 1.0F;
    }
#pragma GCC unroll 12
    for (int i = 0; i < kChains; ++i) sums_[i] = sums[i];
  }

 private:
  int64_t steps_;
  Vector sums_[kChains];
};

}  // namespace

void load(const Job& job, std::unique_ptr<Runner>& runner) { runner = std::make_unique<FmaPeak>(job); }
