#pragma once

#include <functional>

#include "jit/schedule/schedule.hpp"

namespace jacana::passes {

/// Each group in the order in which it runs, with its loops and the nodes that it loads, computes and stores.
std::string to_string(const Fusion& fusion);

/// Each step with the slots that it reads and writes, and then each slot with its place.
std::string to_string(const Schedule& schedule);

/// Each step with its notes, and each kernel with what `code_of` gives for it.
std::string listing(const Schedule& schedule, const std::function<std::string(const Launch&)>& code_of);

}  // namespace jacana::passes
