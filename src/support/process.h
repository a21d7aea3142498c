#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ingot {

using Words = std::vector<std::string>;

struct ProcessOptions {
  int output = -1, errors = -1;     // Descriptors; by default ours.
  pid_t group = 0;                  // To join. Its leader must see to it that the members end.
  std::filesystem::path directory;  // To run in; by default ours.
};

// A child that is killed when this object goes, and when the thread that started it dies.
class Process {
 public:
  // The program is looked for on PATH.
  explicit Process(const Words& command, const ProcessOptions& options = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // The exit status as a shell gives it: 128 plus the number of a fatal signal.
  int wait();
  // False if the child has ended and there is nothing to read.
  bool wait_for_data(int descriptor);

 private:
  void reap(int flags);
  bool has_ended();

  pid_t pid_ = -1;
  int end_descriptor_ = -1;
  int status_ = 0;
};

// What a command prints. If it fails, throws an Error with its messages.
std::string output_of(const Words& command, const std::filesystem::path& directory = {});

// Replaces this program.
[[noreturn]] void become(const Words& command);

// As a shell would.
std::optional<std::filesystem::path> find_program(const std::string& name);

}  // namespace ingot
