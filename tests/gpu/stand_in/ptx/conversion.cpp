// A conversion is decoded as a short chain of steps, of which only one rounds, so that few pairs of types
// need code of their own.
#include <algorithm>
#include <cmath>

#include "tests/gpu/stand_in/ptx/decoder.hpp"

namespace jacana::test_gpu {
namespace {

template <class T>
constexpr int fraction_bits = std::is_same_v<T, Half> ? 10 : 7;
template <class T>
constexpr int exponent_bias = (1 << (14 - fraction_bits<T>)) - 1;
template <class T>
constexpr uint32_t infinity_bits = 0x7FFF >> fraction_bits<T> << fraction_bits<T>;

double power_of_two(int exponent) { return from_bits<double>(static_cast<uint64_t>(exponent + 1023) << 52); }

template <class T>
float widen(T value) {
  const uint32_t size = to_bits(value) & 0x7FFF;
  const uint32_t moved = size << (23 - fraction_bits<T>);
  const float result =
      size >= infinity_bits<T>
          ? from_bits<float>(moved | 0x7F800000)
          : from_bits<float>(moved) * static_cast<float>(power_of_two(127 - exponent_bias<T>));
  return to_bits(value) & 0x8000 ? -result : result;
}

/// Rounds in the current mode.
template <class T>
T narrow(double value) {
  if (std::isnan(value)) return T{0x7FFF};
  const uint32_t sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isinf(value)) return static_cast<T>(sign | infinity_bits<T>);
  // Whatever is beyond the range rounds like a value just short of its end.
  const double end = power_of_two(exponent_bias<T> + 1) * (1 - 0x1p-20);
  value = std::clamp(value, -end, end);
  const int exponent = std::max(static_cast<int>(to_bits(value) >> 52 & 0x7FF) - 1023, 1 - exponent_bias<T>);
  const auto units =
      static_cast<uint32_t>(std::abs(std::rint(value * power_of_two(fraction_bits<T> - exponent))));
  return static_cast<T>(sign | (((exponent + exponent_bias<T> - 1) << fraction_bits<T>)+units));
}

/// Keeps 53 bits and makes the last odd if any were lost, so that a later rounding is still right.
template <class T>
double to_odd_double(T value) {
  const uint64_t size = value < 1 ? -static_cast<uint64_t>(value) : value;
  const uint64_t lost = size >> 53 == 0 ? 0 : 0x7FF;
  const auto result = static_cast<double>((size & ~lost) | ((size & lost) != 0 ? 0x800 : 0));
  return value < 1 && value != 0 ? -result : result;
}

template <class To, class From>
To saturate(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_floating_point_v<From>) {
    // PTX's rule for NaN.
    if (std::isnan(value))
      return sizeof(From) == 8 || sizeof(To) == 8 ? To(uint64_t{1} << (width_of<To> - 1)) : 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return value >= static_cast<From>(Limits::max()) ? Limits::max() : static_cast<To>(value);
  } else {
    if (std::cmp_less(value, Limits::min())) return Limits::min();
    return std::cmp_greater(value, Limits::max()) ? Limits::max() : static_cast<To>(value);
  }
}

template <class Visit>
bool with_integer(Type type, Visit visit) {
  return with_type<uint8_t, uint16_t, uint32_t, uint64_t, int8_t, int16_t, int32_t, int64_t>(type, visit);
}

class Conversion {
 public:
  explicit Conversion(Decoder& d)
      : d_(d), target_(d.first_type()), type_(d.type()), output_(d.output(target_)), value_(d.input(type_)) {}

  bool decode() {
    const bool saturating = d_.take("sat");
    const bool rounded = d_.take_rounding();
    const bool exact = !type_.is_integer() && (target_.size > type_.size || target_ == type_);
    if (!target_.is_integer() && !exact && !rounded) return false;
    if (!(type_.is_integer() ? from_integer(saturating) : from_floating(saturating))) return false;
    d_.kernel.code.back().operands[0] = output_;
    return true;
  }

 private:
  template <class From, class Function>
  bool step(Function function) {
    type_ = type_of<std::invoke_result_t<Function, From>>;
    const Slot input = std::exchange(value_, d_.new_slot(type_));
    return d_.map(value_, {input}, function);
  }

  template <class To, class From>
  bool cast() {
    return step<From>([](From value) { return settle_nan(static_cast<To>(value)); });
  }

  bool from_integer(bool saturating) {
    if (target_.is_integer() && !saturating) {
      with_integer(type_, [&]<class From>(From) { return cast<uint64_t, From>(); });
      return type_ == target_ || with_integer(target_, [&]<class To>(To) { return cast<To, uint64_t>(); });
    }
    with_type<uint8_t, uint16_t, int8_t, int16_t>(type_,
                                                  [&]<class From>(From) { return cast<int32_t, From>(); });
    return with_type<uint32_t, uint64_t, int32_t, int64_t>(type_, [&]<class From>(From) {
      if (target_.is_integer()) return to_integer<From>();
      if (saturating) return false;
      if (target_.size == 2)
        return step<From>([](From value) { return to_odd_double(value); }) && to_half<double>();
      return with_type<float, double>(target_, [&]<class To>(To) { return cast<To, From>(); });
    });
  }

  bool from_floating(bool saturating) {
    with_type<Half, Brain>(
        type_, [&]<class From>(From) { return step<From>([](From value) { return widen(value); }); });
    return with_type<float, double>(type_, [&]<class From>(From) {
      const bool whole = to_whole<From>();
      if (target_.is_integer()) return whole && to_integer<From>();
      if (saturating) step<From>([](From value) { return value > 1 ? 1 : value > 0 ? value : 0; });
      return to_half<From>() ||
             with_type<float, double>(target_, [&]<class To>(To) { return cast<To, From>(); });
    });
  }

  template <class T>
  bool to_whole() {
    if (d_.take("rni")) return step<T>([](T value) { return std::rint(value); });
    if (d_.take("rzi")) return step<T>([](T value) { return std::trunc(value); });
    if (d_.take("rmi")) return step<T>([](T value) { return std::floor(value); });
    return d_.take("rpi") && step<T>([](T value) { return std::ceil(value); });
  }

  template <class From>
  bool to_integer() {
    return with_integer(
        target_, [&]<class To>(To) { return step<From>([](From value) { return saturate<To>(value); }); });
  }

  template <class From>
  bool to_half() {
    return with_type<Half, Brain>(
        target_, [&]<class To>(To) { return step<From>([](From value) { return narrow<To>(value); }); });
  }

  Decoder& d_;
  Type target_;
  Type type_;  // Of `value_`.
  Slot output_;
  Slot value_;
};

}  // namespace

bool decode_conversion(Decoder& d) { return d.is("cvt") && Conversion(d).decode(); }

}  // namespace jacana::test_gpu
