#pragma once

#include <exception>
#include <optional>

#include "runtime/sparsity/pattern.hpp"

namespace jacana::sparse {

/// 0 is the empty set, and column + 1 the set of that column alone.
using SetId = std::uint32_t;
using SetIds = std::vector<SetId>;

/// Immutable sets of columns. A union copies the members of a small set, but only refers to a large one. So a
/// sum that is broadcast, or a running sum, takes room for its elements and not for its dense Jacobian.
class IndexSets {
 public:
  /// What a union throws when the sets would hold more than `room` members in all.
  struct Full : std::exception {};

  /// With no more room than 2^32, the ids cannot run out.
  IndexSets(std::int32_t columns, std::int64_t room) : columns_(columns), room_(room) {}

  SetId united(SetId a, SetId b);
  SetId united(std::span<const SetId> sets);

  bool are_equal(std::span<const SetId> a, std::span<const SetId> b);
  /// A row for each set; nothing if that takes more entries than these.
  std::optional<Pattern> pattern_of(std::span<const SetId> sets, std::int64_t most_entries);

 private:
  /// Ascending: columns first, then large sets.
  std::span<const SetId> members_of(SetId set) const;
  /// What a set brings to a union: its members, or itself.
  std::span<const SetId> parts_of(const SetId& set) const;
  /// The set of what is in `scratch_`.
  SetId keep_scratch();
  /// Ascending.
  void append_columns(SetId set, std::vector<std::int32_t>& columns);

  SetId columns_;
  std::int64_t room_;
  SetIds members_;
  std::vector<std::size_t> starts_ = {0};
  SetIds scratch_;
  /// For each set, the last walk that met it.
  std::vector<std::uint32_t> visits_;
  std::uint32_t walk_ = 0;
};

}  // namespace jacana::sparse
