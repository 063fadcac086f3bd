#pragma once

#include <string>
#include <vector>

namespace jacana::io {

/// The positions of the names that `wanted` may stand for, by the strictest of these that finds any: the same
/// text; the same without a unit, as in "t (s)"; the same but for case, accents, spaces and underscores.
std::vector<std::size_t> matching_names(const std::vector<std::string>& names, const std::string& wanted);

}  // namespace jacana::io
