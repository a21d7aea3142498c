#include "mlgo/commands.h"
#include "mlgo/policy.h"
#include "support/error.h"
#include "training/commands.h"
#include "training/comparison.h"
#include "training/jobs.h"
#include "training/program.h"

namespace ingot::training {
namespace {

// A program's objects, as one compiler made them.
struct Variant {
  Words compiler;
  std::vector<std::string> contents;
  std::vector<std::optional<ObjectFile>> files;
};

struct Evaluation {
  std::vector<Comparison> modules;  // Of those that compiled.
  Comparison total;
};

Evaluation compare(const Program& program, const std::vector<size_t>& compiled,
                   const std::array<Variant, 2>& variants) {
  std::array<Linked, 2> estimates;
  LinkRules rules;
  for (size_t side = 0; side < 2; ++side) {
    const Variant& variant = variants[side];
    Objects objects;
    for (const size_t i : compiled) objects.push_back(&*variant.files[i]);
    std::optional<Binary> binary;
    if (program.can_link())
      binary = program.link(compiled.size(), [&](size_t i) { return variant.contents[compiled[i]]; });
    if (binary && side == 0) rules = program.rules_of(*binary, objects);
    estimates[side] = link(objects, rules);
    if (binary) estimates[side].bytes = binary->bytes;
  }
  Evaluation evaluation{.total = {estimates[0].bytes, estimates[1].bytes}};
  for (size_t i = 0; i < compiled.size(); ++i)
    evaluation.modules.push_back({estimates[0].by_object[i], estimates[1].by_object[i]});
  return evaluation;
}

void print_table(const std::vector<Module>& modules, const Evaluation& evaluation, bool is_linked) {
  fmt::print("{}  Module\n", kSizeColumns);
  auto row = evaluation.modules.begin();
  for (const Module& module : modules) {
    if (!module.failure.empty()) continue;
    print_sizes(row->before.total(), row->after.total(), module.name);
    ++row;
  }
  fmt::print("\n");
  evaluation.total.print(title_of_sizes(is_linked));
}

void print_json(const std::vector<Module>& modules, const Evaluation& evaluation, bool is_linked) {
  const auto named = [](const std::string& name, const nlohmann::ordered_json& fields) {
    nlohmann::ordered_json json{{"name", name}};
    json.update(fields);
    return json;
  };
  nlohmann::ordered_json report;
  auto row = evaluation.modules.begin();
  for (const Module& module : modules) {
    report["modules"].push_back(named(module.name, module.failure.empty()
                                                       ? row++->to_json()
                                                       : nlohmann::ordered_json{{"error", module.failure}}));
  }
  report["total"] = named("total", evaluation.total.to_json());
  report["is_linked"] = is_linked;
  fmt::print("{}\n", report.dump(1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace

int evaluate(const ProgramOptions& options, const std::filesystem::path& policy, bool as_json) {
  const Program program(options);
  const mlgo::Policy checked({policy});  // So that its faults are reported once, and not for each module.
  std::vector<Module> modules = program.extract_modules();

  const std::string clang = program.clang().path();
  std::array<Variant, 2> variants{
      {{{clang}}, {{mlgo::launcher_path(), "--policy", std::filesystem::absolute(policy), clang}}}};
  for (Variant& variant : variants)
    variant.contents.resize(modules.size()), variant.files.resize(modules.size());
  run_jobs(modules.size(), program.jobs(), "modules", [&](size_t i) {
    if (!modules[i].failure.empty()) return;
    try {
      for (Variant& variant : variants) {
        std::string object =
            program.compile(modules[i], variant.compiler, {}, program.scratch() / fmt::format("{}.o", i));
        variant.files[i].emplace(object, i + 1);
        if (program.can_link()) variant.contents[i] = std::move(object);
      }
    } catch (const Error& error) {
      modules[i].failure = error.what();
    }
  });

  std::vector<size_t> compiled;
  for (size_t i = 0; i < modules.size(); ++i) {
    if (modules[i].failure.empty()) {
      compiled.push_back(i);
    } else {
      fmt::print(stderr, "ingot: error: {}: {}\n", modules[i].name, modules[i].failure);
    }
  }
  require(!compiled.empty(), "no module compiles");
  (as_json ? print_json : print_table)(modules, compare(program, compiled, variants), program.can_link());
  return compiled.size() == modules.size() ? 0 : 1;
}

}  // namespace ingot::training
