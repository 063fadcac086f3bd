#include "tools/table/closure.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jacana::tools {

std::vector<std::size_t> argument_positions(const std::vector<int>& argnums, std::size_t count,
                                            std::string_view what) {
  std::vector<std::size_t> positions;
  for (const int argnum : argnums) {
    const std::size_t position = argnum < 0 ? count + argnum : argnum;
    if (position >= count) {
      throw ValueError(
          fmt::format("{} names argument {}, but the call has {} positional arguments. "
                      "Pass that argument by position.",
                      what, argnum, count));
    }
    if (std::ranges::find(positions, position) != positions.end()) {
      throw ValueError(fmt::format("{} names argument {} twice. List it once.", what, position));
    }
    positions.push_back(position);
  }
  return positions;
}

}  // namespace jacana::tools
