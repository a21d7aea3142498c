#include <mutex>
#include <thread>

#include "mlgo/clang.h"
#include "mlgo/commands.h"
#include "mlgo/corpus.h"
#include "mlgo/policy.h"
#include "mlgo/workspace.h"
#include "runtime/elf_file.h"
#include "support/error.h"
#include "support/progress.h"

namespace ingot::mlgo {
namespace {

struct Sizes {
  std::string name;
  uint64_t by_default = 0, with_policy = 0;
  std::string failure;

  double change() const {
    return by_default ? static_cast<double>(with_policy) / static_cast<double>(by_default) - 1 : 0;
  }
};

Sizes measure(const CorpusModule& module, const Evaluation& wanted, const std::filesystem::path& object) try {
  const auto size_after = [&](Words command) {
    command.insert(command.end(), module.arguments.begin(), module.arguments.end());
    command.insert(command.end(), {"-o", object});
    std::filesystem::remove(object);
    output_of(command);
    return runtime::text_bytes_in(File(object));
  };
  return {module.name, size_after({wanted.clang}),
          size_after({launcher_path(), "--policy", wanted.policy, wanted.clang})};
} catch (const std::runtime_error& error) {
  return {.name = module.name, .failure = error.what()};
}

std::vector<Sizes> measure_all(const std::vector<CorpusModule>& modules, const Evaluation& wanted) {
  const Workspace workspace;
  std::vector<Sizes> results(modules.size());
  Progress progress;
  std::mutex mutex;
  size_t started = 0;
  size_t done = 0;
  const auto work = [&](size_t worker) {
    for (std::unique_lock lock(mutex); started < modules.size();) {
      progress.show(done, modules.size(), "modules");
      const size_t index = started++;
      lock.unlock();
      results[index] = measure(modules[index], wanted, workspace.folder() / fmt::format("{}.o", worker));
      lock.lock();
      progress.show(++done, modules.size(), "modules");
    }
  };
  std::vector<std::jthread> workers;
  for (size_t i = 0; i < std::min<size_t>(wanted.jobs, modules.size()); ++i) workers.emplace_back(work, i);
  workers.clear();
  return results;
}

void print_table(const std::vector<Sizes>& rows) {
  fmt::print("{:>10} {:>10} {:>8}  Module\n", "Default", "Policy", "Change");
  for (const Sizes& row : rows) {
    if (row.failure.empty())
      fmt::print("{:>10} {:>10} {:>+7.2f}%  {}\n", row.by_default, row.with_policy, 100 * row.change(),
                 row.name);
  }
}

void print_json(const std::vector<Sizes>& modules, const Sizes& total) {
  const auto describe = [](const Sizes& row) -> nlohmann::ordered_json {
    if (!row.failure.empty()) return {{"name", row.name}, {"error", row.failure}};
    return {{"name", row.name},
            {"default", row.by_default},
            {"policy", row.with_policy},
            {"change", row.change()}};
  };
  nlohmann::ordered_json report;
  for (const Sizes& row : modules) report["modules"].push_back(describe(row));
  report["total"] = describe(total);
  fmt::print("{}\n", report.dump(1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace

int evaluate(const Evaluation& wanted) {
  const std::vector<CorpusModule> modules = read_corpus(wanted.corpus);
  // Their faults are reported once, and not for each module.
  const Clang clang(wanted.clang);
  const Policy policy({wanted.policy});

  std::vector<Sizes> rows = measure_all(modules, wanted);
  Sizes total{"total"};
  int status = 0;
  for (const Sizes& row : rows) {
    total.by_default += row.by_default;
    total.with_policy += row.with_policy;
    if (row.failure.empty()) continue;
    fmt::print(stderr, "ingot: error: {}: {}\n", row.name, row.failure);
    status = 1;
  }
  if (wanted.json) return print_json(rows, total), status;
  rows.push_back(total);
  print_table(rows);
  return status;
}

}  // namespace ingot::mlgo
