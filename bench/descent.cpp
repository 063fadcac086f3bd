// UPGrad: its solver alone, and a whole direction for a network.
#include "bench/support.hpp"

namespace jacana::bench {
namespace {

Tensor gaussian(std::int64_t seed, const Shape& shape, DType dtype) {
  Tensor values = random::normal(random::key(seed), shape, dtype);
  eval(values);
  return values;
}

void upgrad_weights(benchmark::State& state) {
  const Tensor rows = gaussian(0, {state.range(0), state.range(1)}, float64);
  time_calls(state, jd::UPGradWeighting(), {matmul(rows, transpose(rows))});
}
BENCHMARK(upgrad_weights)->Args({32, 2000})->Args({128, 2000})->Args({128, 64})->UseRealTime();

/// Without jit, for the losses of 32 samples.
void upgrad_direction(benchmark::State& state) {
  const Shape widths = {128, 256, 256, 10};
  jd::Variables parameters;
  for (std::size_t i = 1; i < widths.size(); ++i) {
    parameters.emplace_back(gaussian(std::ssize(parameters), {widths[i - 1], widths[i]}, float32) / 16);
    parameters.emplace_back(zeros({widths[i]}, {.dtype = float32}));
  }
  const Tensor inputs = gaussian(-1, {32, widths.front()}, float32);
  const Tensor targets = gaussian(-2, {32, widths.back()}, float32);
  for ([[maybe_unused]] auto iteration : state) {
    Tape tape;
    Tensor x = inputs;
    for (std::size_t i = 0; i < parameters.size(); i += 2)
      x = matmul(i == 0 ? x : tanh(x), parameters[i]) + parameters[i + 1];
    jd::backward(tape, {mean(square(x - targets), {.axis = 1})});
    jd::jac_to_grad(parameters, jd::UPGrad());
  }
}
BENCHMARK(upgrad_direction)->UseRealTime();

}  // namespace
}  // namespace jacana::bench
