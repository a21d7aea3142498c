#include "random_graph.h"

#include <gtest/gtest.h>

#include "driver/accuracy.h"
#include "guarded_call.h"
#include "ir/rewrite.h"

namespace ingot {
namespace {

unsigned setting(const char* variable, unsigned otherwise) {
  const char* text = std::getenv(variable);
  return text ? std::stoul(text) : otherwise;
}

void check_seed(unsigned seed) {
  const Graph graph = random_graph(seed);
  const std::vector<const Cpu*> cpus = host_cpus();
  const std::string cpu(cpus[seed % cpus.size()]->name);
  CompileOptions options{.target = make_target("", {cpu}), .reproducible = seed % 7 == 0};
  if (setting("INGOT_DUMP", 0)) options.dump_stages = {"import", "plan"};
  const Compiled compiled = compile(with_outputs(graph, graph.outputs()), options);

  std::mt19937 random(seed);
  for (const int64_t batch :
       {0, 1, 2 + static_cast<int>(random() % 20), 60 + static_cast<int>(random() % 12)}) {
    const AxisSizes sizes{{"batch", batch}, {"n", random() % 4 == 0 ? random() % 2 : random() % 40}};
    const std::vector<Tensor> inputs = random_inputs(graph, sizes, random);
    const Evaluated wanted = evaluate(graph, inputs, initial_variables(graph, 0));
    for (const bool guard_after : {true, false}) {
      const Evaluated found = call_guarded(compiled, inputs, guard_after);
      const auto all_found = joined(found.outputs, found.variables);
      const auto all_wanted = joined(wanted.outputs, wanted.variables);
      ASSERT_EQ(all_found.size(), all_wanted.size());
      for (size_t i = 0; i < all_found.size(); ++i) {
        const Difference error = difference(all_found[i], all_wanted[i]);
        ASSERT_TRUE(error.within(1e-6)) << "result " << i << " on " << cpu << " with batch " << batch
                                        << " and n " << sizes.at("n") << ": " << error.text();
      }
    }
  }
}

// INGOT_SEED and INGOT_GRAPHS choose other graphs, and INGOT_DUMP=1 prints them.
TEST(RandomGraphs, CompiledCodeAgreesWithTheEvaluator) {
  const unsigned first = setting("INGOT_SEED", 0);
  for (unsigned seed = first; seed < first + setting("INGOT_GRAPHS", 300); ++seed) {
    SCOPED_TRACE("INGOT_SEED=" + std::to_string(seed));
    EXPECT_NO_THROW(check_seed(seed));
  }
}

TEST(RandomGraphs, CoverEveryPrimitive) {
  std::set<size_t> seen;
  for (unsigned seed = 0; seed < 300; ++seed) {
    const Graph graph = random_graph(seed);
    for_each_node(with_outputs(graph, graph.outputs()).body,
                  [&](const Node& node) { seen.insert(node.primitive.index()); });
  }
  EXPECT_EQ(seen.size(), std::variant_size_v<Primitive>);
}

}  // namespace
}  // namespace ingot
