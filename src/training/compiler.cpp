#include "training/compiler.h"

#include <zlib.h>

#include <atomic>
#include <chrono>
#include <numeric>

#include "mlgo/commands.h"
#include "support/error.h"
#include "training/jobs.h"

namespace ingot::training {
namespace {

namespace fs = std::filesystem;

std::string_view bytes_of(const Step& step) { return {reinterpret_cast<const char*>(&step), sizeof step}; }

std::string hash_of(std::initializer_list<std::string_view> parts) {
  runtime::Hash hash;
  for (const std::string_view part : parts) hash.add(part);
  return hash.text();
}

}  // namespace

// A compile as the cache has it: this header, and then the trace and the object, deflated.
struct Compiler::Entry {
  struct Header {
    double seconds;
    uint64_t trace_bytes, object_bytes;
  } header;
  std::string contents;

  std::string_view object() const { return std::string_view(contents).substr(header.trace_bytes); }

  void save(const fs::path& file) const {
    uLongf size = compressBound(contents.size());
    std::string bytes(sizeof header + size, 0);
    std::memcpy(bytes.data(), &header, sizeof header);
    compress2(reinterpret_cast<Bytef*>(&bytes[sizeof header]), &size,
              reinterpret_cast<const Bytef*>(contents.data()), contents.size(), Z_BEST_SPEED);
    File(file, O_WRONLY | O_CREAT | O_TRUNC).write({bytes.data(), sizeof header + size});
  }

