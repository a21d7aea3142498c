#pragma once

#include "driver/compile.h"
#include "support/progress.h"
#include "tools/feeding.h"

// Each command returns the exit status, or throws an Error.
namespace ingot::cli {

// The command line as typed.
struct Arguments {
  std::string model;
  std::string signature;
  std::vector<std::string> tags, feeds, fetches, dims, consts;
  std::string triple;
  std::vector<std::string> cpus;
  std::string device = "cpu";
  bool reproducible = false;
  bool avoids_amx = false;
  std::vector<std::string> dump_stages, skipped_passes;
  size_t max_rewrites = SIZE_MAX;

  bool json = false;
  std::string format;
  std::string output;
  std::string name = "net";
  bool shared = false;
  bool tunes = false;
  std::string tuning;
  std::string depfile;
  bool print_sources = false;
  std::string inputs, expected;
  int threads = 1;
  uint64_t seed = 0;
  double tolerance = 1e-4;
  int64_t batch = 1;
  bool profile = false;
};

// A command line that is wrong whatever the model.
class UsageError : public Error {
 public:
  using Error::Error;
};

ImportOptions import_options(const Arguments& arguments);
// Code that is to run here is compiled for this machine's level alone, unless --cpu says otherwise.
CompileOptions compile_options(const Arguments& arguments, bool runs_here);
// Imports the model, for the arrays of --inputs if there are any.
Fed feed(const Arguments& arguments);
// Those arrays, or else seeded inputs with `batch` rows.
std::vector<Tensor> inputs_for(const Arguments& arguments, const Fed& fed, int64_t batch);
ShowProgress shown_on(Progress& bar);
Compiled compile_with_progress(Graph graph, CompileOptions options);

int inspect(const Arguments& arguments);
int check(const Arguments& arguments);
int ops(const Arguments& arguments);
int compile(const Arguments& arguments);
int run(const Arguments& arguments);
int verify(const Arguments& arguments);
int bench(const Arguments& arguments);
int write_report(const Arguments& arguments);

// `ingot mlgo`, which has a command line of its own.
int mlgo_command(std::vector<std::string> words);

}  // namespace ingot::cli
