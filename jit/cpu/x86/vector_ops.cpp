#include "jit/cpu/x86/vector_ops.hpp"

#include <cmath>
#include "jit/kernel/evaluate.hpp"

namespace jacana::x86 {
namespace {

// Predicates of vcmpps, all quiet.
constexpr int is_equal = 0;
constexpr int is_not_equal = 4;
constexpr int is_less = 17;
constexpr int is_less_or_equal = 18;

/// The immediate of vroundps. Bit 3 keeps it from signalling.
int rounding_mode(Op op) {
  switch (op) {
    case Op::floor: return 9;
    case Op::ceil: return 10;
    case Op::trunc: return 11;
    default: return 8;
  }
}

}  // namespace

Reg VectorOps::emit(Id id, Reg a, Reg b, std::int32_t immediate) {
  return program.vector(a.bytes(), {.id = id, .a = a, .b = b, .immediate = immediate});
}

Reg VectorOps::number(Type type, double value, Reg like) {
  return splat(ir::is_wide(type), ir::encode_number(type, value), like);
}

Step VectorOps::float_step(const FloatIds& ids, Type type, Reg a, Reg b, std::uint8_t traits) const {
  const bool wide = ir::is_wide(type);
  const bool scalar = layout.lanes == 1;
  const Id packed_id = wide ? ids.pd : ids.ps;
  const Id scalar_id = wide ? ids.sd : ids.ss;
  return {.id = scalar ? scalar_id : packed_id,
          .a = a,
          .b = b,
          .traits = static_cast<std::uint8_t>(traits | folds | (scalar ? one_lane : 0)),
          .element = static_cast<std::uint8_t>(element_bytes(wide))};
}

Reg VectorOps::lanewise(Id id, bool wide, Reg a, Reg b, std::uint8_t traits) {
  return program.vector(a.bytes(), {.id = id,
                                    .a = a,
                                    .b = b,
                                    .traits = static_cast<std::uint8_t>(traits | folds | maskable),
                                    .element = static_cast<std::uint8_t>(element_bytes(wide))});
}

Reg VectorOps::unary(Op op, Type type, Reg a) {
  const bool wide = ir::is_wide(type);
  if (op == Op::sqrt) {
    const FloatIds ids = {kIdVsqrtps, kIdVsqrtpd, kIdVsqrtss, kIdVsqrtsd};
    return program.vector(a.bytes(), float_step(ids, type, a, layout.lanes == 1 ? a : Reg{}, 0));
  }
  if (op == Op::round_f16) {
    const Reg halves =
        program.vector(std::max(16, a.bytes() / 2), {.id = kIdVcvtps2ph, .a = a, .immediate = 0});
    return program.vector(a.bytes(), {.id = kIdVcvtph2ps, .a = halves});
  }
  if (layout.evex) return emit(wide ? kIdVrndscalepd : kIdVrndscaleps, a, {}, rounding_mode(op));
  return emit(wide ? kIdVroundpd : kIdVroundps, a, {}, rounding_mode(op));
}

Reg VectorOps::binary(Op op, Type type, Reg a, Reg b) {
  if (op >= Op::bit_and && op <= Op::bit_xor) return logic(op, type, a, b);
  if (!ir::is_float(type)) return integer_binary(op, ir::is_wide(type), a, b);
  const auto apply = [&](const FloatIds& ids, std::uint8_t traits) {
    return program.vector(a.bytes(), float_step(ids, type, a, b, traits | maskable));
  };
  switch (op) {
    case Op::add: return apply({kIdVaddps, kIdVaddpd, kIdVaddss, kIdVaddsd}, commutes);
    case Op::sub: return apply({kIdVsubps, kIdVsubpd, kIdVsubss, kIdVsubsd}, 0);
    case Op::mul: return apply({kIdVmulps, kIdVmulpd, kIdVmulss, kIdVmulsd}, commutes);
    case Op::min: return apply({kIdVminps, kIdVminpd, kIdVminss, kIdVminsd}, 0);
    case Op::max: return apply({kIdVmaxps, kIdVmaxpd, kIdVmaxss, kIdVmaxsd}, 0);
    case Op::div: return divide_floats(type, a, b);
    default: return product_or_zero(type, a, b);
  }
}

Reg VectorOps::divide_floats(Type type, Reg a, Reg b) {
  if (const auto bits = program.constant_bits(b)) {
    const double divisor = ir::decode_float(type, *bits);
    int exponent = 0;
    const bool has_exact_inverse =
        std::abs(std::frexp(divisor, &exponent)) == 0.5 && std::abs(exponent) < 120;
    if (has_exact_inverse) return binary(Op::mul, type, a, number(type, 1 / divisor, a));
  }
  return program.vector(a.bytes(),
                        float_step({kIdVdivps, kIdVdivpd, kIdVdivss, kIdVdivsd}, type, a, b, maskable));
}

Reg VectorOps::product_or_zero(Type type, Reg a, Reg b) {
  const Reg zero = number(type, 0, a);
  const Reg first = compare_floats(type, a, zero, is_not_equal);
  const Reg second = compare_floats(type, b, zero, is_not_equal);
  const Reg neither_zero = logic(Op::bit_and, Type::mask, first, second);
  return select(ir::is_wide(type), neither_zero, binary(Op::mul, type, a, b), zero, true);
}

Reg VectorOps::multiply_add(Type type, Reg a, Reg b, Reg c, bool negate_product, bool negate_addend) {
  constexpr std::array<FloatIds, 4> variants = {{
      {kIdVfmadd132ps, kIdVfmadd132pd, kIdVfmadd132ss, kIdVfmadd132sd},
      {kIdVfmsub132ps, kIdVfmsub132pd, kIdVfmsub132ss, kIdVfmsub132sd},
      {kIdVfnmadd132ps, kIdVfnmadd132pd, kIdVfnmadd132ss, kIdVfnmadd132sd},
      {kIdVfnmsub132ps, kIdVfnmsub132pd, kIdVfnmsub132ss, kIdVfnmsub132sd},
  }};
  Step step = float_step(variants[(negate_product ? 2 : 0) + (negate_addend ? 1 : 0)], type, a, b, fused);
  step.c = c;
  return program.vector(a.bytes(), step);
}

Reg VectorOps::logic(Op op, Type type, Reg a, Reg b) {
  const auto which = static_cast<int>(op) - static_cast<int>(Op::bit_and);
  if (type == Type::mask && layout.evex) {
    // A comparison can take a mask, which saves the kand.
    const Step* comparison = op == Op::bit_and ? program.recent_definition(b) : nullptr;
    if (comparison != nullptr && comparison == &program.steps.back() && comparison->element != 0 &&
        !comparison->mask) {
      Step step = *comparison;
      step.mask = a;
      return program.mask(step);
    }
    return program.mask({.id = std::array{kIdKandw, kIdKorw, kIdKxorw}[which], .a = a, .b = b});
  }
  const bool wide = ir::is_wide(type);
  constexpr std::array narrow_ids = {kIdVandps, kIdVorps, kIdVxorps};
  constexpr std::array wide_ids = {kIdVandpd, kIdVorpd, kIdVxorpd};
  return lanewise(wide ? wide_ids[which] : narrow_ids[which], wide, a, b, commutes);
}

Reg VectorOps::and_not(Type type, Reg a, Reg b) {
  if (type == Type::mask && layout.evex) return program.mask({.id = kIdKandnw, .a = a, .b = b});
  return lanewise(ir::is_wide(type) ? kIdVandnpd : kIdVandnps, ir::is_wide(type), a, b);
}

Reg VectorOps::compare_floats(Type type, Reg a, Reg b, int predicate) {
  Step step = float_step({kIdVcmpps, kIdVcmppd, kIdVcmpss, kIdVcmpsd}, type, a, b, 0);
  step.immediate = predicate;
  return layout.evex ? program.mask(step) : program.vector(a.bytes(), step);
}

Reg VectorOps::compare(Op op, Type type, Reg a, Reg b) {
  if (!ir::is_float(type)) return compare_integers(op, ir::is_wide(type), a, b);
  constexpr std::array predicates = {is_equal, is_not_equal, is_less, is_less_or_equal};
  return compare_floats(type, a, b, predicates.at(static_cast<int>(op) - static_cast<int>(Op::equal)));
}

Reg VectorOps::select(bool wide, Reg mask, Reg a, Reg b, bool absorb) {
  const bool otherwise_zero = program.constant_bits(b) == 0;
  if (!layout.evex) {
    if (otherwise_zero) return logic(Op::bit_and, integer_type(wide), mask, a);
    if (program.constant_bits(a) == 0) return and_not(integer_type(wide), mask, b);
    return program.vector(a.bytes(), {.id = wide ? kIdVblendvpd : kIdVblendvps, .a = b, .b = a, .c = mask});
  }
  const auto element = static_cast<std::uint8_t>(element_bytes(wide));
  const Step* source = absorb ? program.recent_definition(a) : nullptr;
  if (source != nullptr && (source->traits & maskable) != 0 && source->element == element && !source->mask &&
      source->result == a) {
    Step step = *source;
    step.mask = mask;
    step.tied = otherwise_zero ? Reg{} : b;
    step.traits |= otherwise_zero ? zeroing : 0;
    return program.vector(a.bytes(), step);
  }
  return program.vector(a.bytes(), {.id = wide ? kIdVblendmpd : kIdVblendmps,
                                    .a = b,
                                    .b = a,
                                    .mask = mask,
                                    .traits = folds,
                                    .element = element});
}

Reg VectorOps::mask_constant(bool value, int bytes) {
  const std::uint32_t bits = value ? ~0U : 0;
  return layout.evex ? program.mask_constant(bits) : program.splat_constant(false, bits, bytes);
}

Reg VectorOps::first_lanes(Reg count) {
  std::vector<std::uint32_t> low_bits;
  for (int i = 0; i <= layout.lanes; ++i) low_bits.push_back((1U << i) - 1);
  Address entry = program.table(low_bits);
  entry.index = count;
  entry.shift = 2;
  return program.mask({.id = kIdKmovw, .address = entry});
}

Reg VectorOps::splat_index(bool wide, Reg index) {
  const int bytes = layout.bytes(wide);
  if (layout.evex && layout.lanes > 1)
    return program.vector(
        bytes, {.id = wide ? kIdVpbroadcastq : kIdVpbroadcastd, .a = index.as(element_bytes(wide))});
  return broadcast_first(wide, program.vector(16, {.id = kIdVmovq, .a = index}), bytes);
}

Reg VectorOps::mask_bits(bool wide, Reg mask) {
  const Id from_vector = wide ? kIdVmovmskpd : kIdVmovmskps;
  return program.value(Bank::general, 4, {.id = layout.evex ? kIdKmovw : from_vector, .a = mask});
}

void VectorOps::test_any(bool wide, Reg mask) {
  if (layout.lanes == 1) {
    program.effect({.id = kIdTest, .a = mask_bits(wide, mask), .immediate = 1});
  } else if (layout.evex) {
    program.effect({.id = layout.part_lanes(wide) == 16 ? kIdKortestw : kIdKortestb, .a = mask, .b = mask});
  } else {
    program.effect({.id = kIdVtestps, .a = mask, .b = mask});
  }
}

}  // namespace jacana::x86
