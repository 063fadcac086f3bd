#include "tests/runtime/random_program.hpp"

#include <cstdlib>
#include <numeric>
#include <sstream>

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <sstream>

namespace jacana::testing {

std::int64_t Draw::extent() {
  if (smooth_) return one_of({1, 2, 2, 3, 3, 4, 5, 17, 19});
  return one_of({0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 17, 31, 33, 70, 131});
}

Shape Draw::shape() {
  Shape shape(one_of({0, 1, 1, 2, 2, 2, 3, 3, 4}));
  for (std::int64_t& axis : shape) axis = extent();
  while (element_count(shape) > (smooth_ ? 60 : 5000)) *std::ranges::max_element(shape) /= 2;
  if (!smooth_ && !shape.empty() && element_count(shape) > 0 && element_count(shape) < 8 && coin())
    shape[number(0, static_cast<int>(shape.size()) - 1)] = 2100;
  return shape;
}

DType Draw::dtype() {
  if (smooth_) return float64;
  return coin() ? one_of({float32, float64}) : all_dtypes[number(0, all_dtypes.size() - 1)];
}

Tensor Draw::data(const Shape& shape, DType dtype) {
  std::vector<std::complex<double>> values(element_count(shape));
  std::uniform_real_distribution<double> uniform(-2, 2);
  for (auto& value : values) value = {uniform(engine_), uniform(engine_)};
  const Tensor z = copy_from(values.data(), shape, complex128).to_device(device_);
  if (is_inexact(dtype)) return astype(is_complex(dtype) ? z : real(z), dtype);
  return astype(astype(real(z) * (dtype == bool_ ? 1 : 60), int64), dtype);
}

Tensor Draw::positions(const Shape& shape, std::int64_t extent) {
  std::vector<std::int64_t> values(element_count(shape));
  for (std::int64_t& value : values)
    value = extent == 0 ? 0 : number(static_cast<int>(-extent), static_cast<int>(extent) - 1);
  return copy_from(values.data(), shape, int64).to_device(device_);
}

Tensor Draw::earlier() {
  const int last = static_cast<int>(pool_.size()) - 1;
  return pool_[number(0, 2) == 0 ? number(0, last) : last];
}

Tensor Draw::partner(const Tensor& x) {
  const auto fits = [](std::int64_t a, std::int64_t b) { return a == b || a == 1 || b == 1; };
  for (int attempt = 0; attempt < 4; ++attempt) {
    const Tensor& other = pool_[number(0, static_cast<int>(pool_.size()) - 1)];
    const auto shared = std::min(x.ndim(), other.ndim());
    if (std::equal(x.shape().rbegin(), x.shape().rbegin() + shared, other.shape().rbegin(), fits))
      return other;
  }
  Shape shape(x.shape().begin() + number(0, x.ndim()), x.shape().end());
  for (std::int64_t& axis : shape) axis = coin() ? axis : 1;
  return data(shape, x.dtype());
}

Tensors RandomProgram::inputs(std::string_view device) const {
  Draw draw(~seed_, kind_ == Kind::smooth, {});
  Tensors inputs;
  for (int count = draw.smooth() ? 1 : draw.number(1, 3); count > 0; --count) {
    const Shape shape = draw.shape();
    inputs.push_back(draw.data(shape, draw.dtype()).to_device(device));
  }
  eval(inputs);
  return inputs;
}

Tensors RandomProgram::operator()(const Tensors& inputs) const { return run(inputs, nullptr); }

std::string RandomProgram::describe() const {
  std::string log = fmt::format("seed {}:", seed_);
  run(inputs(), &log);
  return log;
}

Tensors RandomProgram::run(const Tensors& inputs, std::string* log) const {
  Draw draw(seed_, kind_ == Kind::smooth, inputs);
  const std::span<const RandomStep> steps = random_steps();
  const std::size_t length = inputs.size() + draw.number(3, 12);
  while (draw.pool().size() < length) {
    const RandomStep& step = steps[draw.number(0, static_cast<int>(steps.size()) - 1)];
    if (draw.smooth() && !step.smooth) continue;
    const Tensor x = draw.earlier();
    try {
      const Tensor y = step.apply(draw, x);
      if (y.size() > (draw.smooth() ? 120 : 20000) || y.ndim() > 5) continue;
      draw.pool().push_back(y);
      if (log == nullptr) continue;
      *log += fmt::format("\n  {} {} -> {}{}", step.name, to_string(x.shape()), to_string(y.dtype()),
                          to_string(y.shape()));
    } catch (const Error&) {
      continue;
    }
  }
  if (draw.smooth()) return {draw.pool().back()};
  return {draw.pool().back(), draw.earlier(), draw.pool()[length / 2]};
}

std::vector<unsigned> seeds(unsigned count) {
  unsigned first = 0;
  if (const char* text = std::getenv("JACANA_TEST_SEEDS")) std::istringstream(text) >> first >> count;
  std::vector<unsigned> list(count);
  std::iota(list.begin(), list.end(), first);
  return list;
}

}  // namespace jacana::testing
