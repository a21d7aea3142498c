#include "support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "support/blocked_signals.h"
#include "support/error.h"
#include "support/file.h"
#include "support/text.h"

namespace ingot {
namespace {

struct Start {
  char* const* arguments;
  ProcessOptions options;
  pid_t parent;
  sigset_t signals;
  int failure = 0;
};

// Runs in the parent's memory, so it makes nothing but system calls, and none of the parent's handlers may
// run.
int become_program(void* opaque) {
  Start& start = *static_cast<Start*>(opaque);
  const ProcessOptions& options = start.options;
  if (options.group > 0) setpgid(0, options.group);
  prctl(PR_SET_PDEATHSIG, options.group > 0 ? SIGTERM : SIGKILL);
  if (getppid() != start.parent) return 1;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) signal(number, SIG_DFL);
  }
  sigprocmask(SIG_SETMASK, &start.signals, nullptr);
  if (options.output >= 0) dup2(options.output, STDOUT_FILENO);
  if (options.errors >= 0) dup2(options.errors, STDERR_FILENO);
  if (options.directory.empty() || chdir(options.directory.c_str()) == 0)
    execvp(start.arguments[0], start.arguments);
  start.failure = errno;
  return 1;
}

std::vector<char*> argument_list(const Words& command) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  return arguments;
}

}  // namespace

// posix_spawn cannot tie a child's life to its parent's, and fork is slow in a large program.
Process::Process(const Words& command, const ProcessOptions& options) {
  const std::vector<char*> arguments = argument_list(command);
  Start start{arguments.data(), options, getpid()};
  std::vector<std::max_align_t> stack((64 << 10) / sizeof(std::max_align_t) + arguments.size());
  {
    const BlockedSignals blocked;
    start.signals = blocked.mask_before();
    pid_ = clone(become_program, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &start);
    if (pid_ < 0) start.failure = errno;
  }
  if (start.failure != 0) {
    wait();
    fail("cannot run {}: {}", command[0], std::strerror(start.failure));
  }
  constexpr long kPidfdOpen = 434;  // EL8's headers lack its name.
  end_descriptor_ = static_cast<int>(syscall(kPidfdOpen, pid_, 0));
}

Process::~Process() {
  // A compiler that is asked first removes its unfinished output.
  if (pid_ > 0) kill(pid_, SIGTERM);
  for (int waited = 0; waited < 200 && !has_ended(); ++waited) usleep(1000);
  if (pid_ > 0) kill(pid_, SIGKILL);
  wait();
  if (end_descriptor_ >= 0) close(end_descriptor_);
}

void Process::reap(int flags) {
  int status = 0;
  const pid_t ended = pid_ > 0 ? TEMP_FAILURE_RETRY(waitpid(pid_, &status, flags)) : -1;
  // A program that ignores SIGCHLD gets no status, so callers look at the child's results too.
  if (ended > 0) status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  if (ended != 0) pid_ = -1;
}

bool Process::has_ended() {
  reap(WNOHANG);
  return pid_ < 0;
}

int Process::wait() {
  reap(0);
  return status_;
}

bool Process::wait_for_data(int descriptor) {
  constexpr int kMillisecondsBetweenLooks = 2;  // Before Linux 5.3, nothing tells of the end.
  for (bool ended = pid_ < 0;; ended = has_ended()) {
    pollfd watched[] = {{descriptor, POLLIN}, {end_descriptor_, POLLIN}};
    poll(watched, 2, ended ? 0 : end_descriptor_ < 0 ? kMillisecondsBetweenLooks : -1);
    if (watched[0].revents != 0) return true;
    if (ended) return false;
  }
}

std::string output_of(const Words& command, const std::filesystem::path& directory) {
  const File output = anonymous_file();
  const File errors = anonymous_file();
  const int status = Process(command, {output.descriptor(), errors.descriptor(), 0, directory}).wait();
  if (status == 0) return output.contents();
  std::string message = errors.contents();
  constexpr std::string_view kPrefix = "ingot: error: ";
  if (message.starts_with(kPrefix)) message.erase(0, kPrefix.size());
  message.erase(message.find_last_not_of('\n') + 1);
  require(message.empty(), "{}", message);
  fail("{} ended with status {}", command[0], status);
}

void become(const Words& command) {
  execvp(command[0].c_str(), argument_list(command).data());
  fail("cannot run {}: {}", command[0], std::strerror(errno));
}

std::optional<std::filesystem::path> find_program(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  for (const std::filesystem::path folder : is_path ? Words{""} : split(environment("PATH"), ':')) {
    std::error_code error;
    if (std::filesystem::is_regular_file(folder / name, error) && access((folder / name).c_str(), X_OK) == 0)
      return std::filesystem::absolute(folder / name);
  }
  return std::nullopt;
}

}  // namespace ingot
