#pragma once

#include "tools/driver/language/names.hpp"

namespace jacana::driver {

/// Makes `jit` trace again when a global that its function has read is given another value.
void install_guards();

/// Tells the traces under way that a name was looked up in `globals`, whether or not it is there.
void note_global_read(const Names& globals, const std::string& name);
/// For each assignment to a global, or to an item of one.
void note_global_write(const std::string& name);

}  // namespace jacana::driver
