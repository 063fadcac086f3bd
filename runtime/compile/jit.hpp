#pragma once

#include "jacana/function.hpp"
#include "jit/exec/program.hpp"
#include "runtime/core/effects.hpp"

namespace jacana::trace {

/// The program's inputs are the function's, and then the constants.
struct Compiled {
  std::shared_ptr<const exec::Program> program;
  std::vector<ir::Buffer> constants;
};

struct LoweredAlone {
  Lowered lowered;
  Types results;
};

/// Traces a function that must depend on nothing but its arguments and constants.
LoweredAlone lower_alone(std::string_view operation, const Function& f, const Tensors& arguments);

}  // namespace jacana::trace
