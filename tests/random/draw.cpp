#include "tests/random/draw.hpp"

#include <algorithm>
#include <limits>

#include "tests/random/program.hpp"

namespace jacana::testing {

int Draw::number(int low, int high) {
  if (engine_) choices_.push_back(static_cast<int>((*engine_)() % (high - low + 1)));
  const int choice = used_ < choices_.size() ? choices_[used_] : 0;
  ++used_;
  return std::min(low + choice, high);
}

std::int64_t Draw::extent() {
  if (smooth()) return one_of({1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 8, 17, 19, 33, 70});
  return one_of({1, 1, 2, 2, 3, 3, 4, 5, 0, 7, 8, 9, 15, 16, 17, 17, 31, 33, 70, 131});
}

Shape Draw::shape() {
  Shape shape(one_of({0, 1, 1, 2, 2, 2, 3, 3, 4}));
  for (std::int64_t& axis : shape) axis = extent();
  while (element_count(shape) > (smooth() ? 80 : 5000)) *std::ranges::max_element(shape) /= 2;
  if (!smooth() && !shape.empty() && element_count(shape) > 0 && element_count(shape) < 8 && coin())
    shape[number(0, static_cast<int>(shape.size()) - 1)] = 2100;
  return shape;
}

DType Draw::dtype() {
  if (smooth()) return float64;
  return coin() ? all_dtypes[number(0, all_dtypes.size() - 1)] : one_of({float64, float32});
}

int Draw::axis(const Tensor& x) {
  if (x.ndim() == 0) throw ValueError("a scalar");
  return number(0, x.ndim() - 1);
}

Axes Draw::axes(const Tensor& x) {
  std::vector<int> axes;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (coin()) axes.push_back(axis);
  }
  return axes.empty() ? Axes() : Axes(axes);
}

Tensor Draw::data(const Shape& shape, DType dtype) {
  return random_data(kind_, seed(), shape, dtype).to_device(pool_[0].device());
}

Tensor Draw::positions(const Shape& shape, std::int64_t extent) {
  std::mt19937 engine(seed());
  std::vector<std::int64_t> values(element_count(shape));
  if (extent == 0 && !values.empty()) throw ValueError("no position");
  for (std::int64_t& value : values) value = static_cast<std::int64_t>(engine() % (2 * extent)) - extent;
  return copy_from(values.data(), shape, int64).to_device(pool_[0].device());
}

Tensor Draw::partner(const Tensor& x) {
  const auto fits = [](std::int64_t a, std::int64_t b) { return a == b || a == 1 || b == 1; };
  Tensors fitting;
  for (const Tensor& other : pool_) {
    const auto shared = std::min(x.ndim(), other.ndim());
    if (std::equal(x.shape().rbegin(), x.shape().rbegin() + shared, other.shape().rbegin(), fits))
      fitting.push_back(other);
  }
  if (!fitting.empty() && number(0, 3) < 3) return fitting[number(0, static_cast<int>(fitting.size()) - 1)];
  Shape shape(x.shape().begin() + number(0, x.ndim()), x.shape().end());
  for (std::int64_t& axis : shape) axis = coin() ? 1 : axis;
  return data(shape, x.dtype());
}

Function Draw::body(const Tensors& examples) {
  RandomProgram program{.kind = kind_, .seed = seed(), .depth = depth_ + 1};
  for (const Tensor& example : examples) program.input_types.push_back({example.dtype(), example.shape()});
  add_random_steps(program, number(1, 3), reverse_only | untraceable);
  inner_traits_ |= program.traits();
  return program;
}

Tensor random_data(Kind kind, unsigned seed, const Shape& shape, DType dtype) {
  using Limits = std::numeric_limits<double>;
  constexpr std::array edges{0.0,   -0.0,   1.0,   -1.0,  0.5, Limits::infinity(), -Limits::infinity(),
                             1e-40, 1e-310, 1e300, -3e38, 7e4, Limits::quiet_NaN()};
  const bool has_edges = kind == Kind::exact && seed % 8 == 7;
  std::mt19937_64 engine(seed);
  const auto next = [&] {
    if (has_edges && engine() % 4 == 0) return edges[engine() % edges.size()];
    return std::ldexp(static_cast<double>(engine() >> 11), -51) - 2;
  };
  std::vector<std::complex<double>> values(element_count(shape));
  for (auto& value : values) value = {next(), next()};
  const Tensor z = copy_from(values.data(), shape, complex128);
  if (is_inexact(dtype)) return astype(is_complex(dtype) ? z : real(z), dtype);
  return astype(astype(real(z) * (dtype == bool_ ? 1 : 60), int64), dtype);
}

}  // namespace jacana::testing
