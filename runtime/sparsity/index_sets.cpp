#include "runtime/sparsity/index_sets.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace jacana::sparse {

std::span<const SetId> IndexSets::members_of(SetId set) const {
  const std::size_t position = set - columns_ - 1;
  return std::span(members_).subspan(starts_[position], starts_[position + 1] - starts_[position]);
}

std::span<const SetId> IndexSets::parts_of(const SetId& set) const {
  constexpr std::size_t most_copied = 32;
  if (set > columns_ && members_of(set).size() <= most_copied) return members_of(set);
  return {&set, set == 0 ? 0U : 1U};
}

SetId IndexSets::keep_scratch() {
  if (scratch_.size() <= 1) return scratch_.empty() ? 0 : scratch_[0];
  if (std::ssize(members_) + std::ssize(scratch_) > room_) throw Full();
  members_.insert(members_.end(), scratch_.begin(), scratch_.end());
  starts_.push_back(members_.size());
  return static_cast<SetId>(columns_ + starts_.size() - 1);
}

SetId IndexSets::united(SetId a, SetId b) {
  if (a == b || b == 0) return a;
  if (a == 0) return b;
  const std::span<const SetId> left = parts_of(a);
  const std::span<const SetId> right = parts_of(b);
  scratch_.clear();
  std::ranges::set_union(left, right, std::back_inserter(scratch_));
  if (scratch_.size() == left.size()) return a;
  return scratch_.size() == right.size() ? b : keep_scratch();
}

SetId IndexSets::united(std::span<const SetId> sets) {
  if (sets.size() <= 2) return sets.empty() ? 0 : united(sets.front(), sets.back());
  scratch_.clear();
  SetId previous = 0;
  SetId largest = 0;
  for (const SetId& set : sets) {
    if (set == previous) continue;
    previous = set;
    const std::span<const SetId> parts = parts_of(set);
    scratch_.insert(scratch_.end(), parts.begin(), parts.end());
    if (parts.size() > parts_of(largest).size()) largest = set;
  }
  if (!std::ranges::is_sorted(scratch_)) std::ranges::sort(scratch_);
  scratch_.erase(std::ranges::unique(scratch_).begin(), scratch_.end());
  return scratch_.size() == parts_of(largest).size() ? largest : keep_scratch();
}

void IndexSets::append_columns(SetId set, std::vector<std::int32_t>& columns) {
  if (set == 0) return;
  visits_.resize(columns_ + starts_.size());
  if (++walk_ == 0) {
    std::ranges::fill(visits_, 0);
    walk_ = 1;
  }
  const std::ptrdiff_t first = std::ssize(columns);
  scratch_.clear();
  const auto meet = [&](SetId member) {
    if (std::exchange(visits_[member], walk_) == walk_) return;
    if (member > columns_) return scratch_.push_back(member);
    columns.push_back(static_cast<std::int32_t>(member - 1));
  };
  meet(set);
  while (!scratch_.empty()) {
    const SetId next = scratch_.back();
    scratch_.pop_back();
    for (const SetId member : members_of(next)) meet(member);
  }
  if (!std::is_sorted(columns.begin() + first, columns.end()))
    std::sort(columns.begin() + first, columns.end());
}

bool IndexSets::are_equal(std::span<const SetId> a, std::span<const SetId> b) {
  std::vector<std::int32_t> left;
  std::vector<std::int32_t> right;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || (i > 0 && a[i] == a[i - 1] && b[i] == b[i - 1])) continue;
    left.clear();
    right.clear();
    append_columns(a[i], left);
    append_columns(b[i], right);
    if (left != right) return false;
  }
  return true;
}

std::optional<Pattern> IndexSets::pattern_of(std::span<const SetId> sets, std::int64_t most_entries) {
  Pattern pattern{static_cast<std::int32_t>(columns_)};
  if (sets.empty()) return pattern;
  // A few rows tell a dense matrix, long before its entries would fill the memory.
  std::array<std::int64_t, 15> lengths{};
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    append_columns(sets[(2 * i + 1) * sets.size() / (2 * lengths.size())], pattern.indices);
    lengths[i] = std::ssize(pattern.indices);
    pattern.indices.clear();
  }
  std::ranges::sort(lengths);
  if (lengths[lengths.size() / 2] * std::ssize(sets) / 2 > most_entries) return std::nullopt;

  pattern.indptr.reserve(sets.size() + 1);
  pattern.indices.reserve(lengths[0] * sets.size());
  for (const SetId set : sets) {
    append_columns(set, pattern.indices);
    if (std::ssize(pattern.indices) > most_entries) return std::nullopt;
    pattern.indptr.push_back(static_cast<std::int32_t>(pattern.indices.size()));
  }
  return pattern;
}

}  // namespace jacana::sparse
