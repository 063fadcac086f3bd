#include "jacana/random.hpp"

#include <fmt/core.h>

#include <cmath>

#include "jacana/creation.hpp"
#include "jacana/dtype_info.hpp"
#include "jacana/indexing.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/sorting.hpp"
#include "jacana/special.hpp"
#include "kernels/math/elementary/philox.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/context.hpp"
#include "runtime/primitives/host_cast.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/rule_parts.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::random {
namespace {

using namespace ops;
using ir::Op;
using ir::Type;

/// The third word of the counter, which keeps new keys apart from draws.
enum class Stream : std::uint8_t { draws, split, fold_in };

/// The operands of every rule are the key's two words, a 64-bit position and a stream.
std::array<Scalar, 4> block_of(Arguments x) {
  const Scalar position = x[2].real;
  const Scalar low = convert(position, Type::i32);
  const Scalar high = convert(shift_right_logical(position, 32), Type::i32);
  return kernels::philox({low, high, x[3].real, low.builder->constant(Type::i32, 0)}, {x[0].real, x[1].real});
}

Scalar joined_words(Scalar low, Scalar high) {
  const auto wide = [](Scalar word) { return word.builder->emit(Op::convert_unsigned, Type::i64, word); };
  return wide(low) | (wide(high) << 32);
}

Element record_bits(Arguments x, DType result) {
  const auto words = block_of(x);
  return {result, result == uint32 ? words[0] : joined_words(words[0], words[1])};
}

/// All 128 bits as a fraction, times the last operand. No value is likelier than another by 2^-64 or more.
Element record_below(Arguments x, DType result) {
  const auto words = block_of(x);
  const Scalar upper = joined_words(words[0], words[1]);
  const Scalar span = x[4].real;
  const Scalar from_lower = binary(Op::mul_high_unsigned, joined_words(words[2], words[3]), span);
  const Scalar whole = binary(Op::mul_high_unsigned, upper, span);
  return {result, select(less_unsigned((upper * span) + from_lower, from_lower), whole + 1, whole)};
}

constexpr ElementwiseRule bits_rule{{"random_bits", 120, record_bits}};
constexpr ElementwiseRule below_rule{{"random_below", 160, record_below}};

Tensors operands_for(std::string_view operation, const Tensor& key, const Tensor& positions, Stream stream) {
  if (type_of(key) != TensorType{uint32, {2}}) {
    throw TypeError(
        fmt::format("{}: the key is {}, not uint32(2,). Make one with random.key(seed), or take one "
                    "row of random.split(key).",
                    operation, to_string(type_of(key))));
  }
  return {key[0], key[1], positions, literal(static_cast<int>(stream), int32)};
}

Tensor positions_in(std::string_view operation, const Shape& shape) {
  check_type(operation, {int64, shape});
  return reshaped(iota(element_count(shape)), shape);
}

/// An unsigned integer as wide as the dtype that a float is computed in.
Tensor bits_for(std::string_view operation, const Tensor& key, const Shape& shape, DType dtype) {
  if (!is_floating(dtype)) {
    throw TypeError(fmt::format("{}: {} is not a real float dtype. For integers, use random.integers.",
                                operation, to_string(dtype)));
  }
  return apply(bits_rule, dtype == float64 ? uint64 : uint32,
               operands_for(operation, key, positions_in(operation, shape), Stream::draws));
}

Tensor as_keys(const Tensor& bits) {
  return stack({cast(bits, uint32), cast(bitwise_right_shift(bits, 32), uint32)}, {-1});
}

Tensor checked_word(std::string_view operation, const Tensor& x) {
  if (x.ndim() == 0 && is_integer(x.dtype())) return cast(x, uint64);
  throw TypeError(fmt::format("{}: it takes one integer, not {}. For several, use vmap.", operation,
                              to_string(type_of(x))));
}

Tensor checked_bound(const Tensor& bound, const Shape& shape) {
  check_broadcasts("random.integers", bound.shape(), shape);
  return promote("random.integers", Domain::integer, {bound})[0];
}

/// `low < high` for integers of any two dtypes, which may have no common one.
Tensor precedes(const Tensor& low, const Tensor& high) {
  return where(is_negative(low) == is_negative(high), cast(low, uint64) < cast(high, uint64),
               is_negative(low));
}

/// Bounds that are plain numbers can be checked at the call.
void check_range(const Tensor& low, const Tensor& high, DType dtype) {
  if (!known_scalar(low) || !known_scalar(high)) return;
  if (wide_item(low) < wide_item(high) && wide_item(low) >= iinfo(dtype).min &&
      wide_item(high) - 1 <= iinfo(dtype).max)
    return;
  throw ValueError(fmt::format("random.integers: [{}, {}) must be a range of {} that is not empty.",
                               to_string(low), to_string(high), to_string(dtype)));
}

}  // namespace

