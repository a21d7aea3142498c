#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace ingot::runtime {

// A child that is killed when this object goes, and when the thread that started it dies.
class Process {
 public:
  // The program is looked for on PATH. It writes to the given descriptors, or else to ours.
  explicit Process(const std::vector<std::string>& command, int output = -1, int errors = -1);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // Becomes readable when the child ends.
  int end_descriptor() const { return alive_; }
  // The exit status as a shell gives it: 128 plus the number of a fatal signal.
  int wait();

 private:
  pid_t pid_ = -1;
  int alive_ = -1;
  int status_ = 0;
};

}  // namespace ingot::runtime
