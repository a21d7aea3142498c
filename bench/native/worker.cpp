// Loads one contestant's model, calls it once, and then times it whenever asked.
//
//   worker ADAPTER THREADS ARGUMENTS...
//
// Standard input starts with a line for each tensor, `input|strings|output "FILE" BYTES SIZES...`, and an
// empty line. The file of an input of strings has a Text for each, with only its size, and then the
// characters. The worker answers with its footprint, and then answers each request with the microseconds of
// one call:
//   window   in the faster of two windows of at least 2 ms
//   once     in a single call
//   rows N   the same as `window`, but from now on with N rows
//   calls C N  the mean of C calls, from now on with N rows
#include <dlfcn.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <iterator>
#include <set>
#include <span>
#include <sstream>
#include <stdexcept>

#include "adapter.h"

namespace {

constexpr double kWindowMicroseconds = 2000;
constexpr std::size_t kCacheLine = 64;

template <class Action>
double microseconds(Action action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

// The file repeats until the tensor is full, so that a huge batch needs no huge file.
void fill(const Tensor& tensor, const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const std::string contents{std::istreambuf_iterator<char>(file), {}};
  if (contents.empty() && tensor.bytes > 0) throw std::runtime_error("cannot read " + path);
  for (std::size_t at = 0; at < tensor.bytes; at += contents.size())
    contents.copy(static_cast<char*>(tensor.data) + at, tensor.bytes - at);
}

void point_at_characters(const Tensor& tensor) {
  const std::span texts(static_cast<Text*>(tensor.data), tensor.count());
  const char* next = static_cast<const char*>(tensor.data) + texts.size_bytes();
  for (Text& text : texts) {
    text.data = next;
    next += text.size;
  }
}

// Returns the files that the outputs are wanted in.
std::vector<std::string> read_tensors(Job& job) {
  std::vector<std::string> output_files;
  for (std::string line; std::getline(std::cin, line) && !line.empty();) {
    std::istringstream words(line);
    std::string side, path;
    Tensor tensor;
    words >> side >> std::quoted(path) >> tensor.bytes;
    tensor.shape.assign(std::istream_iterator<int64_t>(words), {});
    const std::size_t room = (tensor.bytes / kCacheLine + 3) * kCacheLine;
    tensor.data = std::memset(std::aligned_alloc(kCacheLine, room), 0, room);
    if (side != "output") {
      fill(tensor, path);
      if (side == "strings") point_at_characters(tensor);
      job.inputs.push_back(tensor);
    } else {
      output_files.push_back(path);
      job.outputs.push_back(tensor);
    }
  }
  return output_files;
}

int64_t resident_bytes() {
  std::ifstream rollup("/proc/self/smaps_rollup");
  std::string word;
  while (rollup >> word && word != "Rss:") continue;
  int64_t kilobytes = 0;
  rollup >> kilobytes;
  return kilobytes * 1024;
}

std::set<std::string> mapped_files() {
  std::set<std::string> files;
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    const std::size_t path = line.find('/');
    if (path != std::string::npos) files.insert(line.substr(path));
  }
  return files;
}

std::unique_ptr<Runner> open(const char* adapter, const Job& job) {
  void* library = dlopen(adapter, RTLD_LAZY);
  if (!library) throw std::runtime_error(dlerror());
  std::unique_ptr<Runner> runner;
  reinterpret_cast<decltype(&load)>(dlsym(library, "load"))(job, runner);
  return runner;
}

class Stopwatch {
 public:
  explicit Stopwatch(Runner& runner) : runner_(runner) {}

  double mean_of(int64_t calls) {
    return microseconds([&] {
             for (int64_t i = 0; i < calls; ++i) runner_.run();
           }) /
           calls;
  }

  // The first window refills the caches after the other contestants' turns, which a long call barely notices.
  double window() {
    const double first = one_window();
    return first > 5 * kWindowMicroseconds ? first : std::min(first, one_window());
  }

  void use_rows(int64_t rows) {
    runner_.use_rows(rows);
    calls_ = 1;
  }

 private:
  double one_window() {
    while (true) {
      const double time = mean_of(calls_) * calls_;
      if (time >= kWindowMicroseconds) return time / calls_;
      calls_ = static_cast<int64_t>(calls_ * 1.1 * kWindowMicroseconds / std::max(time, 1.0)) + 1;
    }
  }

  Runner& runner_;
  int64_t calls_ = 1;
};

// Answers with the load time, the growth of resident memory, and then the files mapped, one a line.
std::unique_ptr<Runner> start(const char* adapter, const Job& job, std::ostream& answer) {
  const std::set<std::string> files_before = mapped_files();
  const int64_t bytes_before = resident_bytes();
  std::unique_ptr<Runner> runner;
  const double load_time = microseconds([&] {
    runner = open(adapter, job);
    runner->run();
  });
  answer << load_time << ' ' << resident_bytes() - bytes_before << '\n';
  for (const std::string& file : mapped_files()) {
    if (!files_before.contains(file)) answer << file << '\n';
  }
  runner->copy_outputs();
  return runner;
}

void serve(const char* adapter, Job job) {
  // Runtimes print what they like, so standard output is kept from them.
  std::ofstream answer("/proc/self/fd/1");
  dup2(STDERR_FILENO, STDOUT_FILENO);

  const std::vector<std::string> output_files = read_tensors(job);
  const std::unique_ptr<Runner> runner = start(adapter, job, answer);
  for (std::size_t i = 0; i < output_files.size(); ++i) {
    std::ofstream(output_files[i], std::ios::binary)
        .write(static_cast<const char*>(job.outputs[i].data), job.outputs[i].bytes);
  }
  answer << '\n' << std::flush;

  Stopwatch stopwatch(*runner);
  for (std::string request; std::cin >> request;) {
    int64_t calls = request == "once" ? 1 : 0;
    if (request == "calls") std::cin >> calls;
    if (int64_t rows = 0; (request == "rows" || request == "calls") && std::cin >> rows)
      stopwatch.use_rows(rows);
    answer << (calls > 0 ? stopwatch.mean_of(calls) : stopwatch.window()) << '\n' << std::flush;
  }
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count < 3) throw std::runtime_error("usage: worker ADAPTER THREADS ARGUMENTS...");
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // A stopped worker would never see the end of its input.
    serve(arguments[1], {{arguments + 3, arguments + count}, {}, {}, std::stoi(arguments[2])});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "failed: " << error.what() << '\n';
    return 1;
  }
}
