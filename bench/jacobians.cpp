// Both Jacobian paths, on a tall problem and on a square one.
#include "bench/support.hpp"

namespace jacana::bench {
namespace {

void curve_jacobian(benchmark::State& state, Vectorize vectorize) {
  const auto model = [](const Tensor& b, const Tensor& t) {
    return (b[0] * exp(-b[1] * t)) + (b[2] * sin(b[3] * t));
  };
  time_calls(state, jacobian(model, {.vectorize = vectorize}), {sample({4}), sample({10'000})});
}
BENCHMARK_CAPTURE(curve_jacobian, batched, Vectorize::on)->UseRealTime();
BENCHMARK_CAPTURE(curve_jacobian, loop, Vectorize::off)->UseRealTime();

void network_jacobian(benchmark::State& state, Vectorize vectorize) {
  const auto network = [](const Tensor& x, const Tensor& w) { return tanh(matmul(tanh(matmul(x, w)), w)); };
  time_calls(state, jacobian(network, {.mode = Mode::reverse, .vectorize = vectorize}),
             {sample({256}, float32), sample({256, 256}, float32)});
}
BENCHMARK_CAPTURE(network_jacobian, batched, Vectorize::on)->UseRealTime();
BENCHMARK_CAPTURE(network_jacobian, loop, Vectorize::off)->UseRealTime();

}  // namespace
}  // namespace jacana::bench
