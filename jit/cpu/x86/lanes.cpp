#include "jit/cpu/x86/lanes.hpp"

namespace jacana::x86 {

void Lanes::activate_first(Reg count) {
  Program& program = ops_.program;
  units_ = 1;
  is_masked_ = true;
  if (layout_.evex) {
    std::vector<std::uint32_t> low_bits;
    for (int i = 0; i <= layout_.lanes; ++i) low_bits.push_back((1U << i) - 1);
    Address entry = program.table(low_bits);
    entry.index = count;
    entry.shift = 2;
    active_[0] = make(false, true, [&](int) { return program.mask({.id = kIdKmovw, .address = entry}); });
    active_[1] = resize_mask(active_[0], true);
    return;
  }
  for (const bool wide : {false, true}) {
    const Value lane = numbers(wide);
    const Value limit = splat(wide, count);
    active_[wide ? 1 : 0] = make(
        wide, true, [&](int part) { return ops_.compare_integers(Op::less, wide, lane[part], limit[part]); });
  }
}

void Lanes::activate_all() {
  units_ = layout_.units;
  is_masked_ = false;
}

Value Lanes::numbers(bool wide) {
  return make(wide, layout_.lanes > 1, [&](int part) {
    std::vector<std::uint32_t> words(layout_.bytes(wide) / 4);
    const int lanes = layout_.part_lanes(wide);
    for (int lane = 0; lane < lanes; ++lane) words[wide ? 2 * lane : lane] = (part * lanes) + lane;
    return ops_.program.vector_constant(words);
  });
}

Value Lanes::splat(bool wide, Reg index) {
  Program& program = ops_.program;
  const int bytes = layout_.bytes(wide);
  if (layout_.evex && layout_.lanes > 1) {
    const Id id = wide ? kIdVpbroadcastq : kIdVpbroadcastd;
    return Value::uniform(wide, program.vector(bytes, {.id = id, .a = index.as(element_bytes(wide))}));
  }
  return Value::uniform(wide,
                        ops_.broadcast_first(wide, program.vector(16, {.id = kIdVmovq, .a = index}), bytes));
}

Value Lanes::convert(const Value& value, Type from, Type to, bool is_unsigned) {
  const bool wide = ir::is_wide(to);
  const int split = layout_.split(true);
  return make(wide, !value.is_uniform(), [&](int part) {
    if (wide == value.wide) {
      return ir::is_float(to) ? ops_.to_float(wide, is_unsigned, value[part])
                              : ops_.to_integer(wide, value[part]);
    }
    if (wide) {
      const Reg source = value[part / split];
      return ops_.widen(from, to, is_unsigned, ops_.extract(source, source.bytes() / split, part % split));
    }
    const Reg low = ops_.narrow(from, to, is_unsigned, value[part * split]);
    if (split == 1) return low;
    return ops_.concatenate(
        low, value.is_uniform() ? low : ops_.narrow(from, to, is_unsigned, value[(2 * part) + 1]));
  });
}

Value Lanes::resize_mask(const Value& mask, bool wide) {
  if (mask.wide == wide) return mask;
  Program& program = ops_.program;
  if (const auto bits = program.constant_bits(mask[0]); bits && mask.is_uniform()) {
    return Value::uniform(wide, ops_.mask_constant(*bits != 0, layout_.bytes(wide)));
  }
  if (!layout_.evex) return convert(mask, integer_type(mask.wide), integer_type(wide), false);
  if (layout_.split(true) == 1) return {mask.parts, wide};
  return make(wide, !mask.is_uniform(), [&](int part) {
    if (!wide) return program.mask({.id = kIdKunpckbw, .a = mask[(2 * part) + 1], .b = mask[2 * part]});
    const Reg source = mask[part / 2];
    return part % 2 == 0 ? source : program.mask({.id = kIdKshiftrw, .a = source, .immediate = 8});
  });
}

Value Lanes::only_active(const Value& mask) {
  if (!is_masked()) return mask;
  return make(mask.wide, true, [&](int part) {
    return ops_.binary(Op::bit_and, Type::mask, active(mask.wide)[part], mask[part]);
  });
}

void Lanes::test_any(const Value& mask) {
  const Value wanted = mask.is_uniform() ? mask : only_active(mask);
  Reg any = wanted[0];
  for (int part = 1; part < part_count(mask.wide) && !wanted.is_uniform(); ++part) {
    any = ops_.binary(Op::bit_or, Type::mask, any, wanted[part]);
  }
  ops_.test_any(mask.wide, any);
}

Value Lanes::fold(Op op, Type type, const Value& value) {
  if (layout_.lanes == 1) return value;
  const bool wide = value.wide;
  std::array parts = value.parts;
  for (int half = part_count(wide) / 2; half > 0; half /= 2) {
    for (int part = 0; part < half; ++part)
      parts[part] = ops_.binary(op, type, parts[part], parts[part + half]);
  }
  const int bytes = layout_.bytes(wide);
  if (type != Type::mask)
    return Value::uniform(wide, ops_.broadcast_first(wide, ops_.fold(op, type, parts[0]), bytes));
  const Reg zero = ops_.program.splat_constant(wide, 0, bytes);
  const Reg bits = ops_.select(wide, parts[0], ops_.splat(wide, 1, zero), zero);
  const Reg folded = ops_.broadcast_first(wide, ops_.fold(op, integer_type(wide), bits), bytes);
  return Value::uniform(wide, ops_.compare_integers(Op::less, wide, zero, folded));
}

}  // namespace jacana::x86
