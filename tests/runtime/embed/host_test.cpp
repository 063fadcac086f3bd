// What the library leaves alone in the process that it is part of.
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/task_scheduler_observer.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <jacana/jacana.hpp>
#include <thread>

#include "tests/support/catch.hpp"

namespace {

using namespace jacana;

/// Kernels, a product and a factorisation, each large enough for threads. Gives 1.
double busy_work(std::int64_t size = 200) {
  const Tensor x = reshape(sin(arange(static_cast<double>(size * size))), {size, size});
  const Tensor a = matmul(x, transpose(x)) + eye(size);
  return round(mean(linalg::solve(a, sum(a, {.axis = 1})))).item();
}

/// Whether `work` holds in a child of fork, and ends in time.
bool holds_in_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(work() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

std::ptrdiff_t thread_total() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST_CASE("no page is both writable and executable", "[host]") {
  std::atomic<bool> done = false;
  std::thread compiler([&] {
    Tensor x = ones({40});
    for (int length = 0; length < 200; ++length) {
      Tensor y = x;
      for (int i = 0; i < length; ++i) y = y * x;
      eval(y);
    }
    busy_work();
    done = true;
  });
  int both = 0;
  int generated = 0;
  for (bool last = false; !last;) {
    last = done;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      const std::string rights = line.substr(line.find(' ') + 1, 3);
      both += rights.ends_with("wx") ? 1 : 0;
      generated += rights == "r-x" && line.find_first_of("/[") == std::string::npos ? 1 : 0;
    }
  }
  compiler.join();
  CHECK(both == 0);
  CHECK((generated > 0 || config::isa() == "portable"));
}

TEST_CASE("the host's floating-point mode neither changes nor changes a result", "[host]") {
  constexpr unsigned flush_subnormals = 0x8040;
  constexpr unsigned control_bits = 0xffc0;
  const std::vector<double> x(300'000, 0x1p-1022);
  std::vector<double> y(x.size());
  const auto halved = [](const Tensor& u) { return (u / 2) + (((u * 0x1p1022) + 0x1p-60) - 1); };
  const Tensor input = asarray(x);

  std::fenv_t original;
  std::fegetenv(&original);
  std::fesetround(FE_UPWARD);
  _mm_setcsr(_mm_getcsr() | flush_subnormals);
  const unsigned chosen = _mm_getcsr() & control_bits;
  const std::vector<double> evaluated = halved(input).to_vector<double>();
  CompiledFunction(halved, {input}).run({x}, {y});
  CHECK_THROWS(eval(take(input, asarray({-400'000}) * 1)));
  busy_work();
  const unsigned after = _mm_getcsr() & control_bits;
  const int rounding = std::fegetround();
  std::fesetenv(&original);

  CHECK(after == chosen);
  CHECK(rounding == FE_UPWARD);
  CHECK((y == std::vector(x.size(), 0x1p-1023) && evaluated == y));
}

TEST_CASE("no signal handler is installed", "[host]") {
  const auto handlers = [] {
    std::vector<void (*)(int)> all;
    for (int number = 1; number < 32; ++number) {
      struct sigaction action = {};
      sigaction(number, nullptr, &action);
      all.push_back(action.sa_handler);
    }
    return all;
  };
  const auto before = handlers();
  busy_work(201);
  CHECK((handlers() == before));
}

class Arrivals : public tbb::task_scheduler_observer {
 public:
  explicit Arrivals(tbb::task_arena& arena) : task_scheduler_observer(arena) { observe(); }
  ~Arrivals() override { observe(false); }
  void on_scheduler_entry(bool is_worker) override { workers += is_worker ? 1 : 0; }

  std::atomic<int> workers = 0;
};

TEST_CASE("work is shared out in the arena that it is called in", "[host]") {
  if (config::threads() < 2 || tbb::info::default_concurrency() < 2) return;
  tbb::task_arena arena(2);
  const Arrivals arrivals(arena);
  // On a busy machine a worker may linger where it last had work.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (arrivals.workers == 0 && std::chrono::steady_clock::now() < deadline)
    arena.execute([] { busy_work(); });
  CHECK(arrivals.workers > 0);

  std::atomic<int> right = 0;
  tbb::parallel_for(0, 8, [&](int /*task*/) { right += busy_work() == 1 ? 1 : 0; });
  CHECK(right == 8);
}

TEST_CASE("work is finished in a task of the host's that has been cancelled", "[host]") {
  const Tensor x = asarray(std::vector(1'000'000, 0.0));
  double total = 0;
  tbb::task_group group;
  group.run_and_wait([&] {
    group.cancel();
    const Tensor raised = exp(x) + 2;
    eval(raised);
    total = sum(raised).item();
  });
  CHECK(total == 3e6);
}

TEST_CASE("a handler that runs at exit computes", "[host]") {
  CHECK(holds_in_child([]() -> bool {
    static const auto work = [] {
      return busy_work() == 1 && grad([](const Tensor& x) { return x * x; })(asarray(3.0))[0].item() == 6;
    };
    work();
    std::atexit([] { _exit(work() ? 0 : 1); });
    std::exit(1);  // NOLINT(concurrency-mt-unsafe): the child has one thread.
  }));
}

// Hidden, because it needs a process that has started no thread yet.
TEST_CASE("a limit of one thread, ours or the host's, starts none", "[.alone]") {
  const int usual = config::threads();
  config::set_threads(1);
  CHECK(busy_work() == 1);
  CHECK(thread_total() == 1);
  config::set_threads(usual);
  tbb::task_arena(1).execute([] { CHECK(busy_work() == 1); });
  CHECK(thread_total() == 1);
}

TEST_CASE("a child of fork computes, whatever other threads were doing", "[host]") {
  const Variable shared(ones({2}));
  const auto work = [&] {
    Tensor x = shared;
    for (int i = 0; i < 300; ++i) x = -x;
    shared.assign(x);
    return sum(x).item() == 2;
  };
  REQUIRE((work() && busy_work() == 1));
  std::vector<std::jthread> others;
  for (int i = 0; i < 2; ++i) {
    others.emplace_back([&](const std::stop_token& token) {
      while (!token.stop_requested()) work();
    });
  }
  for (int turn = 0; turn < 50; ++turn) REQUIRE(holds_in_child(work));
  CHECK(holds_in_child([] { return busy_work() == 1; }));
}

}  // namespace
