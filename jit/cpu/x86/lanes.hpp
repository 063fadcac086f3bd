#pragma once

#include "jit/cpu/x86/vector_ops.hpp"

namespace jacana::x86 {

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

/// Operations on whole values, and the record of which lanes are active.
class Lanes {
 public:
  explicit Lanes(VectorOps& ops) : ops_(ops), layout_(ops.layout), units_(layout_.units) {}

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
  Value splat(bool wide, Reg index);
  Value convert(const Value& value, Type from, Type to, bool is_unsigned);
  Value resize_mask(const Value& mask, bool wide);
  /// `mask`, without the inactive lanes.
  Value only_active(const Value& mask);
  /// Clears the zero flag if `mask` holds in some active lane.
  void test_any(const Value& mask);
  Value fold(Op op, Type type, const Value& value);

 private:
  VectorOps& ops_;
  const Layout& layout_;
  int units_;
  std::array<Value, 2> active_;
  bool is_masked_ = false;
};

}  // namespace jacana::x86
