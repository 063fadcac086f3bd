#pragma once

#include <cstddef>
#include <string_view>

namespace jacana::trace {

/// Refuses a transform that would be one more than `depth` deep, if that is past the limit. Transforms call
/// one another, and so do the rules of nested bodies, so this bounds the depth of the stack.
void check_nesting(std::string_view transform, std::size_t depth);

}  // namespace jacana::trace
