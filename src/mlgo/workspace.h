#pragma once

#include "mlgo/channel.h"
#include "support/process.h"

namespace ingot::mlgo {

// A temporary folder, and a process group for the compilers that use it. Both go when this program ends, even
// by SIGKILL: a clang that has lost its advisor would spin for ever.
class Workspace {
 public:
  explicit Workspace(const std::filesystem::path& parent = std::filesystem::temp_directory_path());
  ~Workspace();
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;

  const std::filesystem::path& folder() const { return folder_; }
  // What to give clang as the base of its interactive channel.
  std::string channel() const { return folder_ / "channel"; }

  // These return the exit status. What a quiet command prints is shown only if it fails.
  int run(const Words& command, bool quiet = false) const;
  int advise(const Words& command, Advisor& advisor, bool quiet = false) const;

 private:
  int run_with(const Words& command, bool quiet, const std::function<void(Process&)>& serve) const;

  std::filesystem::path folder_;
  pid_t janitor_;
  int lifeline_;  // The janitor acts when this closes.
};

}  // namespace ingot::mlgo
