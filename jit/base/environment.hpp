#pragma once

#include <cstdint>
#include <string_view>

namespace jacana::base {

/// Empty if the variable is not set.
std::string_view environment(const char* name);
/// Throws `ValueError` if it is set to anything but a whole number.
std::int64_t environment_number(const char* name, std::int64_t otherwise);

}  // namespace jacana::base
