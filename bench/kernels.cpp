// Generated code. Items are elements, or floating-point operations for the matrix product.
#include "bench/support.hpp"

namespace jacana::bench {
namespace {

void fused_chain(benchmark::State& state, DType dtype) {
  const auto f = [](const Tensor& x) { return (tanh(x + 0.5) * exp(-x * x)) + (sin(x) * log(1 + (x * x))); };
  time_calls(state, f, {sample({state.range()}, dtype)});
  state.SetItemsProcessed(state.range() * state.iterations());
}
BENCHMARK_CAPTURE(fused_chain, float32, float32)->Arg(4096)->Arg(1 << 22)->UseRealTime();
BENCHMARK_CAPTURE(fused_chain, float64, float64)->Arg(4096)->UseRealTime();

void fused_reduction(benchmark::State& state) {
  const auto axis = static_cast<int>(state.range());
  time_calls(state, [&](const Tensor& x) { return sum(x * x, {.axis = axis}); },
             {sample({512, 512}, float32)});
  state.SetItemsProcessed(state.iterations() * 512 * 512);
}
BENCHMARK(fused_reduction)->ArgName("axis")->Arg(0)->Arg(1)->UseRealTime();

void matrix_product(benchmark::State& state, DType dtype) {
  const std::int64_t n = state.range();
  time_calls(state, matmul, {sample({n, n}, dtype), sample({n, n}, dtype)});
  state.SetItemsProcessed(2 * n * n * n * state.iterations());
}
BENCHMARK_CAPTURE(matrix_product, float32, float32)->Arg(4)->Arg(64)->Arg(512)->UseRealTime();
BENCHMARK_CAPTURE(matrix_product, float64, float64)->Arg(512)->UseRealTime();

}  // namespace
}  // namespace jacana::bench
