#include "mlgo/workspace.h"

#include <poll.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <fstream>

#include "support/blocked_signals.h"
#include "support/error.h"
#include "support/file.h"

namespace ingot::mlgo {
namespace {

void remove_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
}

// Starts with every signal blocked.
[[noreturn]] void be_janitor(const std::filesystem::path& folder, int lifeline) {
  setpgid(0, 0);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(stream);
  char nothing = 0;
  while (read(lifeline, &nothing, 1) > 0) continue;
  // A compiler that is asked first removes its unfinished output.
  kill(0, SIGTERM);
  remove_folder(folder);
  usleep(100'000);
  remove_folder(folder);
  kill(0, SIGKILL);
  _exit(0);
}

// Opened for both directions, a pipe never blocks in open() and never ends, even if clang opens it twice or
// not at all.
File new_pipe(const std::string& path) {
  unlink(path.c_str());
  if (mkfifo(path.c_str(), S_IRUSR | S_IWUSR) != 0)
    fail("cannot create the pipe {}: {}", path, std::strerror(errno));
  return File(path, O_RDWR);
}

bool has_a_core_to_spare() {
  cpu_set_t ours;
  double average = 0;
  int running = 0;  // With this process.
  return sched_getaffinity(0, sizeof ours, &ours) == 0 &&
         std::ifstream("/proc/loadavg") >> average >> average >> average >> running &&
         running <= CPU_COUNT(&ours);
}

// Waking up takes far longer than a decision, and the next question usually comes soon.
void stay_awake_for(const File& pipe) {
  if (!has_a_core_to_spare()) return;
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
  pollfd watched{pipe.descriptor(), POLLIN};
  while (poll(&watched, 1, 0) == 0 && std::chrono::steady_clock::now() < end) continue;
}

}  // namespace

Workspace::Workspace(const std::filesystem::path& parent) {
  std::string pattern = std::filesystem::absolute(parent) / "ingot-mlgo-XXXXXX";
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0 || !mkdtemp(pattern.data()))
    fail("cannot create {}: {}", pattern, std::strerror(errno));
  folder_ = pattern;
  {
    const BlockedSignals blocked;
    janitor_ = fork();
    if (janitor_ == 0) {
      close(ends[1]);
      be_janitor(folder_, ends[0]);
    }
  }
  close(ends[0]);
  lifeline_ = ends[1];
  if (janitor_ < 0) {
    remove_folder(folder_);
    fail("cannot start a process");
  }
  setpgid(janitor_, janitor_);
}

Workspace::~Workspace() {
  remove_folder(folder_);
  kill(-janitor_, SIGKILL);
  waitpid(janitor_, nullptr, 0);
  close(lifeline_);
}

int Workspace::run_with(const Words& command, bool quiet, const std::function<void(Process&)>& serve) const {
  const File output = anonymous_file();
  const File errors = anonymous_file();
  Process process(command, {quiet ? output.descriptor() : -1, quiet ? errors.descriptor() : -1, janitor_});
  serve(process);
  const int status = process.wait();
  if (status != 0) fmt::print(stderr, "{}", errors.contents());
  require(status <= 128, "{} was killed by signal {}", command[0], status - 128);
  return status;
}

int Workspace::run(const Words& command, bool quiet) const {
  return run_with(command, quiet, [](Process&) {});
}

int Workspace::advise(const Words& command, Advisor& advisor, bool quiet) const {
  const File to_clang = new_pipe(channel() + ".in");
  const File from_clang = new_pipe(channel() + ".out");
  return run_with(command, quiet, [&](Process& clang) {
    ChannelReader reader(advisor);
    std::vector<char> piece(64 << 10);
    while (clang.wait_for_data(from_clang.descriptor())) {
      const ssize_t count = TEMP_FAILURE_RETRY(read(from_clang.descriptor(), piece.data(), piece.size()));
      if (count < 0) fail("cannot read from clang: {}", std::strerror(errno));
      to_clang.write(reader.take({piece.data(), static_cast<size_t>(count)}));
      stay_awake_for(from_clang);
    }
  });
}

}  // namespace ingot::mlgo
