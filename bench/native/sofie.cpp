// SOFIE's generated code. Each model is compiled into its own copy of this adapter. The argument is the file
// of weights.
#include <utility>

#include "adapter.h"

// This build of OpenBLAS has a prefix on its names.
#define saxpy_ scipy_saxpy_
#define scopy_ scipy_scopy_
#define sgemm_ scipy_sgemm_
#define sgemv_ scipy_sgemv_
extern "C" void scipy_openblas_set_num_threads(int threads);

#include "model.hxx"

namespace {

using SOFIE_model::Session;

class Sofie : public Runner {
 public:
  explicit Sofie(const Job& job) : session_(job.arguments.at(0)) {
    scipy_openblas_set_num_threads(job.threads);
    for (const Tensor& input : job.inputs) buffers_.push_back(input.data);
    for (const Tensor& output : job.outputs) buffers_.push_back(output.data);
  }

  // Session::infer would allocate and copy the outputs of this function.
  void run() override { call(SOFIE_model::doInfer); }

 private:
  template <class... Elements>
  void call(void (*infer)(const Session&, Elements*...)) {
    [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) {
      infer(session_, static_cast<Elements*>(buffers_.at(kIndex))...);
    }(std::index_sequence_for<Elements...>());
  }

  Session session_;
  std::vector<void*> buffers_;
};

}  // namespace

void load(const Job& job, std::unique_ptr<Runner>& runner) { runner = std::make_unique<Sofie>(job); }