  // Nothing if it is missing, or was cut short by a crash of the machine.
  static std::optional<Entry> load(const fs::path& file) {
    constexpr uint64_t kBestRatio = 1032;  // Of deflate.
    const std::string bytes = fs::exists(file) ? File(file).contents() : "";
    Entry entry{};
    if (bytes.copy(reinterpret_cast<char*>(&entry.header), sizeof header) < sizeof header) return {};
    if (std::max(entry.header.trace_bytes, entry.header.object_bytes) > kBestRatio * bytes.size()) return {};
    entry.contents.resize(entry.header.trace_bytes + entry.header.object_bytes);
    uLongf size = entry.contents.size();
    const int status =
        uncompress(reinterpret_cast<Bytef*>(entry.contents.data()), &size,
                   reinterpret_cast<const Bytef*>(&bytes[sizeof header]), bytes.size() - sizeof header);
    if (status != Z_OK || size != entry.contents.size()) return {};
    return entry;
  }
};

Objects objects_of(const Build& build) {
  Objects objects;
  for (const auto& compiled : build) objects.push_back(&compiled->object);
  return objects;
}

size_t Compiler::StepBytes::operator()(const Step& step) const {
  return std::hash<std::string_view>()(bytes_of(step));
}
bool Compiler::StepBytes::operator()(const Step& one, const Step& other) const {
  return bytes_of(one) == bytes_of(other);
}

Compiler::Compiler(const Program& program, const std::vector<Module>& modules, const Advice& first)
    : program_(program) {
  // A copy lies with the other files, which other machines may have to read.
  const fs::path probe = mlgo::build_probe(program.clang());
  fs::copy(probe, probe_ = program.scratch() / probe.filename());
  const AdviceFile first_file = write(first, GrowthLimit::Lifted, 0);

  std::vector<std::unique_ptr<Unit>> units(modules.size());
  Build plain(modules.size());
  run_jobs(modules.size(), program.jobs(), "modules", [&](size_t i) {
    Unit& unit = *(units[i] = std::make_unique<Unit>());
    unit.module = modules[i];
    unit.number = i + 1;
    if (!unit.module.failure.empty()) return;
    try {
      runtime::Hash key = program.clang().identity();
      for (const std::string& word : unit.module.arguments) key.add(word);
      for (const fs::path& input : unit.module.inputs) key.add_file("", input);
      unit.key = key.text();
      plain[i] = run(unit, {}, Steps::Drop);
      unit.first_compile = run(unit, first_file, Steps::Drop)->key;
      unit.bitcode_bytes = fs::file_size(unit.module.inputs[0]);
    } catch (const Error& error) {
      unit.module.failure = error.what();
    }
  });
  for (size_t i = 0; i < units.size(); ++i) {
    if (const Module& module = units[i]->module; !module.failure.empty()) {
      fmt::print(stderr, "ingot: warning: {} is left out: {}\n", module.name, module.failure);
    } else {
      units_.push_back(std::move(units[i]));
      by_heuristic_.push_back(plain[i]);
    }
  }
  require(!units_.empty(), "no module compiles");
  compiles_ = 2 * units_.size();
}

Compiler::AdviceFile Compiler::write(const Advice& advice, GrowthLimit limit, size_t slot) const {
  const std::string bytes = advice.to_bytes();
  AdviceFile file{program_.scratch() / fmt::format("{}.advice", slot),
                  hash_of({probe_.filename().native(), bytes, limit == GrowthLimit::Lifted ? "lifted" : ""}),
                  limit};
  File(file.path, O_WRONLY | O_CREAT | O_TRUNC).write(bytes);
  return file;
}

std::shared_ptr<const Compiled> Compiler::load(Unit& unit, const std::string& key, Steps steps) {
  const auto entry = Entry::load(program_.cache() / key);
  return entry ? unpack(unit, key, *entry, steps) : nullptr;
}

std::shared_ptr<const Compiled> Compiler::unpack(Unit& unit, const std::string& key, const Entry& entry,
                                                 Steps steps) {
  auto compiled =
      std::make_shared<Compiled>(Compiled{key, {}, ObjectFile(std::string(entry.object()), unit.number)});
  const std::scoped_lock lock(unit.mutex);
  unit.seconds = entry.header.seconds;
  if (steps == Steps::Drop) return compiled;
  int64_t instructions = 0;
  int64_t growth = 0;
  entry.contents.copy(reinterpret_cast<char*>(&instructions), sizeof instructions);
  for (size_t at = sizeof instructions; at + sizeof(Step) <= entry.header.trace_bytes; at += sizeof(Step)) {
    Step step{};
    std::memcpy(&step, &entry.contents[at], sizeof step);
    compiled->steps.push_back(&*unit.steps.insert(step).first);
    growth += step.growth;
    compiled->growth =
        std::max(compiled->growth, static_cast<double>(growth) / static_cast<double>(instructions));
  }
  return compiled;
}

std::shared_ptr<const Compiled> Compiler::run(Unit& unit, const AdviceFile& advice, Steps steps) {
  const std::string key =
      hash_of({unit.key, advice.key, advice.key.empty() ? "" : std::to_string(unit.number)});
  if (auto stored = load(unit, key, steps)) return stored;

  const std::string stem =
      program_.scratch() / fmt::format("{}-{}", unit.number, advice.path.stem().native());
  Words flags;
  if (!advice.path.empty()) {
    flags = {"-load",
             probe_,
             "-fpass-plugin=" + probe_.native(),
             "-mllvm",
             "-ingot-advice=" + advice.path.native(),
             "-mllvm",
             "-ingot-trace=" + stem + ".trace",
             "-mllvm",
             fmt::format("-ingot-module={}", unit.number)};
    // Some limit must stay, since a bad trial may grow without end.
    if (advice.limit == GrowthLimit::Lifted)
      flags.insert(flags.end(), {"-mllvm", "-ml-advisor-size-increase-threshold=8"});
  }
  const auto start = std::chrono::steady_clock::now();
  const std::string object = program_.compile(unit.module, {program_.clang().path()}, flags, stem + ".o");
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  const std::string trace = fs::exists(stem + ".trace") ? File(stem + ".trace").contents() : "";
  fs::remove(stem + ".trace");
  const Entry entry{{time.count(), trace.size(), object.size()}, trace + object};
  entry.save(stem);
  fs::rename(stem, program_.cache() / key);
  return unpack(unit, key, entry, steps);
}

std::shared_ptr<const Compiled> Compiler::try_to_run(Unit& unit, const AdviceFile& advice, Steps steps) try {
  return run(unit, advice, steps);
} catch (const Error& error) {
  fmt::print(stderr, "ingot: warning: a trial is dropped, since {} failed in it: {}\n", unit.module.name,
             error.what());
  return nullptr;
}

void Compiler::remember(Unit& unit, const std::shared_ptr<const Compiled>& compiled, GrowthLimit limit) {
  unit.history.push_back(
      {compiled->key, compiled->steps, compiled, compiled->growth < 1 ? std::nullopt : std::optional(limit)});
}

std::shared_ptr<const Compiled> Compiler::recall(Unit& unit, const Advice& advice, GrowthLimit limit) {
  std::unordered_map<const Step*, bool> verdicts;
  const auto agrees = [&](const Step* step) {
    const auto [verdict, is_new] = verdicts.try_emplace(step);
    if (is_new) verdict->second = advice.inlines(*step) == (step->inlines != 0);
    return verdict->second;
  };
  for (const Earlier& earlier : unit.history) {
    if (earlier.only_under.value_or(limit) != limit || !std::ranges::all_of(earlier.steps, agrees)) continue;
    const auto result = earlier.result.lock();
    return result ? result : load(unit, earlier.key);
  }
  return nullptr;
}

std::vector<Build> Compiler::compile(const Part& part, std::span<const Advice> advice, GrowthLimit limit) {
  for (const size_t module : part) {
    Unit& unit = *units_[module];
    if (!unit.history.empty()) continue;
    if (const auto first = load(unit, unit.first_compile)) remember(unit, first, GrowthLimit::Lifted);
  }
  std::vector<AdviceFile> files;
  for (const Advice& each : advice) files.push_back(write(each, limit, files.size()));
  // The largest go first, so that no job is left to end alone.
  std::vector<size_t> order(part.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](size_t i) { return bitcode_bytes(part[i]); });

