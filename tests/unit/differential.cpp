#include "differential.h"

#include <sys/wait.h>
#include <unistd.h>

#include "emulated_call.h"
#include "gpu_call.h"
#include "guarded_call.h"
#include "passes/passes.h"
#include "random_graph.h"
#include "shrink.h"
#include "support/file.h"
#include "tools/accuracy.h"
#include "tools/stage_results.h"

namespace ingot {
namespace {

// Emulation is slow, so each other architecture gets one seed in twenty.
std::string architecture_for(unsigned seed) {
  return seed % 20 == 18 ? "aarch64" : seed % 20 == 19 ? "ppc64le" : "";
}

CompileOptions options_for(unsigned seed) {
  const std::vector<const Cpu*> cpus = host_cpus();
  const std::string other = architecture_for(seed);
  return {.target = other.empty() ? make_target("", {std::string(cpus[seed % cpus.size()]->name)})
                                  : make_target(other + "-linux-gnu", {}),
          .reproducible = seed % 7 == 0,
          .tuning = {.trial = seed % 5 == 0 ? seed / 5 % std::size(cpu::kVariants) : 0},
          .least_task_work = seed % 2 == 0 ? cpu::kLeastTaskWork : 1};
}

// Random bytes, with the edges of each type among them.
void fill_wildly(Tensor& tensor, std::mt19937& random) {
  std::generate_n(tensor.data(), tensor.bytes(), [&] { return static_cast<std::byte>(random()); });
  const DType dtype = tensor.dtype();
  for (int64_t i = 0, size = tensor.size(); i < size; i += 1 + static_cast<int64_t>(random() % 3)) {
    is_float(dtype) ? tensor.set_real(i, std::array<double, 4>{NAN, HUGE_VAL, -HUGE_VAL, 0}[random() % 4])
                    : tensor.set_integer(i, std::array<int64_t, 4>{min_integer(dtype), max_integer(dtype), -1,
                                                                   0}[random() % 4]);
  }
}

// With this sentinel, sums and products are still exact in any order.
void add_special_floats(Tensor& tensor, std::mt19937& random) {
  for (int count = 0; count < 3 && is_float(tensor.dtype()) && tensor.size() > 0; ++count) {
    const auto place = static_cast<int64_t>(random() % tensor.size());
    tensor.set_real(place, std::array<double, 4>{NAN, HUGE_VAL, -HUGE_VAL, -999}[random() % 4]);
  }
}

void require_same_bits_in_tasks(const Compiled& compiled, const std::vector<Tensor>& inputs, size_t workers) {
  const Evaluated alone = call_guarded(compiled, inputs, true);
  const Evaluated shared = call_guarded(compiled, inputs, true, workers);
  const auto same_bits = [](const Tensor& a, const Tensor& b) {
    return std::ranges::equal(std::span(a.data(), a.bytes()), std::span(b.data(), b.bytes()));
  };
  require(shared.failure == alone.failure &&
              std::ranges::equal(joined(shared.outputs, shared.variables),
                                 joined(alone.outputs, alone.variables), same_bits),
          "{} workers give other bits than one", workers);
}

void compare_with_evaluator(const Graph& graph, unsigned seed, const CompileOptions& options) {
  const Compiled compiled = compile(remove_dead_code(graph), options);
  require(
      seed % 16 != 1 || compile(remove_dead_code(graph), options).object.bytes() == compiled.object.bytes(),
      "a second compile gives other bytes");
  std::optional<Emulated> emulated;
  if (!options.for_cuda && !architecture_for(seed).empty())
    emulated.emplace(compiled, architecture_for(seed));

  std::mt19937 random(seed);
  for (const int64_t batch :
       {0, 1, 2 + static_cast<int>(random() % 20), 60 + static_cast<int>(random() % 12)}) {
    const AxisSizes sizes{{"batch", batch}, {"n", random() % 4 == 0 ? random() % 2 : random() % 40}};
    std::vector<Tensor> inputs = random_inputs(graph, sizes, random);
    for (const bool special : {false, true}) {
      for (size_t i = 0; special && i < inputs.size(); ++i) add_special_floats(inputs[i], random);
      const Evaluated wanted = evaluate(graph, inputs, initial_variables(graph, 0));
      const auto require_right = [&](const Evaluated& found) {
        const std::string fault = disagreement(found, wanted);
        if (fault.empty()) return;
        fail("with batch {} and n {}, from the stage '{}' on, {}", batch, sizes.at("n"),
             first_wrong_stage(compiled, inputs,
                               [&](const Evaluated& own) { return disagreement(own, wanted).empty(); }),
             fault);
      };
      require_right(compiled.cuda ? call_on_gpu(compiled, inputs)
                    : emulated    ? emulated->call(inputs, wanted.outputs)
                                  : call_guarded(compiled, inputs, true));
      if (!emulated && !compiled.cuda) {
        require_right(call_guarded(compiled, inputs, false));
        require_same_bits_in_tasks(compiled, inputs, 2 + random() % 9);
      }
    }
    if (emulated) continue;
    for (Tensor& input : inputs) fill_wildly(input, random);
    compiled.cuda ? call_on_gpu(compiled, inputs) : call_guarded(compiled, inputs, batch % 2 == 0);
  }
}

std::string compare_in_child(const Graph& graph, unsigned seed, const CompileOptions& options) {
  const File message = anonymous_file();
  const pid_t child = fork();
  if (child == 0) {
    constexpr unsigned kSecondsForAHang = 120;
    alarm(kSecondsForAHang);
    try {
      compare_with_evaluator(graph, seed, options);
    } catch (const std::exception& error) {
      message.write(error.what());
    }
    _exit(0);
  }
  int status = 0;
  expect(child > 0 && waitpid(child, &status, 0) == child, "a child process can be made");
  return status == 0 ? message.contents() : fmt::format("a crash, with wait status {}", status);
}

}  // namespace

std::string disagreement(const Evaluated& found, const Evaluated& wanted) {
  if (found.failure.empty() != wanted.failure.empty())
    return fmt::format("the failure is '{}', not '{}'", found.failure, wanted.failure);
  if (found.outputs.size() != wanted.outputs.size())
    return fmt::format("there are {} outputs, not {}", found.outputs.size(), wanted.outputs.size());
  const std::vector<Tensor> results = joined(found.outputs, found.variables);
  const std::vector<Tensor> references = joined(wanted.outputs, wanted.variables);
  for (size_t i = 0; i < results.size(); ++i) {
    const Difference error = difference(results[i], references.at(i));
    if (!error.within(1e-6)) return fmt::format("result {}: {}", i, error.text());
  }
  return "";
}

std::string mismatch(const Graph& graph, unsigned seed, size_t max_rewrites) {
  CompileOptions options = options_for(seed);
  options.max_rewrites = max_rewrites;
  return compare_in_child(graph, seed, options);
}

std::string mismatch_on_gpu(const Graph& graph, unsigned seed) {
  return compare_in_child(graph, seed, gpu_options(seed, seed % 7 == 0));
}

std::string explained_mismatch(const Graph& graph, unsigned seed) {
  const Graph small =
      shrink(graph, [&](const Graph& candidate) { return !mismatch(candidate, seed).empty(); });
  std::string text = fmt::format("{} on {}\n", mismatch(small, seed), options_for(seed).target.cpus[0]->name);
  constexpr size_t kMostRewrites = 1000;
  const size_t wrong =
      first_wrong_rewrite(kMostRewrites, [&](size_t count) { return mismatch(small, seed, count).empty(); });
  text += wrong == 0 ? "It needs no rewrite.\n" : fmt::format("It comes with rewrite {}.\n", wrong);
  return text +
         fmt::format("TEST(ShrunkGraphs, Seed{0}) {{\n{1}  EXPECT_EQ(mismatch(graph, {0}), \"\");\n}}\n",
                     seed, as_source(small));
}

}  // namespace ingot
