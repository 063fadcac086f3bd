#include "runtime/core/nesting.hpp"

#include <fmt/core.h>

#include "jacana/error.hpp"

namespace jacana::trace {

void check_nesting(std::string_view transform, std::size_t depth) {
  constexpr std::size_t deepest = 200;
  if (depth < deepest) return;
  throw ValueError(fmt::format("{}: transforms are nested more than {} deep. Does the function call itself?",
                               transform, deepest));
}

}  // namespace jacana::trace
