#include "import/tensorflow/control_flow.h"
#include "import/tensorflow/op_table.h"
#include "ops/maths.h"

namespace ingot::tensorflow {
namespace {

Data resolved_inputs(const Call& c, size_t begin = 0) {
  Data data;
  for (const Datum& input : part(c.inputs, begin)) data.push_back(c.session.resolved(input));
  return data;
}

Data two_way(const Call& c) {
  const Data arguments = resolved_inputs(c, 1);
  return lower_branches(
      c, c.resolved(0), [&] { return c.invoke(c.text("then_branch"), arguments); },
      [&] { return c.invoke(c.text("else_branch"), arguments); });
}

// Chooses among the branches [first, end) by halves. An index that is out of range takes the very last.
Data many_way(const Call& c, const std::vector<std::string>& branches, size_t first, size_t end) {
  require(first < end, "it has no branches");
  if (end - first == 1) return c.invoke(branches[first], resolved_inputs(c, 1));
  const size_t middle = (first + end) / 2;
  const Datum in_first_half = holds<Poison>(c.input(0)) ? c.input(0) : Datum((c[0] >= 0) & (c[0] < middle));
  return lower_branches(
      c, in_first_half, [&] { return many_way(c, branches, first, middle); },
      [&] { return many_way(c, branches, middle, end); });
}

Data repeat_while(const Call& c) {
  const auto condition = [&](const Data& values) {
    const Data results = c.invoke(c.text("cond"), values);
    require(results.size() == 1, "the loop's condition gives {} results", results.size());
    return results[0];
  };
  return lower_loop(c, resolved_inputs(c),
                    {condition, [&](const Data& values) { return c.invoke(c.text("body"), values); }});
}

// A condition that cannot be compiled, such as one on text ahead of a fed tensor, is not checked.
Data assert_condition(const Call& c) {
  if (holds<Poison>(c.input(0))) return {};
  constexpr size_t kLongestMessage = 200;
  const auto* message = c.size() > 1 ? std::get_if<Strings>(&c.inputs[1]) : nullptr;
  std::string text = message && !message->literal->strings.empty() ? message->literal->strings[0] : "";
  text = text.substr(0, std::min(text.find_last_not_of(" :.\n") + 1, kLongestMessage));
  check_that(c[0], "an assertion fails" + (text.empty() ? "" : ": " + text));
  return {};
}

Value check_numerics(const Call& c) {
  check_that(is_finite(widen(c[0])), "a value is NaN or infinite");
  return c[0];
}

Value device_index(const Call& c) {
  const std::vector<std::string> devices = c.texts("device_names");
  return integer_scalar(DType::I32, std::ranges::find(devices, "CPU") - devices.begin());
}

}  // namespace

Ops control_ops() {
  using enum Handling;
  return {
      {"Assert: summarize", assert_condition, Routes},
      {"CheckNumerics: message", check_numerics, Plain},
      {"NoOp; PrintV2: output_stream end", [](const Call&) { return Data{}; }, Routes},
      {"IdentityN", [](const Call& c) { return c.inputs; }, Routes},
      {"PartitionedCall StatefulPartitionedCall: f config config_proto executor_type",
       [](const Call& c) { return c.invoke(c.text("f"), c.inputs); }, Routes},
      {"If StatelessIf: then_branch else_branch output_shapes", two_way, Routes},
      {"Case StatelessCase: branches output_shapes",
       [](const Call& c) { return many_way(c, c.texts("branches"), 0, c.texts("branches").size()); }, Routes},
      {"While StatelessWhile: cond body output_shapes parallel_iterations", repeat_while, Routes},
      {"ToBool", [](const Call& c) { return truth_of(c[0]); }},
      {"DeviceIndex: device_names", device_index},
  };
}

}  // namespace ingot::tensorflow
