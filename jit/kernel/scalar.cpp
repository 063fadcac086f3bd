#include "jit/kernel/scalar.hpp"
#include "jit/kernel/evaluate.hpp"

namespace jacana::ir {
namespace {

Scalar recorded(Operand a, Operand b) { return a.value() ? a.value() : b.value(); }

}  // namespace

Scalar binary(Op op, Operand a, Operand b) {
  const Scalar model = recorded(a, b);
  const bool compares = op >= Op::equal && op <= Op::less_unsigned;
  const Scalar left = a.like(model);
  const Scalar right = b.like(model);
  return model.builder->emit(op, compares ? Type::mask : model.type, left, right);
}

Scalar operator-(Scalar x) {
  return is_float(x.type) ? x ^ x.builder->from_bits(x.type, sign_bit(x.type)) : 0 - x;
}

Scalar operator~(Scalar x) { return x ^ x.builder->from_bits(x.type, ~std::uint64_t{0}); }

Scalar abs(Scalar x) {
  return is_float(x.type) ? x & x.builder->from_bits(x.type, sign_bit(x.type) - 1) : max(x, -x);
}

Scalar copysign(Operand magnitude, Scalar sign) {
  const Scalar size = abs(magnitude.like(sign));
  return size | (sign & sign.builder->from_bits(sign.type, sign_bit(sign.type)));
}

Scalar fma(Operand a, Operand b, Operand c) {
  const Scalar model = a.value() ? a.value() : recorded(b, c);
  const Scalar left = a.like(model);
  const Scalar right = b.like(model);
  const Scalar addend = c.like(model);
  return model.builder->emit(Op::fma, model.type, left, right, addend);
}

Scalar select(Scalar condition, Operand if_true, Operand if_false) {
  const Scalar model = recorded(if_true, if_false);
  const Scalar first = if_true.like(model);
  const Scalar second = if_false.like(model);
  return model.builder->emit(Op::select, model.type, condition, first, second);
}

}  // namespace jacana::ir
