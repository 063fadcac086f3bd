#pragma once

#include <benchmark/benchmark.h>

#include "jacana/jacana.hpp"

namespace jacana::bench {

/// Evaluated values in [-1, 1], with no pattern that matters.
inline Tensor sample(const Shape& shape, DType dtype = float64) {
  Tensor values = astype(reshape(sin(arange(element_count(shape)) * 1.7), shape), dtype);
  eval(values);
  return values;
}

/// Times calls of a compiled `f`, the first excepted.
inline void time_calls(benchmark::State& state, const Function& f, const Tensors& arguments) {
  const Function compiled = jit(f);
  compiled(arguments);
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(compiled(arguments));
}

}  // namespace jacana::bench
