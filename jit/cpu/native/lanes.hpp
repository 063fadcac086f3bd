#pragma once

#include "jit/cpu/native/program.hpp"
#include "jit/kernel/kernel.hpp"

namespace jacana::native {

using ir::Op;
using ir::Type;

constexpr int element_bytes(bool wide) { return wide ? 8 : 4; }
constexpr Type integer_type(bool wide) { return wide ? Type::i64 : Type::i32; }

/// All lanes of a value, lowest first. If they are known to be equal, every part is the same register.
/// An index is a general register in the first part.
struct Value {
  static constexpr int most_parts = 8;

  std::array<Reg, most_parts> parts;
  bool wide = false;  ///< For a mask, the width of the elements that it can select.

  static Value uniform(bool wide, Reg reg) {
    Value value{.wide = wide};
    value.parts.fill(reg);
    return value;
  }

  bool is_uniform() const { return parts.front() == parts.back(); }
  Reg operator[](int part) const { return parts[part]; }
};

/// Operations on whole values, and the record of which lanes are active. `Ops` has those on single registers.
template <class Ops>
class BasicLanes {
 public:
  explicit BasicLanes(Ops& ops) : ops_(ops), layout_(ops.layout), units_(layout_.units) {}

  int part_count(bool wide) const { return units_ * layout_.split(wide); }

  /// The value whose parts are `part(0)`, `part(1)` and so on.
  template <class MakePart>
  Value make(bool wide, bool varies, MakePart part) const {
    if (!varies) return Value::uniform(wide, part(0));
    Value value{.wide = wide};
    for (int i = 0; i < part_count(wide); ++i) value.parts[i] = part(i);
    return value;
  }

  /// Until `activate_all`, values have only this many units.
  void use_units(int count) { units_ = count; }
  /// Until `activate_all`, there is one unit, whose first `count` lanes are active.
  void activate_first(Reg count);
  void activate_all();
  bool is_masked() const { return is_masked_; }
  /// The active lanes, if not all are.
  const Value& active(bool wide) const { return active_[wide ? 1 : 0]; }

  Value numbers(bool wide);
  Value splat(bool wide, Reg index) { return Value::uniform(wide, ops_.splat_index(wide, index)); }
  Value convert(const Value& value, Type from, Type to, bool is_unsigned);
  Value resize_mask(const Value& mask, bool wide);
  /// `mask`, without the inactive lanes.
  Value only_active(const Value& mask);
  /// Clears the zero flag if `mask` holds in some active lane.
  void test_any(const Value& mask);
  Value fold(Op op, Type type, const Value& value);

 private:
  Ops& ops_;
  const Layout& layout_;
  int units_;
  std::array<Value, 2> active_;
  bool is_masked_ = false;
};

template <class Ops>
void BasicLanes<Ops>::activate_first(Reg count) {
  units_ = 1;
  is_masked_ = true;
  if constexpr (Ops::may_have_mask_registers) {
    if (layout_.evex) {
      active_[0] = make(false, true, [&](int) { return ops_.first_lanes(count); });
      active_[1] = resize_mask(active_[0], true);
      return;
    }
  }
  for (const bool wide : {false, true}) {
    const Value lane = numbers(wide);
    const Value limit = splat(wide, count);
    active_[wide ? 1 : 0] = make(
        wide, true, [&](int part) { return ops_.compare_integers(Op::less, wide, lane[part], limit[part]); });
  }
}

template <class Ops>
void BasicLanes<Ops>::activate_all() {
  units_ = layout_.units;
  is_masked_ = false;
}

template <class Ops>
Value BasicLanes<Ops>::numbers(bool wide) {
  return make(wide, layout_.lanes > 1, [&](int part) {
    std::vector<std::uint32_t> words(layout_.bytes(wide) / 4);
    const int lanes = layout_.part_lanes(wide);
    for (int lane = 0; lane < lanes; ++lane) words[wide ? 2 * lane : lane] = (part * lanes) + lane;
    return ops_.program.vector_constant(words);
  });
}

template <class Ops>
Value BasicLanes<Ops>::convert(const Value& value, Type from, Type to, bool is_unsigned) {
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

template <class Ops>
Value BasicLanes<Ops>::resize_mask(const Value& mask, bool wide) {
  if (mask.wide == wide) return mask;
  Program& program = ops_.program;
  if (const auto bits = program.constant_bits(mask[0]); bits && mask.is_uniform()) {
    return Value::uniform(wide, ops_.mask_constant(*bits != 0, layout_.bytes(wide)));
  }
  if constexpr (Ops::may_have_mask_registers) {
    if (layout_.evex && layout_.split(true) == 1) return {mask.parts, wide};
    if (layout_.evex) {
      return make(wide, !mask.is_uniform(), [&](int part) {
        if (!wide) return ops_.join_masks(mask[2 * part], mask[(2 * part) + 1]);
        return part % 2 == 0 ? mask[part / 2] : ops_.upper_mask(mask[part / 2]);
      });
    }
  }
  return convert(mask, integer_type(mask.wide), integer_type(wide), false);
}

template <class Ops>
Value BasicLanes<Ops>::only_active(const Value& mask) {
  if (!is_masked()) return mask;
  return make(mask.wide, true, [&](int part) {
    return ops_.binary(Op::bit_and, Type::mask, active(mask.wide)[part], mask[part]);
  });
}

template <class Ops>
void BasicLanes<Ops>::test_any(const Value& mask) {
  const Value wanted = mask.is_uniform() ? mask : only_active(mask);
  Reg any = wanted[0];
  for (int part = 1; part < part_count(mask.wide) && !wanted.is_uniform(); ++part) {
    any = ops_.binary(Op::bit_or, Type::mask, any, wanted[part]);
  }
  ops_.test_any(mask.wide, any);
}

template <class Ops>
Value BasicLanes<Ops>::fold(Op op, Type type, const Value& value) {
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

}  // namespace jacana::native
