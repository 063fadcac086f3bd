#pragma once

#include <map>
#include <string>
#include <vector>

#include "jit/exec/mutex.hpp"

namespace jacana::io {

/// A common symbol, or a quotient of them such as "m/s".
bool is_unit(std::string_view text);

/// Finds the columns of a table by their names. Threads may share it.
class ColumnNames {
 public:
  explicit ColumnNames(std::vector<std::string> names);

  const std::vector<std::string>& all() const { return names_; }
  /// The positions of the names that `wanted` may stand for, by the strictest of these that finds any: the
  /// same text; the same without a unit, as in "t (s)"; the same but for case, accents, spaces and
  /// underscores.
  std::vector<std::size_t> matching(const std::string& wanted) const;

 private:
  template <class Key>
  using Positions = std::map<Key, std::vector<std::size_t>>;

  void index_loosely() const;

  std::vector<std::string> names_;
  Positions<std::string_view> exact_;
  // These are filled when a name is first not found exactly.
  mutable exec::Mutex mutex_;
  mutable Positions<std::string_view> unitless_;
  mutable Positions<std::wstring> folded_;
};

}  // namespace jacana::io
