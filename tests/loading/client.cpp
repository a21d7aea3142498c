// Loads a model that maps x[batch, 5] to y, and prints y for three rows. With INGOT_MISUSE, prints the errors
// of wrong calls.
#include <cstdio>
#include <cstdlib>
#include <ingot/runtime.hpp>

namespace {

template <class Action>
void print_error(const Action& action) {
  try {
    action();
    std::puts("accepted");
  } catch (const ingot::LoadError& error) {
    std::puts(error.what());
  }
}

void misuse(ingot::Session& session, const std::vector<float>& x) {
  std::vector<float> y(59);
  const std::vector<double> wide(15);
  print_error([&] { session.run(); });
  print_error([&] { session.bind_input("z", x.data(), {3, 5}); });
  print_error([&] { session.bind_input("x", wide.data(), {3, 5}); });
  print_error([&] { session.bind_input("x", x.data(), {5, 3}); });
  session.bind_input("x", x.data(), {3, 5});
  session.bind_output("y", y.data(), y.size());
  print_error([&] { session.run(); });
  print_error([&] { session.set_threads(0); });
}

}  // namespace

int main(int argc, char** argv) try {
  const ingot::LoadedModel model(argv[1], {argv + 2, argv + argc});
  if (model.enable_amx()) return 3;  // Only a quantised model has a use for it.
  ingot::Session session(model);
  session.set_threads(2);
  std::vector<float> x(15);
  for (size_t i = 0; i < x.size(); ++i) x[i] = (static_cast<float>(i) - 7) / 7;
  if (std::getenv("INGOT_MISUSE")) return misuse(session, x), 0;

  const ingot_tensor input = model.inputs().at(0);
  std::printf("%s %s %s %d\n", input.name, input.dtype, input.axes[0], static_cast<int>(input.shape[1]));
  session.bind_input("x", x.data(), {3, 5});
  const std::vector<int64_t> shape = session.output_shape("y");
  std::vector<float> y(static_cast<size_t>(shape[0] * shape[1]));
  session.bind_output("y", y.data(), y.size());
  if (!session.run()) {
    const ingot::FailedCheck check = session.failed_check();
    std::printf("%s at %d\n%s", check.text.c_str(), static_cast<int>(check.row), ingot_last_error());
    return 2;
  }
  for (const float value : y) std::printf("%.9g ", static_cast<double>(value));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
