#pragma once

#include <initializer_list>
#include <random>

#include "tests/jit/cpu/random_kernel.hpp"

namespace jacana::testing {

/// Appends random lanewise instructions to a kernel, and knows which values are visible.
/// It writes the IR directly, since `ScalarBuilder` would fold away the odd cases.
class RandomValues {
 public:
  RandomValues(std::uint64_t seed, bool is_derivative, ir::Kernel& kernel);

  /// From `low` to `high`, both included.
  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  bool one_in(int count) { return between(1, count) == 1; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
  }
  /// Not a mask. Each kernel favours one width, so that both register layouts come up.
  ir::Type number_type();
  /// Often at an edge of the type's range, or where roundings tie.
  std::uint64_t bits(ir::Type type);

  ir::ValueId emit(ir::Op op, ir::Type type, ir::ValueId a = ir::no_value, ir::ValueId b = ir::no_value,
                   ir::ValueId c = ir::no_value, std::int64_t immediate = 0);
  ir::ValueId constant(ir::Type type, std::int64_t bits);
  ir::Type type_of(ir::ValueId id) const { return kernel_.instructions[id].type; }
  /// A visible value, or a constant.
  ir::ValueId pick(ir::Type type);
  void add_operation();

  /// What `pick` chooses from.
  std::vector<ir::ValueId> visible;

 private:
  double real(ir::Type type);
  ir::ValueId plain_nan(ir::ValueId value);
  ir::ValueId float_operation(ir::Type type);
  ir::ValueId integer_operation(ir::Type type);
  ir::ValueId mask_operation();
  ir::ValueId conversion(ir::Type type);
  ir::ValueId lookup(ir::Type type);

  std::mt19937_64 random_;
  bool is_derivative_;
  ir::Kernel& kernel_;
  int wide_share_;
};

}  // namespace jacana::testing
