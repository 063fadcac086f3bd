#include "tests/faults/child.hpp"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <system_error>

namespace jacana::testing {
namespace {

std::string outcome_of(const std::function<std::string()>& work) {
  try {
    return work();
  } catch (const std::exception& error) {
    return fmt::format("the child threw: {}", error.what());
  }
}

[[noreturn]] void be_child(const std::function<std::string()>& work, int pipe) {
  // Catch2's handlers would report the crash as this process's.
  for (const int number : {SIGSEGV, SIGABRT, SIGILL, SIGFPE}) std::signal(number, SIG_DFL);
  alarm(600);
  const std::string text = outcome_of(work);
  _exit(write(pipe, text.data(), text.size()) == std::ssize(text) ? 0 : 1);
}

}  // namespace

std::string in_child(const std::function<std::string()>& work) {
  std::fflush(nullptr);
  std::array<int, 2> ends{};
  const pid_t child = pipe(ends.data()) == 0 ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "in_child");
  if (child == 0) be_child(work, ends[1]);
  close(ends[1]);
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t got = 0; (got = read(ends[0], buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), got);
  close(ends[0]);
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0 ? text : fmt::format("the child ended with wait status {}", status);
}

}  // namespace jacana::testing
