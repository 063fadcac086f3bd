#include "jit/cpu/arm64/vector_ops.hpp"

namespace jacana::arm64 {

Reg VectorOps::compare_integers(Op op, bool wide, Reg a, Reg b) {
  const View view = vector_view(wide);
  switch (op) {
    case Op::equal: return lanewise(kIdCmeq_v, view, a, b);
    case Op::not_equal: return lanewise(kIdMvn_v, b16, lanewise(kIdCmeq_v, view, a, b));
    case Op::less: return lanewise(kIdCmgt_v, view, b, a);
    case Op::less_equal: return lanewise(kIdCmge_v, view, b, a);
    default: return lanewise(kIdCmhi_v, view, b, a);
  }
}

Reg VectorOps::by_lanes(bool wide, Reg a, Reg b, const std::function<Reg(Reg, Reg)>& compute) {
  Reg result;
  for (int lane = 0; lane < layout.part_lanes(wide); ++lane) {
    const Reg left = lane_of(wide, a, lane);
    const Reg value = compute(left, lane_of(wide, b, lane));
    result = lane == 0 ? splat_index(wide, value)
                       : program.vector(q, {.id = kIdIns_v,
                                            .a = value,
                                            .tied = result,
                                            .element = lane_view(element_bytes(wide), lane)});
  }
  return result;
}

Reg VectorOps::shift(Op op, bool wide, Reg a, Reg count) {
  const View view = vector_view(wide);
  const std::uint64_t width = wide ? 64 : 32;
  if (const auto known = program.constant_bits(count)) {
    const std::uint64_t bits = wide ? *known : *known & 0xffffffff;
    if (bits == 0) return a;
    if (bits >= width && op != Op::shift_right_arithmetic) return splat(wide, 0);
    const Id id = op == Op::shift_left ? kIdShl_v : op == Op::shift_right_logical ? kIdUshr_v : kIdSshr_v;
    return lanewise(id, view, a, {}, static_cast<std::int32_t>(std::min(bits, width - 1)));
  }
  // Only the lowest byte of a count is read, and a negative one shifts to the right.
  const Reg most = splat(wide, width);
  count = select(wide, compare_integers(Op::less_unsigned, wide, count, most), count, most);
  if (op != Op::shift_left) count = lanewise(kIdNeg_v, view, count);
  return lanewise(op == Op::shift_right_arithmetic ? kIdSshl_v : kIdUshl_v, view, a, count);
}

/// The processor's quotient is already 0 for a divisor of 0, and wraps.
Reg VectorOps::divide(Op op, bool wide, Reg a, Reg b) {
  const bool is_remainder = op == Op::rem_signed || op == Op::rem_unsigned;
  const Id id = op == Op::div_signed || op == Op::rem_signed ? kIdSdiv : kIdUdiv;
  const Reg result = by_lanes(wide, a, b, [&](Reg dividend, Reg divisor) {
    const Reg quotient =
        program.value(Bank::general, element_bytes(wide), {.id = id, .a = dividend, .b = divisor});
    if (!is_remainder) return quotient;
    return program.value(Bank::general, element_bytes(wide),
                         {.id = kIdMsub, .a = quotient, .b = divisor, .c = dividend});
  });
  return is_remainder
             ? and_not(integer_type(wide), compare_integers(Op::equal, wide, b, splat(wide, 0)), result)
             : result;
}

Reg VectorOps::integer_binary(Op op, bool wide, Reg a, Reg b) {
  const View view = vector_view(wide);
  const auto in_general = [&](Id id) {
    return by_lanes(true, a, b,
                    [&](Reg left, Reg right) { return program.general({.id = id, .a = left, .b = right}); });
  };
  switch (op) {
    case Op::add: return lanewise(kIdAdd_v, view, a, b);
    case Op::sub: return lanewise(kIdSub_v, view, a, b);
    case Op::mul: return wide ? in_general(kIdMul) : lanewise(kIdMul_v, view, a, b);
    case Op::min:
      return wide ? select(true, compare_integers(Op::less, true, a, b), a, b)
                  : lanewise(kIdSmin_v, view, a, b);
    case Op::max:
      return wide ? select(true, compare_integers(Op::less, true, b, a), a, b)
                  : lanewise(kIdSmax_v, view, a, b);
    case Op::mul_high_unsigned: {
      if (wide) return in_general(kIdUmulh);
      const Reg low = emit(kIdUmull_v, d2, a.as(s2), b.as(s2));
      return lanewise(kIdUzp2_v, s4, low, emit(kIdUmull2_v, d2, a.as(s4), b.as(s4)));
    }
    case Op::shift_left:
    case Op::shift_right_logical:
    case Op::shift_right_arithmetic: return shift(op, wide, a, b);
    default: return divide(op, wide, a, b);
  }
}

}  // namespace jacana::arm64
