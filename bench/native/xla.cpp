// XLA's ahead-of-time code. Each model is linked into its own copy of this adapter.
#include <cstring>
#include <stdexcept>

#include "adapter.h"
#include "model.h"

#ifdef EIGEN_USE_THREADS
#include <unsupported/Eigen/CXX11/Tensor>
#endif

namespace {

class Xla : public Runner {
 public:
  explicit Xla(const Job& job) : outputs_(job.outputs) {
#ifdef EIGEN_USE_THREADS
    static Eigen::ThreadPool pool(job.threads);
    static const Eigen::ThreadPoolDevice device(&pool, job.threads);
    model_.set_thread_pool(&device);
#endif
    for (std::size_t i = 0; i < job.inputs.size(); ++i) {
      // An input that the model ignores has no argument.
      const int index = model_.LookupArgIndex("feed_i" + std::to_string(i));
      if (index >= 0) std::memcpy(model_.arg_data(index), job.inputs[i].data, job.inputs[i].bytes);
    }
  }

  void run() override {
    if (!model_.Run()) throw std::runtime_error("XLA's Run failed");
  }

  // Results have no address before the first call.
  void copy_outputs() override {
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const int index = model_.LookupResultIndex("fetch_o" + std::to_string(i));
      std::memcpy(outputs_[i].data, model_.result_data(index), outputs_[i].bytes);
    }
  }

 private:
  XlaModel model_;
  std::vector<Tensor> outputs_;
};

}  // namespace

void load(const Job& job, std::unique_ptr<Runner>& runner) { runner = std::make_unique<Xla>(job); }
