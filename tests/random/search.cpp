// Checks a property of many random programs, and prints each failure as a small test.

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "tests/random/shrink.hpp"

namespace jacana::testing {
namespace {

/// Empty if `work` gave true. A child process runs it, so that a crash or a hang is only another failure.
std::string outcome_of(const std::function<bool()>& work) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    const bool passed = work();
    std::fflush(stdout);
    std::_Exit(passed ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) return strsignal(WTERMSIG(status));
  return WEXITSTATUS(status) == 0 ? "" : "a failure";
}

/// Ends this process if one program takes a minute of CPU time.
bool holds(const Property& property, const RandomProgram& program, bool say_why = false) {
  const itimerval minute{.it_value = {.tv_sec = 60}};
  setitimer(ITIMER_PROF, &minute, nullptr);
  const std::string failure = property.failure(program);
  if (say_why) fmt::print("// {}\n", failure);
  return failure.empty();
}

void report(const Property& property, unsigned seed, const std::string& outcome) {
  fmt::print("\n// {} {}: {}\n", property.name, seed, outcome);
  outcome_of([&] {
    const auto fails = [&](const RandomProgram& program) {
      return outcome_of([&] { return holds(property, program); }) == outcome;
    };
    const RandomProgram whole = property.program(seed);
    const RandomProgram small = outcome == strsignal(SIGPROF) ? whole : shrunk(whole, fails);
    fmt::print("{}", test_case(property, small));
    std::fflush(stdout);
    return holds(property, small, true);
  });
}

int search(const Property& property, unsigned first, unsigned count) {
  // Shared with the child, which leaves it at the seed that failed.
  void* page = mmap(nullptr, sizeof(unsigned), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  unsigned& seed = *new (page) unsigned(first);
  int failures = 0;
  while (seed < first + count) {
    const std::string outcome = outcome_of([&] {
      while (seed < first + count && holds(property, property.program(seed))) ++seed;
      return seed == first + count;
    });
    if (outcome.empty()) break;
    report(property, seed++, outcome);
    ++failures;
  }
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  fmt::print("{}: {} of {} programs failed, in {} s of CPU time\n", property.name, failures, count,
             usage.ru_utime.tv_sec + usage.ru_stime.tv_sec);
  return failures == 0 ? 0 : 1;
}

}  // namespace
}  // namespace jacana::testing

int main(int count, char** arguments) {
  using namespace jacana::testing;
  try {
    if (count == 4) return search(property(arguments[1]), std::stoul(arguments[2]), std::stoul(arguments[3]));
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
  }
  fmt::print(stderr, "Usage: {} PROPERTY FIRST_SEED COUNT\nThe properties are:", arguments[0]);
  for (const Property& known : properties()) fmt::print(stderr, " {}", known.name);
  fmt::print(stderr, "\n");
  return 2;
}
