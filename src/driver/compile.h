#pragma once

#include <filesystem>

#include "codegen/codegen.h"
#include "codegen/targets.h"
#include "import/import.h"
#include "schedule/gpu/plan.h"

namespace ingot {

using ShowProgress = std::function<void(size_t done, size_t total, std::string_view what)>;

struct CompileOptions {
  std::string name = "net";
  Target target;
  bool reproducible = false;
  bool profile = false;
  std::vector<std::string> dump_stages;  // Whose results are printed to standard output.
  std::vector<std::string> skipped_passes;
  bool shares_weights = false;  // A linker keeps one copy of the weights that several objects have.
  bool may_be_linked_twice = false;
  bool may_separate_weights = false;  // Into a file, if they are too large for the object.
  bool avoids_amx = false;
  bool for_cuda = false;  // As well as for the CPU.
  Extents typical_gpu_batches = gpu::PlanOptions().typical_batches;
  cpu::Tuning tuning;
  int64_t least_task_work = cpu::kLeastTaskWork;
  size_t max_rewrites = SIZE_MAX;
  ShowProgress show_progress = [](size_t, size_t, std::string_view) {};
};

// The names that --skip-pass takes, in order.
std::vector<std::string> pass_names();

// The names that --dump-ir takes, in order.
std::vector<std::string> stage_names();

struct Compiled {
  std::string name;
  Graph graph;                        // After the passes.
  std::vector<std::string> rewrites;  // As in RewriteLog.
  cpu::Plan program;
  cpu::Schedule schedule;
  struct Cuda {
    Graph graph;  // After the passes that suit a GPU.
    gpu::Plan plan;
    std::string ptx;
    std::optional<std::string> row_header;
  };
  std::optional<Cuda> cuda;
  std::string manifest;
  std::vector<const loops::Step*> counted;  // The program's steps in the order of their counters.
  codegen::Object object;
};

// The graph of a model that has no obstacles, or else an Error that lists them all.
Graph graph_or_error(Imported imported);

// Throws an Error if the device cannot take a graph that the CPU can.
void check_device(const Graph& graph, const CompileOptions& options);

// The whole pipeline after import.
Compiled compile(Graph graph, const CompileOptions& options);

// Writes the object, the headers, the manifest and optionally a shared library: all of them, or none.
void write_files(const Compiled& compiled, const std::filesystem::path& folder, bool shared_library);

// A rule for Make, Ninja or CMake that makes the target depend on the sources.
void write_depfile(const std::filesystem::path& path, const std::filesystem::path& target,
                   const std::vector<std::filesystem::path>& sources);

}  // namespace ingot
