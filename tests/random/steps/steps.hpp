#pragma once

#include "tests/random/draw.hpp"

namespace jacana::testing {

/// A step throws `jacana::Error` if it does not suit its operand. Another is then drawn.
struct RandomStep {
  std::string_view name;
  Tensor (*apply)(Draw& draw, const Tensor& x);
  unsigned traits = 0;
  int weight = 2;  ///< How often it is drawn.
};

// Every operation from tensors to tensors is in one of these, or is a view of one that is.
std::vector<RandomStep> elementwise_steps();
std::vector<RandomStep> layout_steps();
std::vector<RandomStep> sum_steps();
std::vector<RandomStep> library_steps();
std::vector<RandomStep> transform_steps();
std::vector<RandomStep> loop_steps();

using Unary = Tensor (*)(const Tensor&);
using Binary = Tensor (*)(const Tensor&, const Tensor&);

/// Terms whose sums and products are exact in any order, or for a smooth program just small.
inline Tensor tame(Draw& draw, const Tensor& x, double bound = 3) {
  if (draw.smooth()) return tanh(x);
  if (!is_inexact(x.dtype())) return x;
  const auto whole = [&](const Tensor& part) { return round(clip(part, -bound, bound)); };
  return is_complex(x.dtype()) ? make_complex(whole(real(x)), whole(imag(x))) : whole(x);
}

/// The sign of a zero that a reduction gives depends on its order.
inline Tensor settled(const Tensor& x) { return is_inexact(x.dtype()) ? x + 0.0 : x; }

/// Away from ties, where a finite difference would cross a kink.
inline Tensor untied(Draw& draw, const Tensor& x) {
  return draw.smooth() ? x + draw.data(x.shape(), float64) : x;
}

/// Only a sum of up to 16 terms has one order everywhere.
inline void need_short(const Draw& draw, std::int64_t terms) {
  if (!draw.smooth() && terms > 16) throw ValueError("a long sum");
}

inline void need_axes(const Tensor& x, int count) {
  if (x.ndim() < count) throw ValueError("too few axes");
}

}  // namespace jacana::testing
