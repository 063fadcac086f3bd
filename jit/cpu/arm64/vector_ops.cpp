#include "jit/cpu/arm64/vector_ops.hpp"

#include <cmath>

#include "jit/kernel/evaluate.hpp"

namespace jacana::arm64 {

using ir::is_wide;

Reg VectorOps::emit(Id id, View result, Reg a, Reg b, std::int32_t immediate) {
  return program.vector(q, {.id = id, .a = a, .b = b, .immediate = immediate, .element = result});
}

Reg VectorOps::lanewise(Id id, View view, Reg a, Reg b, std::int32_t immediate) {
  return emit(id, view, a.as(view), b.as(view), immediate);
}

View VectorOps::float_view(Type type) const {
  return layout.lanes > 1 ? vector_view(is_wide(type)) : is_wide(type) ? d1 : s1;
}

Reg VectorOps::number(Type type, double value, Reg /*like*/) {
  return splat(is_wide(type), ir::encode_number(type, value));
}

Reg VectorOps::unary(Op op, Type type, Reg a) {
  switch (op) {
    case Op::sqrt: return lanewise(kIdFsqrt_v, float_view(type), a);
    case Op::floor: return lanewise(kIdFrintm_v, float_view(type), a);
    case Op::ceil: return lanewise(kIdFrintp_v, float_view(type), a);
    case Op::trunc: return lanewise(kIdFrintz_v, float_view(type), a);
    case Op::round: return lanewise(kIdFrintn_v, float_view(type), a);
    default: return emit(kIdFcvtl_v, s4, emit(kIdFcvtn_v, h4, a.as(s4)).as(h4));
  }
}

Reg VectorOps::binary(Op op, Type type, Reg a, Reg b) {
  if (op >= Op::bit_and && op <= Op::bit_xor)
    return lanewise(op == Op::bit_and ? kIdAnd_v : op == Op::bit_or ? kIdOrr_v : kIdEor_v, b16, a, b);
  const bool wide = is_wide(type);
  if (!ir::is_float(type)) return integer_binary(op, wide, a, b);
  switch (op) {
    case Op::add: return lanewise(kIdFadd_v, float_view(type), a, b);
    case Op::sub: return lanewise(kIdFsub_v, float_view(type), a, b);
    case Op::mul: return lanewise(kIdFmul_v, float_view(type), a, b);
    case Op::div: return lanewise(kIdFdiv_v, float_view(type), a, b);
    // NEON's own treat NaN and the sign of zero otherwise.
    case Op::min: return select(wide, compare(Op::less, type, a, b), a, b);
    case Op::max: return select(wide, compare(Op::less, type, b, a), a, b);
    default: {
      const auto is_zero = [&](Reg factor) { return compare(Op::equal, type, factor, number(type, 0)); };
      const Reg first = is_zero(a);
      const Reg has_zero = binary(Op::bit_or, type, first, is_zero(b));
      return and_not(type, has_zero, binary(Op::mul, type, a, b));
    }
  }
}

Reg VectorOps::multiply_add(Type type, Reg a, Reg b, Reg c, bool negate_product, bool negate_addend) {
  const View view = float_view(type);
  if (negate_addend) c = lanewise(kIdFneg_v, view, c);
  Step step{.a = a.as(view), .b = b.as(view), .element = view};
  if (layout.lanes == 1) {
    step.id = negate_product ? kIdFmsub_v : kIdFmadd_v;
    step.c = c.as(view);
  } else {
    step.id = negate_product ? kIdFmls_v : kIdFmla_v;
    step.tied = c;
  }
  return program.vector(q, step);
}

Reg VectorOps::compare(Op op, Type type, Reg a, Reg b) {
  if (!ir::is_float(type)) return compare_integers(op, is_wide(type), a, b);
  const View view = vector_view(is_wide(type));
  if (op == Op::less || op == Op::less_equal)
    return lanewise(op == Op::less ? kIdFcmgt_v : kIdFcmge_v, view, b, a);
  const Reg equal = lanewise(kIdFcmeq_v, view, a, b);
  return op == Op::equal ? equal : lanewise(kIdMvn_v, b16, equal);
}

Reg VectorOps::unordered(Type type, Reg a, Reg b) {
  const Reg either = a.id == b.id ? a : lanewise(kIdFmax_v, vector_view(is_wide(type)), a, b);
  return compare(Op::not_equal, type, either, either);
}

Reg VectorOps::select(bool /*wide*/, Reg mask, Reg a, Reg b, bool /*absorb*/) {
  if (program.constant_bits(b) == 0U) return lanewise(kIdAnd_v, b16, mask, a);
  if (program.constant_bits(a) == 0U) return lanewise(kIdBic_v, b16, b, mask);
  return program.vector(
      q, {.id = kIdBsl_v, .a = a.as(b16), .b = b.as(b16), .tied = mask.as(b16), .element = b16});
}

void VectorOps::test_any(bool wide, Reg mask) {
  const int bytes = layout.part_lanes(wide) * element_bytes(wide);
  if (bytes == 16) mask = lanewise(kIdUmaxp_v, s4, mask, mask);
  program.effect({.id = kIdCmp, .a = lane_of(bytes > 4, mask, 0), .immediate = 0});
}

Reg VectorOps::to_float(bool wide, bool is_unsigned, Reg a) {
  return lanewise(is_unsigned ? kIdUcvtf_v : kIdScvtf_v, vector_view(wide), a);
}

Reg VectorOps::truncated(bool wide, int bits, Reg a) {
  const View view = vector_view(wide);
  const Reg fits =
      lanewise(kIdFacgt_v, view, number(wide ? Type::f64 : Type::f32, std::ldexp(1.0, bits - 1)), a);
  return select(wide, fits, lanewise(kIdFcvtzs_v, view, a), splat(wide, std::uint64_t{1} << (bits - 1)));
}

Reg VectorOps::to_integer(bool wide, Reg a) { return truncated(wide, 8 * element_bytes(wide), a); }

Reg VectorOps::narrow(Type from, Type to, bool is_unsigned, Reg a) {
  if (to == Type::i32) return emit(kIdXtn_v, s2, (from == Type::f64 ? truncated(true, 32, a) : a).as(d2));
  if (from == Type::f64) return emit(kIdFcvtn_v, s2, a.as(d2));
  // Through f64, it would round twice.
  const auto converted = [&](int lane) {
    return emit(is_unsigned ? kIdUcvtf_v : kIdScvtf_v, s1, lane_of(true, a, lane));
  };
  const Reg first = converted(0);
  return layout.lanes == 1 ? first : lanewise(kIdZip1_v, s4, first, converted(1));
}

Reg VectorOps::widen(Type from, Type to, bool is_unsigned, Reg a) {
  if (from == Type::f32) {
    const Reg wide = emit(kIdFcvtl_v, d2, a.as(s2));
    return to == Type::f64 ? wide : to_integer(true, wide);
  }
  const Reg wide = emit(is_unsigned ? kIdUxtl_v : kIdSxtl_v, d2, a.as(s2));
  return to == Type::i64 ? wide : to_float(true, false, wide);
}

}  // namespace jacana::arm64
