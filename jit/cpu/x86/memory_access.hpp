#pragma once

#include "jit/cpu/x86/vector_ops.hpp"

namespace jacana::x86 {

/// Writes the code of one run of accesses. A row is what one lane touches: an element for each access.
///
/// Contiguous rows of one element are plain vectors, and short constant strides are vectors and permutes.
/// Other rows are moved one at a time and transposed in registers. There, a lane that must not touch memory
/// has its address replaced by a harmless one, so tails need no branch.
class MemoryAccess {
 public:
  /// `access` is that of the lowest displacement. `values` holds the lowered values, by id.
  MemoryAccess(VectorOps& ops, Lanes& lanes, const ir::Access& access, std::span<const Value> values);

  void load(std::span<Value> columns);
  void store(std::span<const Value> columns);
  void accumulate(const Value& value);
  /// For use outside vector loops.
  void store_first_lane(Reg value);
  void accumulate_first_lane(Reg value) { add_to(element(0), value); }

 private:
  static Id move_low_bytes(int bytes);
  /// Where lane 0 has element `position`, its `lane_offset` aside.
  Address element(std::int64_t position);
  Address advance(Address address, std::int64_t elements);
  Reg pointer_to(const Address& address);
  /// The lanes of a part that may touch memory, or no register if all may.
  Reg guard(int part) const { return is_guarded_ ? guard_[part] : Reg{}; }
  /// `address`, or if none of `lanes` is set in `bits`, one that reads as zeros or can be written freely.
  Address guarded(const Address& address, Reg bits, int lanes, bool writes);
  /// Calls `visit(lane, address)` with each row of a part, from `column` on.
  template <class Visit>
  void for_each_row(int part, int column, bool writes, Visit visit);

  bool moves_whole_vectors() const;
  Reg load_vector(const Address& address, Reg mask);
  void store_vector(const Address& address, Reg value, Reg mask);
  Value load_uniform();
  Reg load_element(const Address& address);
  void add_to(const Address& address, Reg value);

  bool permutes(std::size_t columns) const;
  /// For each element of the vectors that cover a part's rows: `column * lanes + lane`, or -1 in a gap.
  std::vector<int> owners(std::size_t columns) const;
  Address covering_vector(int part, int number);
  Reg gap_mask(std::span<const int> owners);
  void load_permuted(int part, std::span<Value> columns);
  void store_permuted(int part, std::span<const Value> columns);

  Reg gather(int part);
  Reg load_small_rows(int part);
  void store_small_rows(int part, Reg value);
  void accumulate_rows(int part, Reg value);
  void load_rows(int part, int first_column, std::span<Value> columns);
  void store_rows(int part, int first_column, std::span<const Value> columns);

  VectorOps& ops_;
  Program& program_;
  const Layout& layout_;
  Lanes& lanes_;
  const ir::Access& access_;
  std::span<const Value> values_;
  int size_;  ///< Of an element in memory.
  bool wide_;
  int bytes_;  ///< Of a part in its register.
  int part_lanes_;
  bool is_guarded_;
  Value guard_;
};

}  // namespace jacana::x86
