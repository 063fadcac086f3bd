// Eight threads use the library at once. The `threads` preset runs this under the thread sanitizer.
#include <barrier>
#include <future>

#include "jacana/jacana.hpp"
#include "jit/base/lru_cache.hpp"
#include "jit/base/parallel.hpp"
#include "tests/support/catch.hpp"

namespace jacana {
namespace {

constexpr int thread_count = 8;

/// Calls `holds(thread, round)`, with all threads starting each round together. Returns how often it did not.
int failures_of(int rounds, const std::function<bool(int, int)>& holds) {
  std::barrier start(thread_count);
  const auto work = [&](int thread) {
    const auto leave = [](std::barrier<>* barrier) { barrier->arrive_and_drop(); };
    const std::unique_ptr<std::barrier<>, decltype(leave)> member(&start);
    int failures = 0;
    for (int round = 0; round < rounds; ++round) {
      start.arrive_and_wait();
      failures += holds(thread, round) ? 0 : 1;
    }
    return failures;
  };
  std::vector<std::future<int>> threads(thread_count);
  for (int i = 0; i < thread_count; ++i) threads[i] = std::async(std::launch::async, work, i);
  int failures = 0;
  for (std::future<int>& thread : threads) failures += thread.get();
  return failures;
}

bool all_equal(const Tensor& x, double value) {
  return x.to_vector<double>() == std::vector(x.size(), value);
}

/// While it lives, each cache holds only a few entries.
struct SmallCaches {
  SmallCaches() { base::most_words_in_any_cache = 2000; }
  SmallCaches(const SmallCaches&) = delete;
  SmallCaches& operator=(const SmallCaches&) = delete;
  ~SmallCaches() { base::most_words_in_any_cache = SIZE_MAX; }
};

TEST_CASE("threads trace, compile, evict and run the same functions", "[threads]") {
  constexpr int lengths = 12;
  const SmallCaches small;
  std::atomic<int> traces = 0;
  // Each length gives other code: the sum of x^2, as many times as x is long.
  const Function squares = [&](const Tensor& x) {
    Tensor total = x * x;
    for (int i = 1; i < x.size(); ++i) total = total + (x * x);
    return sum(total);
  };
  const Function slope = jit([&](const Tensor& x) {
    ++traces;
    return grad(squares)(x);
  });
  const Function curvature = jit(jacobian(slope));
  const int failures = failures_of(3 * lengths, [&](int thread, int round) {
    // Pairs of threads want the same entry, while the others push it out.
    const int n = 1 + ((round + (thread / 2)) % lengths);
    const Tensor x = full({n}, thread + 1.0);
    return all_equal(slope(x), 2.0 * n * (thread + 1)) &&
           all_equal(vmap(slope)(stack({x, x})), 2.0 * n * (thread + 1)) &&
           all_equal(sum(curvature(x), {.axis = 0}), 2.0 * n) &&
           all_equal(squares(x), n * n * (thread + 1) * (thread + 1));
  });
  CHECK(failures == 0);
  // Without eviction, a thread would trace no length twice.
  CHECK(traces > thread_count * lengths);
}

TEST_CASE("threads read the same pending values, right or wrong", "[threads]") {
  constexpr int rounds = 30;
  Tensors links = {zeros({40})};
  Tensors spoiled;
  for (int i = 0; i < rounds * thread_count; ++i) links.push_back(max(links.back()) + ones({40}));
  for (int i = 0; i < rounds; ++i) spoiled.push_back(take(links[(i * thread_count) + 1], asarray({40}) * 1));
  CHECK(failures_of(rounds, [&](int thread, int round) {
          const int position = (round * thread_count) + thread;
          try {
            eval(spoiled[round]);
          } catch (const IndexError&) {
            return all_equal(links[position] * 2, 2 * position) &&
                   all_equal(links[position + 1], position + 1);
          }
          return false;
        }) == 0);
}

TEST_CASE("threads train on their own, and read a Variable that one of them changes", "[threads]") {
  const Variable shared(ones({50}), {.trainable = false});
  const Function spread = jit([&](const Tensors& /*none*/) {
    const Tensor now = shared;
    return max(now) - min(now);
  });
  CHECK(failures_of(20, [&](int thread, int /*round*/) {
          if (thread == 0) shared.assign_add(1);
          const Variable own(full({3}, 8.0 * thread));
          const optim::SGD optimizer({own}, 0.25);
          Tape tape;
          const Tensor loss = sum(square(own));
          own.set_grad(tape.gradient(loss, own));
          optimizer.step();
          return all_equal(own, 4.0 * thread) && all_equal(spread(Tensors{}), 0);
        }) == 0);
}

TEST_CASE("threads that change one Variable lose no change", "[threads]") {
  constexpr int rounds = 25;
  const Variable total(zeros({3}));
  total.set_grad(-ones({3}));
  const optim::SGD optimizer({total}, 1.0);
  const Function add = jit([&](const Tensor& x) { return total.assign(total.value() + x).value(); });
  failures_of(rounds, [&](int thread, int /*round*/) {
    if (thread % 4 == 0) total.assign_add(1.0);
    if (thread % 4 == 1) total.scatter_sub(arange(3), -1.0);
    if (thread % 4 == 2) add(ones({3}));
    if (thread % 4 == 3) optimizer.step();
    return true;
  });
  CHECK(all_equal(total, rounds * thread_count));
}

TEST_CASE("threads share the workers, the tiles and the pool", "[threads]") {
  constexpr std::int64_t n = 160;
  const Function layer = jit([](const Tensor& a) { return nn::softmax(matmul(a, transpose(a))) * a; });
  const Function slope = jit(
      [](const Tensor& x) { return jvp([](const Tensor& u) { return exp(sqrt(u)); }, {x}, {x}).tangents; });
  CHECK(failures_of(6, [&](int thread, int round) {
          // From the second round on, 0 times infinity makes the kernel give up its speculative code while
          // others run it.
          const double x = round > 0 && thread % 2 == 0 ? 0 : 1;
          const Tensor a = full({n + round, n + round}, thread + 1.0);
          eval(a);
          return all_equal(matmul(a, a), static_cast<double>((n + round) * (thread + 1) * (thread + 1))) &&
                 all_equal(abs(sum(layer(a), {.axis = 1}) - (thread + 1)) < 1e-12, 1) &&
                 all_equal(abs(slope(full({100'000}, x))[0] - (x * std::exp(1.0) / 2)) < 1e-15, 1);
        }) == 0);
}

TEST_CASE("what a worker throws reaches the caller, and no other", "[threads]") {
  CHECK(failures_of(50, [](int thread, int round) {
          std::vector<int> visits(64);
          try {
            base::parallel_for(std::ssize(visits), 1, [&](std::int64_t begin, std::int64_t end) {
              for (std::int64_t i = begin; i < end; ++i) ++visits[i];
              if (thread % 2 == 0 && begin <= round && round < end) throw IndexError(std::to_string(thread));
            });
          } catch (const IndexError& error) {
            return error.what() == std::to_string(thread);
          }
          return thread % 2 == 1 && visits == std::vector(64, 1);
        }) == 0);
}

}  // namespace
}  // namespace jacana
