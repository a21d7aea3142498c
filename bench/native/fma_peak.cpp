// Poses as a model of nothing but independent multiply-adds in registers, at the widest vectors of the
// target. The argument is how many each thread does in a call. Several threads need -fopenmp.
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
  explicit FmaPeak(const Job& job)
      : steps_(std::stoll(job.arguments.at(0)) / kLanes / kChains), threads_(job.threads) {
    for (Chains& chains : threads_) {
      for (int i = 0; i < kChains; ++i) chains.sums[i] = Vector{} + static_cast<float>(i);
    }
  }

  void run() override {
#pragma omp parallel for num_threads(threads_.size())
    for (Chains& chains : threads_) advance(chains);
  }

 private:
  struct alignas(128) Chains {
    Vector sums[kChains];
  };

  void advance(Chains& chains) const {
    Vector sums[kChains];
#pragma GCC unroll 12
    for (int i = 0; i < kChains; ++i) sums[i] = chains.sums[i];
    for (int64_t step = 0; step < steps_; ++step) {
#pragma GCC unroll 12
      for (Vector& sum : sums) sum = sum * 0.5F + 1.0F;
    }
#pragma GCC unroll 12
    for (int i = 0; i < kChains; ++i) chains.sums[i] = sums[i];
  }

  int64_t steps_;
  std::vector<Chains> threads_;
};

}  // namespace

void load(const Job& job, std::unique_ptr<Runner>& runner) { runner = std::make_unique<FmaPeak>(job); }
