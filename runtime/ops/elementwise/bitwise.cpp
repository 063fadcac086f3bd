// Logic on bools, and on the bits of integers.
#include "runtime/primitives/rule_parts.hpp"

namespace jacana {
using namespace ops;
namespace {

using ir::Op;

template <Op op>
Element record_op(Arguments x, DType result) {
  return {result, binary(op, x[0].real, x[1].real)};
}

Element record_invert(Arguments x, DType result) { return {result, ~x[0].real}; }

Element record_right_shift(Arguments x, DType result) {
  const Op op = is_signed_integer(result) ? Op::shift_right_arithmetic : Op::shift_right_logical;
  return {result, binary(op, x[0].real, x[1].real)};
}

constexpr ElementwiseRule logical_and_rule{{"logical_and", 1, record_op<Op::bit_and>}};
constexpr ElementwiseRule logical_or_rule{{"logical_or", 1, record_op<Op::bit_or>}};
constexpr ElementwiseRule logical_xor_rule{{"logical_xor", 1, record_op<Op::bit_xor>}};
constexpr ElementwiseRule logical_not_rule{{"logical_not", 1, record_invert}};
constexpr ElementwiseRule and_rule{{"bitwise_and", 1, record_op<Op::bit_and>}};
constexpr ElementwiseRule or_rule{{"bitwise_or", 1, record_op<Op::bit_or>}};
constexpr ElementwiseRule xor_rule{{"bitwise_xor", 1, record_op<Op::bit_xor>}};
constexpr ElementwiseRule invert_rule{{"bitwise_invert", 1, record_invert}};
constexpr ElementwiseRule left_shift_rule{{"bitwise_left_shift", 1, record_op<Op::shift_left>}};
constexpr ElementwiseRule right_shift_rule{{"bitwise_right_shift", 1, record_right_shift}};

}  // namespace

Tensor logical_and(const Tensor& a, const Tensor& b) {
  return apply_promoted(logical_and_rule, Domain::boolean, {a, b});
}

Tensor logical_or(const Tensor& a, const Tensor& b) {
  return apply_promoted(logical_or_rule, Domain::boolean, {a, b});
}

Tensor logical_xor(const Tensor& a, const Tensor& b) {
  return apply_promoted(logical_xor_rule, Domain::boolean, {a, b});
}

Tensor logical_not(const Tensor& x) { return apply_promoted(logical_not_rule, Domain::boolean, {x}); }

Tensor bitwise_and(const Tensor& a, const Tensor& b) {
  return apply_promoted(and_rule, Domain::bitwise, {a, b});
}

Tensor bitwise_or(const Tensor& a, const Tensor& b) {
  return apply_promoted(or_rule, Domain::bitwise, {a, b});
}

Tensor bitwise_xor(const Tensor& a, const Tensor& b) {
  return apply_promoted(xor_rule, Domain::bitwise, {a, b});
}

Tensor bitwise_invert(const Tensor& x) { return apply_promoted(invert_rule, Domain::bitwise, {x}); }

Tensor bitwise_left_shift(const Tensor& x, const Tensor& count) {
  return apply_promoted(left_shift_rule, Domain::integer, {x, count});
}

Tensor bitwise_right_shift(const Tensor& x, const Tensor& count) {
  return apply_promoted(right_shift_rule, Domain::integer, {x, count});
}

}  // namespace jacana