  std::vector<Build> builds(advice.size(), Build(part.size()));
  std::vector<std::vector<char>> is_new(advice.size(), std::vector<char>(part.size()));
  run_jobs(advice.size() * part.size(), program_.jobs(), "compiles", [&](size_t job) {
    const size_t variant = job % advice.size();
    const size_t i = order[job / advice.size()];
    Unit& unit = *units_[part[i]];
    builds[variant][i] = recall(unit, advice[variant], limit);
    if (builds[variant][i]) return;
    is_new[variant][i] = true;
    builds[variant][i] = try_to_run(unit, files[variant], Steps::Keep);
  });
  for (size_t variant = 0; variant < advice.size(); ++variant) {
    Build& build = builds[variant];
    for (size_t i = 0; i < part.size(); ++i) {
      compiles_ += is_new[variant][i];
      if (is_new[variant][i] && build[i]) remember(*units_[part[i]], build[i], limit);
    }
    if (std::ranges::count(build, nullptr) != 0) build.clear();
  }
  return builds;
}

Build Compiler::compile(const Part& part, const mlgo::Forest& policy) {
  return compile(part, std::array{Advice{policy}}, GrowthLimit::AsInLlvm)[0];
}

Build Compiler::compile_without_steps(const Part& part, const mlgo::Forest& policy) {
  const AdviceFile file = write({policy}, GrowthLimit::AsInLlvm, 0);
  Build build(part.size());
  std::atomic<size_t> new_compiles = 0;
  run_jobs(part.size(), program_.jobs(), "modules", [&](size_t i) {
    Unit& unit = *units_[part[i]];
    Unit holder_of_steps{.number = unit.number};
    if (const auto first = load(holder_of_steps, unit.first_compile))
      remember(holder_of_steps, first, GrowthLimit::Lifted);
    if (recall(holder_of_steps, {policy}, GrowthLimit::AsInLlvm)) {
      build[i] = load(unit, unit.first_compile, Steps::Drop);
      return;
    }
    ++new_compiles;
    build[i] = try_to_run(unit, file, Steps::Drop);
  });
  compiles_ += new_compiles;
  return std::ranges::count(build, nullptr) == 0 ? build : Build{};
}

Binary Compiler::link(const Build& build) const {
  return program_.link(build.size(), [&](size_t i) {
    const auto entry = Entry::load(program_.cache() / build[i]->key);
    require(entry.has_value(), "a compile has vanished from {}", program_.cache().string());
    return std::string(entry->object());
  });
}

double Compiler::seconds_for(const Part& part) const {
  double sum = 0;
  for (const size_t module : part) sum += units_[module]->seconds;
  return sum / static_cast<double>(std::min<size_t>(program_.jobs(), part.size()));
}

std::string Compiler::fingerprint() const {
  runtime::Hash hash;
  for (const auto& unit : units_) hash.add(unit->first_compile);
  return hash.text();
}

}  // namespace ingot::training
