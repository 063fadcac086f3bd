#pragma once

#include <optional>

#include "jacana/function.hpp"

namespace jacana::testing {

/// Exports `f`, compiles that with warnings as errors, and calls it. Nothing if `export_c` refuses a routine.
/// $CC names the compiler.
std::optional<Tensors> run_exported(const Function& f, const Tensors& inputs, const Tensors& like_results);

}  // namespace jacana::testing
