// Uses the whole interface of a generated class. It is built against TensorFlow's header and against ours.
#include <cstdio>
#include <string>
#include <type_traits>

#include "counter.h"
#include "tensorflow/compiler/tf2xla/xla_compiled_cpu_function.h"
#include "tensorflow/core/platform/types.h"

using Counter = outer::inner::Counter;
using Base = tensorflow::XlaCompiledCpuFunction;

static_assert(!std::is_copy_constructible_v<Counter>);
static_assert(std::is_same_v<decltype(std::declval<Counter&>().var_param_dense_kernel_data()), const float*>);
static_assert(std::is_same_v<decltype(std::declval<Counter&>().var_param_total_data()), float*>);

namespace {

alignas(64) const float kKernel[3][2] = {{1, -2}, {0.5F, 4}, {3, 0.25F}};

void print_results(const Counter& model) {
  std::printf("%g %g %g %g, %d, %d %d, total %g %g\n", model.result_fetch_z_out(0, 0),
              model.result_fetch_z_out(0, 1), model.result_fetch_z_out(1, 0),
              model.result_fetch_z_out_data()[3], model.result_fetch_count(),
              model.result_fetch_positive(0, 1), model.result_fetch_positive(1, 0), model.var_param_total(0),
              model.var_param_total(1));
}

// TensorFlow's order of feeds and of fetches changes from run to run, so positions are looked up.
void print_layout(const Counter& model) {
  const int x = model.LookupArgIndex("feed_x");
  const int out = model.LookupResultIndex("fetch_z_out");
  std::printf("%zu %zu %zu, %d %d %d\n", Counter::kNumArgs, Counter::kNumResults, Counter::kNumVariables,
              model.num_args(), model.num_results(), model.num_variables());
  std::printf("%s %s %s %d\n", model.GetArgName(x), model.GetResultName(out), model.GetVariableName(1),
              model.GetArgName(9) == nullptr);
  std::printf("%d %d %d %d %d\n", model.LookupArgIndex("x"), model.LookupArgIndex("feed_unused"),
              model.LookupArgIndex(""), model.LookupVariableIndex("param_dense_kernel"),
              model.LookupVariableIndex("param_total"));
  std::printf("%d %d, %d %d %d %d %d %d\n", model.arg_size(x), static_cast<int>(Counter::ArgSize(x)),
              model.arg_feed_x_size(), model.arg_feed_x_count(), model.result_fetch_z_out_size(),
              model.result_fetch_positive_count(), model.var_param_total_size(),
              model.var_param_dense_kernel_count());
  std::printf("%d %d %d %d '%s'\n", model.arg_data(x) == model.arg_feed_x_data(),
              model.results()[out] == model.result_fetch_z_out_data(), model.HasNameIndices(),
              model.ProgramShape() == nullptr, model.error_msg().c_str());
  std::printf("%d\n", model.result_data(Counter::kNumResults - 1) == model.var_param_total_data());
}

}  // namespace

int main() {
  Counter owner;
  for (size_t i = 0; i < 6; ++i) owner.arg_feed_x(i / 3, i % 3) = static_cast<float>(i) - 2;
  owner.arg_feed_Step() = tensorflow::int32{41};
  owner.set_var_param_dense_kernel_data(&kKernel[0][0]);
  owner.var_param_total(0) = 100;
  owner.var_param_total(1) = -100;
  for (int call = 0; call < 3; ++call) {
    if (!owner.Run()) return 1;
    print_results(owner);
  }
  print_layout(owner);

  Counter borrower(Base::AllocMode::RESULTS_PROFILES_AND_TEMPS_ONLY);
  alignas(64) float x[6] = {8, 7, 6, 5, 4, 3};
  alignas(64) float total[2] = {1, 2};
  alignas(64) tensorflow::int32 step = -7;
  borrower.set_arg_feed_x_data(x);
  borrower.set_arg_data(borrower.LookupArgIndex("feed_Step"), &step);
  borrower.set_var_param_dense_kernel_data(&kKernel[0][0]);
  borrower.set_var_param_total_data(total);
  if (!borrower.Run()) return 1;
  print_results(borrower);
  std::printf("%g %g\n", total[0], total[1]);

  const Base plain(Counter::StaticData());
  std::printf("%d\n", plain.num_args());
}
