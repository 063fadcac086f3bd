#pragma once

#include <map>
#include <string>
#include <vector>

namespace jacana::io {

/// A common symbol, or a quotient of them such as "m/s".
bool is_unit(std::string_view text);

/// Finds the columns of a table by their names.
class ColumnNames {
 public:
  explicit ColumnNames(const std::vector<std::string>& names);

  /// The positions of the names that `wanted` may stand for, by the strictest of these that finds any: the
  /// same text; the same without a unit, as in "t (s)"; the same but for case, accents, spaces and
  /// underscores.
  std::vector<std::size_t> matching(const std::string& wanted) const;

 private:
  std::map<std::string, std::vector<std::size_t>> exact_, unitless_;
  std::map<std::wstring, std::vector<std::size_t>> folded_;
};

}  // namespace jacana::io
