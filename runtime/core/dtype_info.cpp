#include "jacana/dtype_info.hpp"

#include <fmt/core.h>

#include <cmath>

#include "jacana/tensor.hpp"

namespace jacana {

FloatInfo finfo(DType dtype) {
  if (!is_inexact(dtype))
    throw TypeError(fmt::format("finfo: {} is not a float dtype. Use iinfo for integers.", to_string(dtype)));
  const DType part = real_dtype(dtype);
  const auto bits = static_cast<int>(8 * itemsize(part));
  int exponent_bits = part == float64 ? 11 : 8;
  if (part == float16) exponent_bits = 5;
  const int greatest_exponent = (1 << (exponent_bits - 1)) - 1;
  const double eps = std::ldexp(1.0, exponent_bits + 1 - bits);
  const double max = std::ldexp(2 - eps, greatest_exponent);
  return {bits, eps, max, -max, std::ldexp(1.0, 1 - greatest_exponent), part};
}

IntegerInfo iinfo(DType dtype) {
  if (!is_integer(dtype))
    throw TypeError(
        fmt::format("iinfo: {} is not an integer dtype. Use finfo for floats.", to_string(dtype)));
  const auto bits = static_cast<int>(8 * itemsize(dtype));
  const std::uint64_t max = ~std::uint64_t{0} >> (64 - bits + (is_signed_integer(dtype) ? 1 : 0));
  return {bits, max, is_signed_integer(dtype) ? static_cast<std::int64_t>(~max) : 0, dtype};
}

bool can_cast(DType from, DType to) {
  if (is_integer(from) && is_integer(to))
    return iinfo(from).min >= iinfo(to).min && iinfo(from).max <= iinfo(to).max;
  return from == to || (is_inexact(from) && is_inexact(to) && result_type(from, to) == to);
}

bool isdtype(DType dtype, std::string_view kind) {
  if (kind == "bool") return dtype == bool_;
  if (kind == "signed integer") return is_signed_integer(dtype);
  if (kind == "unsigned integer") return is_unsigned_integer(dtype);
  if (kind == "integral") return is_integer(dtype);
  if (kind == "real floating") return is_floating(dtype);
  if (kind == "complex floating") return is_complex(dtype);
  if (kind == "numeric") return dtype != bool_;
  throw ValueError(
      fmt::format("isdtype: there is no kind \"{}\". Use bool, signed integer, unsigned integer, integral, "
                  "real floating, complex floating or numeric.",
                  kind));
}

}  // namespace jacana
