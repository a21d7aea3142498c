#include "runtime/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "ir/error.h"

namespace ingot::runtime {
namespace {

struct Start {
  char* const* arguments;
  int output, errors, alive;
  pid_t parent;
  sigset_t signals;
  int failure = 0;
};

// Runs in the parent's memory, so it makes nothing but system calls, and none of the parent's handlers may run.
int become_program(void* opaque) {
  Start& start = *static_cast<Start*>(opaque);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != start.parent) return 1;
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) signal(number, SIG_DFL);
  }
  sigprocmask(SIG_SETMASK, &start.signals, nullptr);
  if (start.output >= 0) dup2(start.output, STDOUT_FILENO);
  if (start.errors >= 0) dup2(start.errors, STDERR_FILENO);
  fcntl(start.alive, F_SETFD, 0);
  execvp(start.arguments[0], start.arguments);
  start.failure = errno;
  return 1;
}

}  // namespace

// posix_spawn cannot tie a child's life to its parent's, and fork is slow in a large program.
Process::Process(const std::vector<std::string>& command, int output, int errors) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  // Only the child holds the writing end. EL8's kernel has no pidfd.
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail("cannot run {}: {}", command[0], std::strerror(errno));
  Start start{arguments.data(), output, errors, ends[1], getpid()};
  std::vector<std::max_align_t> stack((64 << 10) / sizeof(std::max_align_t) + arguments.size());
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &start.signals);
  pid_ = clone(become_program, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &start);
  if (pid_ < 0) start.failure = errno;
  pthread_sigmask(SIG_SETMASK, &start.signals, nullptr);
  close(ends[1]);
  alive_ = ends[0];
  if (start.failure == 0) return;
  wait();
  close(alive_);
  fail("cannot run {}: {}", command[0], std::strerror(start.failure));
}

Process::~Process() {
  if (pid_ > 0) kill(pid_, SIGKILL);
  wait();
  close(alive_);
}

int Process::wait() {
  // A program that ignores SIGCHLD gets no status, so callers look at the child's results too.
  if (int status = 0; pid_ > 0 && TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0)) > 0)
    status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  pid_ = -1;
  return status_;
}

}  // namespace ingot::runtime
