#pragma once

#include <functional>
#include <string>

namespace jacana::testing {

/// What `work` returns in a child of fork, or else how that ended. What it compiles stays in the child.
std::string in_child(const std::function<std::string()>& work);

}  // namespace jacana::testing
