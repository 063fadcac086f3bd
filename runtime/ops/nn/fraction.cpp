#include "runtime/ops/nn/fraction.hpp"

#include <fmt/core.h>

#include <limits>

#include "runtime/primitives/rule_parts.hpp"

namespace jacana::ops {

Tensor checked_fraction(std::string_view operation, std::string_view name, const Tensor& value, DType dtype) {
  if (value.ndim() != 0 || is_complex(value.dtype())) {
    throw ValueError(fmt::format("{}: {} is a {} tensor of shape {}. Give one number from 0 to 1.", operation,
                                 name, to_string(value.dtype()), to_string(value.shape())));
  }
  Tensor share = cast(value, dtype);
  const std::optional<std::complex<double>> known = known_scalar(value);
  if (!known) {
    return where((share >= literal_like(0, share)) & (share <= literal_like(1, share)), share,
                 literal_like(std::numeric_limits<double>::quiet_NaN(), share));
  }
  if (known->real() >= 0 && known->real() <= 1) return share;
  throw ValueError(fmt::format("{}: {} is {}. Give a number from 0 to 1.", operation, name, known->real()));
}

}  // namespace jacana::ops