Tensor key(const Tensor& seed) { return as_keys(checked_word("random.key", seed)); }

Tensor split(const Tensor& key, std::int64_t num) {
  return as_keys(
      apply(bits_rule, uint64,
            operands_for("random.split", key, positions_in("random.split", {num}), Stream::split)));
}

Tensor fold_in(const Tensor& key, const Tensor& data) {
  return as_keys(
      apply(bits_rule, uint64,
            operands_for("random.fold_in", key, checked_word("random.fold_in", data), Stream::fold_in)));
}

Tensor uniform(const Tensor& key, const Shape& shape, const UniformOptions& options) {
  const trace::Within within("uniform");
  const DType dtype = options.dtype;
  const Tensor bits = bits_for("random.uniform", key, shape, dtype);
  // As many bits as the dtype has digits, so that the fraction is exact and below 1.
  const int digits = 1 - std::ilogb(finfo(dtype).eps);
  const DType working = working_dtype(dtype);
  const Tensor kept =
      bitwise_right_shift(bits, literal_like((8.0 * static_cast<double>(itemsize(working))) - digits, bits));
  const Tensor fraction = scaled(std::ldexp(1.0, -digits), cast(kept, working));
  if (known_scalar(options.minval) == 0.0 && known_scalar(options.maxval) == 1.0)
    return cast(fraction, dtype);

  check_broadcasts("random.uniform",
                   common_shape("random.uniform", options.minval.shape(), options.maxval.shape()), shape);
  const Tensor low = astype(options.minval, dtype);
  const Tensor high = astype(options.maxval, dtype);
  // This form does not overflow for the widest range.
  const Tensor mixed =
      cast((cast(low, working) * one_minus(fraction)) + (cast(high, working) * fraction), dtype);
  const Tensor top = nextafter(stop_gradient(high), stop_gradient(low));
  return standing_for(mixed, clip(mixed, minimum(low, top), maximum(low, top)));
}

Tensor normal(const Tensor& key, const Shape& shape, DType dtype) {
  const Tensor bits = bits_for("random.normal", key, shape, dtype);
  // The lowest bit is the sign and the others a probability in (0, 1/2], which keeps the tails' digits.
  const Tensor one = literal_like(1, bits);
  const DType working = working_dtype(dtype);
  const double unit = std::ldexp(1.0, -8 * static_cast<int>(itemsize(working)));
  const Tensor value =
      special::ndtri(scaled(unit, shifted(cast(bitwise_right_shift(bits, one), working), 0.5)));
  return cast(where((bits & one) == one, -value, value), dtype);
}

Tensor integers(const Tensor& key, const Shape& shape, const Tensor& low, const Tensor& high, DType dtype) {
  if (!is_integer(dtype)) {
    throw TypeError(fmt::format(
        "random.integers: {} is not an integer dtype. For floats, use random.uniform.", to_string(dtype)));
  }
  const Tensor first = cast(checked_bound(low, shape), uint64);
  const Tensor end = cast(checked_bound(high, shape), uint64);
  check_range(low, high, dtype);
  const bool checked = known_scalar(low) && known_scalar(high);
  Tensors operands =
      operands_for("random.integers", key, positions_in("random.integers", shape), Stream::draws);
  operands.push_back(checked ? end - first : where(precedes(low, high), end - first, literal(0, uint64)));
  return cast(first + apply(below_rule, uint64, std::move(operands)), dtype);
}

Tensor permutation(const Tensor& key, const Tensor& x, const AxisOption& options) {
  const auto order = [&](std::int64_t count) {
    return argsort(bits_for("random.permutation", key, {count}, float64));
  };
  if (x.ndim() == 0 && is_integer(x.dtype())) {
    check_not_traced("random.permutation", x);
    return order(x.item<std::int64_t>());
  }
  const int axis = checked_axis("random.permutation", options.axis, x.ndim());
  return take(x, order(x.shape()[axis]), {axis});
}

}  // namespace jacana::random
