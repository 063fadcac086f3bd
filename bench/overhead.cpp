// What an operation costs apart from its arithmetic. Items are operations.
#include "bench/support.hpp"

namespace jacana::bench {
namespace {

Tensor chain(Tensor x, const Tensor& weight, std::int64_t operations) {
  for (std::int64_t i = 0; i < operations; i += 2) x = (x * weight) + weight;
  return x;
}

void defer(benchmark::State& state) {
  const Tensor x = sample({8});
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(chain(x, x, 500));
  state.SetItemsProcessed(500 * state.iterations());
}
BENCHMARK(defer);

void defer_and_run(benchmark::State& state) {
  const Tensor x = sample({8});
  for ([[maybe_unused]] auto iteration : state) eval(chain(x, x, state.range()));
  state.SetItemsProcessed(state.range() * state.iterations());
}
BENCHMARK(defer_and_run)->Arg(2)->Arg(500);

void trace(benchmark::State& state) {
  const Tensor x = sample({8});
  const Function f = [](const Tensor& u) { return chain(u, u, 500); };
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(TracedFunction(f, {x}));
  state.SetItemsProcessed(500 * state.iterations());
}
BENCHMARK(trace);

/// From the trace to the result of the first call.
void compile(benchmark::State& state) {
  const Tensor x = sample({1000});
  double constant = 0;
  for ([[maybe_unused]] auto iteration : state) {
    // A new constant in every step keeps each kernel out of the cache.
    const auto f = [&](Tensor u) {
      for (std::int64_t i = 0; i < state.range(); i += 2) u = (u * x) + ++constant;
      return u;
    };
    benchmark::DoNotOptimize(jit(f)(x));
  }
  state.SetItemsProcessed(state.range() * state.iterations());
}
BENCHMARK(compile)->RangeMultiplier(10)->Range(10, 100'000)->Unit(benchmark::kMicrosecond);

void launch(benchmark::State& state) { time_calls(state, negative, {sample({8})}); }
BENCHMARK(launch);

}  // namespace
}  // namespace jacana::bench
