#include "kernels/math/special/series.hpp"

namespace jacana::kernels {

Scalar sum_series(Scalar first, double tolerance, const std::function<Scalar(Scalar)>& ratio) {
  const auto unfinished = [&](const Scalars& state) {
    return abs(state[1]) > abs(state[0]) * (tolerance / 4);
  };
  const auto step = [&](const Scalars& state) {
    const Scalar term = state[1] * ratio(state[2]);
    return Scalars{state[0] + term, term, state[2] + 1};
  };
  return first.builder->iterate({first, first, constant_like(first, 1)}, unfinished, step)[0];
}

Scalar continued_fraction(Scalar first, double tolerance, const std::function<Convergent(Scalar)>& term) {
  // Several times what the slowest caller needs, so that no rounding can make a lane go on for ever.
  constexpr double most_steps = 30000;
  // Steed's method: the state is the value, its last change, a ratio of denominators, and the next k.
  const auto unfinished = [&](const Scalars& state) {
    return (abs(state[1]) > abs(state[0]) * (tolerance / 4)) & (state[3] < most_steps);
  };
  const auto step = [&](const Scalars& state) {
    const Convergent next = term(state[3]);
    const Scalar carried = next.numerator * state[2];
    const Scalar ratio = 1 / (next.denominator + carried);
    const Scalar change = -carried * ratio * state[1];
    return Scalars{state[0] + change, change, ratio, state[3] + 1};
  };
  const Convergent opening = term(constant_like(first, 1));
  const Scalar ratio = 1 / opening.denominator;
  const Scalar change = opening.numerator * ratio;
  return first.builder->iterate({first + change, change, ratio, constant_like(first, 2)}, unfinished,
                                step)[0];
}

}  // namespace jacana::kernels
