#pragma once

#include "tools/driver/language/names.hpp"

namespace jacana::driver {

/// Runs statements from the standard input until it ends, going on after errors. A terminal gets line
/// editing, history and completion. Returns false if the input is no terminal and some statement failed.
bool run_prompt(Names& globals);

}  // namespace jacana::driver
