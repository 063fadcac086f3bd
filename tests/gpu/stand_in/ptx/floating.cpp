#include <cmath>

#include "tests/gpu/stand_in/ptx/decoder.hpp"

namespace jacana::test_gpu {
namespace {

/// A NaN loses to a number, and -0 is less than +0.
template <bool greatest, class T>
T extreme(T a, T b) {
  const T tie = from_bits<T>(greatest ? to_bits(a) & to_bits(b) : to_bits(a) | to_bits(b));
  const bool first = (greatest ? a > b : a < b) | std::isnan(b);
  return settle_nan(a == b ? tie : first ? a : b);
}

template <bool greatest, class T>
bool decode_extreme(Decoder& d) {
  if (!d.take("NaN")) return d.map([](T a, T b) { return extreme<greatest>(a, b); });
  return d.map([](T a, T b) { return std::isunordered(a, b) ? settle_nan(a + b) : extreme<greatest>(a, b); });
}

template <class T>
bool classify(Decoder& d) {
  if (d.take("finite")) return d.map([](T a) { return std::isfinite(a); });
  if (d.take("infinite")) return d.map([](T a) { return std::isinf(a); });
  if (d.take("number")) return d.map([](T a) { return !std::isnan(a); });
  return d.take("notanumber") && d.map([](T a) { return std::isnan(a); });
}

template <class T>
bool arithmetic(Decoder& d) {
  const bool rounded = d.take_rounding();
  if (d.is("add")) return d.map([](T a, T b) { return settle_nan(a + b); });
  if (d.is("sub")) return d.map([](T a, T b) { return settle_nan(a - b); });
  if (d.is("neg")) return d.map([](T a) { return settle_nan(-a); });
  if (d.is("abs")) return d.map([](T a) { return settle_nan(std::abs(a)); });
  if (d.is("min")) return decode_extreme<false, T>(d);
  if (d.is("max")) return decode_extreme<true, T>(d);
  if (d.is("copysign")) return d.map([](T sign, T size) { return std::copysign(size, sign); });
  if (d.is("testp")) return classify<T>(d);
  // The rest have no one result without a rounding mode: a driver may fuse a plain `mul` into an `add`.
  if (!rounded) return false;
  if (d.is("mul")) return d.map([](T a, T b) { return settle_nan(a * b); });
  if (d.is("div")) return d.map([](T a, T b) { return settle_nan(a / b); });
  if (d.is("rcp")) return d.map([](T a) { return settle_nan(1 / a); });
  if (d.is("sqrt")) return d.map([](T a) { return settle_nan(std::sqrt(a)); });
  if (d.is("fma") || d.is("mad")) return d.map([](T a, T b, T c) { return settle_nan(std::fma(a, b, c)); });
  return false;
}

}  // namespace

bool decode_floating(Decoder& d) {
  return with_type<float, double>(d.type(), [&]<class T>(T) { return arithmetic<T>(d); });
}

}  // namespace jacana::test_gpu
