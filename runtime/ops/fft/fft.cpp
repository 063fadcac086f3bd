#include "jacana/fft.hpp"

#include <fmt/core.h>
#include <algorithm>

#include <cmath>

#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "kernels/routines/fft/fourier.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/context.hpp"
#include "runtime/ops/fft/transform.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::fft {
namespace {

using namespace ops;

/// One of the public transforms.
struct Kind {
  std::string_view name;
  Direction direction;  ///< Along the last of its axes.
  bool inverse;         ///< As `norm` sees it.
};

struct Step {
  int axis;
  std::optional<std::int64_t> length;
};

void check_norm(const Kind& kind, std::string_view norm) {
  if (norm == "backward" || norm == "ortho" || norm == "forward") return;
  throw ValueError(
      fmt::format(R"({}: norm is "{}". Use "backward", "ortho" or "forward".)", kind.name, norm));
}

Tensor along(const Kind& kind, Direction direction, const Tensor& x, const Step& step,
             std::string_view norm) {
  const std::int64_t extent = x.shape()[step.axis];
  const std::int64_t length =
      step.length.value_or(direction == Direction::to_real ? 2 * (extent - 1) : extent);
  if (length < 1 || length > kernels::Fourier::longest) {
    throw ShapeError(fmt::format("{}: the signal's length on axis {} would be {}. Give one from 1 to {}.",
                                 kind.name, step.axis, length, kernels::Fourier::longest));
  }
  Transform transform{direction, length};
  if (norm == "ortho") transform.divisor = std::sqrt(static_cast<double>(length));
  if (norm == (kind.inverse ? "backward" : "forward")) transform.divisor = static_cast<double>(length);
  const std::int64_t wanted = transform.input_extent();
  const Tensor fitted = embedded(slice(x, step.axis, 0, std::min(extent, wanted)), step.axis, 0, wanted);
  const Tensor lines = cast(moveaxis(fitted, step.axis, -1), transform.input_dtype());
  return moveaxis(transformed(lines, transform), -1, step.axis);
}

Tensor over(const Kind& kind, const Tensor& x, std::vector<Step> steps, std::string_view norm) {
  const trace::Within within(kind.name);
  check_norm(kind, norm);
  const bool from_real = kind.direction == Direction::from_real;
  const bool to_real = kind.direction == Direction::to_real;
  Tensor y = promote(kind.name, from_real ? Domain::floating : Domain::inexact, {x})[0];
  const DType precision = working_dtype(real_dtype(y.dtype()));
  if (steps.empty() && (from_real || to_real)) {
    throw ShapeError(fmt::format("{}: there is no axis to halve. List at least one.", kind.name));
  }
  // The real signal is at the end of the chain.
  if (!to_real) std::ranges::reverse(steps);
  for (const Step& step : steps) {
    const bool is_last_axis = &step == (to_real ? &steps.back() : &steps.front());
    const Direction otherwise = kind.inverse ? Direction::backward : Direction::forward;
    y = along(kind, is_last_axis ? kind.direction : otherwise, y, step, norm);
  }
  return cast(y, to_real ? precision : result_type(precision, complex64));
}

Tensor over(const Kind& kind, const Tensor& x, const Options& options) {
  return over(kind, x, {{checked_axis(kind.name, options.axis, x.ndim()), options.n}}, options.norm);
}

Tensor over(const Kind& kind, const Tensor& x, const OptionsN& options) {
  std::vector<int> axes = checked_axes(kind.name, options.axes, x.ndim());
  if (options.s && !options.axes.listed() && options.s->size() < axes.size()) {
    axes.erase(axes.begin(), axes.end() - std::ssize(*options.s));
  }
  if (options.s && options.s->size() != axes.size()) {
    throw ShapeError(fmt::format("{}: s has {} lengths for {} axes. Give one for each.", kind.name,
                                 options.s->size(), axes.size()));
  }
  std::vector<Step> steps;
  for (const int axis : axes) {
    const auto length = options.s ? std::optional((*options.s)[steps.size()]) : std::nullopt;
    steps.push_back({axis, length == -1 ? x.shape()[axis] : length});
  }
  return over(kind, x, std::move(steps), options.norm);
}

/// Numbers of cycles in the whole signal, of which those past the middle are negative unless `halved`.
Tensor frequencies(std::string_view name, std::int64_t n, bool halved, const FrequencyOptions& options) {
  const Device device = device_named(name, options.device);
  if (n < 1) throw ValueError(fmt::format("{}: n is {}, but must be at least 1.", name, n));
  if (!is_floating(options.dtype)) {
    throw TypeError(fmt::format("{}: dtype must be a real float, not {}.", name, to_string(options.dtype)));
  }
  const Tensor k = iota(halved ? (n / 2) + 1 : n);
  const Tensor cycles = halved ? k : where(k < n - (n / 2), k, k - n);
  return placed(cast(cast(cycles, float64) / (static_cast<double>(n) * options.d), options.dtype), device);
}

Tensor shifted(std::string_view name, Tensor x, const Axes& axes, int sign) {
  for (const int axis : checked_axes(name, axes, x.ndim()))
    x = roll(x, {sign * (x.shape()[axis] / 2)}, {axis});
  return x;
}

}  // namespace

Tensor fft(const Tensor& x, const Options& options) {
  return over({"fft", Direction::forward, false}, x, options);
}

Tensor ifft(const Tensor& x, const Options& options) {
  return over({"ifft", Direction::backward, true}, x, options);
}

Tensor rfft(const Tensor& x, const Options& options) {
  return over({"rfft", Direction::from_real, false}, x, options);
}

Tensor irfft(const Tensor& x, const Options& options) {
  return over({"irfft", Direction::to_real, true}, x, options);
}

Tensor hfft(const Tensor& x, const Options& options) {
  return over({"hfft", Direction::to_real, false}, conj(x), options);
}

Tensor ihfft(const Tensor& x, const Options& options) {
  return conj(over({"ihfft", Direction::from_real, true}, x, options));
}

Tensor fftn(const Tensor& x, const OptionsN& options) {
  return over({"fftn", Direction::forward, false}, x, options);
}

Tensor ifftn(const Tensor& x, const OptionsN& options) {
  return over({"ifftn", Direction::backward, true}, x, options);
}

Tensor rfftn(const Tensor& x, const OptionsN& options) {
  return over({"rfftn", Direction::from_real, false}, x, options);
}

Tensor irfftn(const Tensor& x, const OptionsN& options) {
  return over({"irfftn", Direction::to_real, true}, x, options);
}

Tensor fftfreq(std::int64_t n, const FrequencyOptions& options) {
  return frequencies("fftfreq", n, false, options);
}

Tensor rfftfreq(std::int64_t n, const FrequencyOptions& options) {
  return frequencies("rfftfreq", n, true, options);
}

Tensor fftshift(const Tensor& x, const ShiftOptions& options) {
  return shifted("fftshift", x, options.axes, 1);
}

Tensor ifftshift(const Tensor& x, const ShiftOptions& options) {
  return shifted("ifftshift", x, options.axes, -1);
}

}  // namespace jacana::fft
