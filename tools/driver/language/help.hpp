#pragma once

#include "tools/table/value.hpp"

namespace jacana::driver {

/// Of a function, a class, a namespace or a value. A string is searched for, and None gives an overview.
std::string help_text(const tools::Value& topic);

}  // namespace jacana::driver
