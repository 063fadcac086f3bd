#pragma once

#include "jacana/function.hpp"
#include "jit/exec/program.hpp"
#include "runtime/core/tensor_data.hpp"

namespace jacana::trace {

/// The program's inputs are the function's, and then the constants.
struct Compiled {
  std::shared_ptr<const exec::Program> program;
  std::vector<ir::Buffer> constants;
};

struct CompiledAlone {
  Compiled compiled;
  Types results;
};

/// Traces and compiles a function that must depend on nothing but its arguments and constants.
CompiledAlone compile_alone(std::string_view operation, const Function& f, const Tensors& arguments);

}  // namespace jacana::trace
