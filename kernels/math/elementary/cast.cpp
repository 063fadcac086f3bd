#include "kernels/math/elementary/cast.hpp"

#include "kernels/math/floats/floats.hpp"

namespace jacana::kernels {
namespace {

using ir::Element;

Scalar convert_integer(Scalar x, DType source, Type type) {
  const bool widens = is_float(type) || (type == Type::i64 && x.type == Type::i32);
  const bool is_unsigned = source == uint32 || source == uint64;
  return widens && is_unsigned ? x.builder->emit(Op::convert_unsigned, type, x) : convert(x, type);
}

/// An f64 as an f32 whose last bit is set if any was lost. Rounding that again, to fewer bits, is as good as
/// rounding once.
Scalar round_to_odd(Scalar x) {
  const Scalar nearest = convert(x, Type::f32);
  const Scalar widened = convert(nearest, Type::f64);
  const Scalar truncated = select(abs(widened) > abs(x), bits_of(nearest) - 1, bits_of(nearest));
  return from_bits(select(widened == x, truncated, truncated | 1));
}

Scalar float_to_float(Scalar x, DType dtype) {
  return is_half(dtype) && x.type == Type::f64 ? round_to_odd(x) : convert(x, ir::register_type(dtype));
}

Scalar integer_to_float(Scalar x, DType source, DType dtype) {
  // Any integer that f32 rounds is beyond the range of float16.
  if (dtype != bfloat16 || itemsize(source) < 4) return convert_integer(x, source, ir::register_type(dtype));
  const Format format = format_of(x);
  const Type type = ir::float_like(x.type);
  const int unit = 1 << (format.width - format.fraction_bits - 1);
  const Scalar odd = (x | ((x & (unit - 1)) + (unit - 1))) & -unit;
  const Scalar nearest = convert_integer(x, source, type);
  const Scalar exact = abs(nearest) < 2 / format.epsilon();
  return float_to_float(select(exact, nearest, convert_integer(odd, source, type)), dtype);
}

Scalar float_to_integer(Scalar x, DType dtype) {
  const Type type = ir::register_type(dtype);
  const int width = static_cast<int>(8 * itemsize(dtype));
  const double half_range = std::ldexp(1.0, width - 1);
  const bool is_signed = is_signed_integer(dtype);
  const Scalar number = is_signed ? select(is_nan(x), 0, x) : max(x, 0);
  if (width < 32) {
    return convert(min(max(number, -half_range), (is_signed ? half_range : 2 * half_range) - 1), type);
  }
  // What does not fit converts to the least integer, which is the top bit alone.
  const Scalar converted = convert(number, type);
  if (is_signed) return select(number >= half_range, ~converted, converted);
  const Scalar upper = select(number >= 2 * half_range, -1, converted | convert(number - half_range, type));
  return select(number >= half_range, upper, converted);
}

Scalar cast_real(Scalar x, DType source, DType dtype) {
  if (source == dtype) return x;
  const Type type = ir::register_type(dtype);
  if (source == bool_) return select(x, x.builder->constant(type, 1), 0);
  if (dtype == bool_) return x != 0;
  if (is_floating(source)) return is_floating(dtype) ? float_to_float(x, dtype) : float_to_integer(x, dtype);
  return is_floating(dtype) ? integer_to_float(x, source, dtype) : convert_integer(x, source, type);
}

}  // namespace

Element cast(const Element& x, DType dtype) {
  const auto part = [&](Scalar value) { return cast_real(value, real_dtype(x.dtype), real_dtype(dtype)); };
  const Scalar real = part(x.real);
  if (is_complex(dtype)) return {dtype, real, x.imag ? part(x.imag) : constant_like(real, 0)};
  return {dtype, dtype == bool_ && x.imag ? real | part(x.imag) : real};
}

}  // namespace jacana::kernels
