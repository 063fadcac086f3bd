#pragma once

#include "tools/driver/language/names.hpp"
#include "tools/driver/language/syntax.hpp"

namespace jacana::driver {

/// Those of `names` that occur at or under `node`.
Names mentioned_in(const Node& node, const Names& names);

/// The value of a `def` or a `lambda`. It copies the locals that it mentions, so no cycle of references can
/// form, and looks globals up when it runs.
tools::Value make_function(const ProgramPtr& program, const Node& definition, Names& globals, Names* locals);

/// "f(x, y)", if the value is such a function.
std::optional<std::string> script_signature(const tools::Value& value);

}  // namespace jacana::driver
