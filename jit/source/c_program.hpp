#pragma once

#include <span>

#include "jit/base/device.hpp"
#include "jit/graph/graph.hpp"

namespace jacana::source {

struct CProgram {
  std::string header;
  std::string source;
};

/// A graph as a C99 function that needs no library. Its first parameters are the function's arguments, which
/// have these names, and the rest hold `constants`. The source includes the header as `name` and ".h".
///
/// Throws `ValueError` if the graph calls a routine, or if a name is not free for use in C and in C++.
CProgram c_program(const ir::Graph& graph, const std::string& name,
                   std::span<const std::string> argument_names, std::span<const ir::TensorType> arguments,
                   std::span<const ir::Buffer> constants);

/// Whether it is an identifier that neither language, nor the generated header, has taken.
bool is_free_identifier(std::string_view name);

}  // namespace jacana::source
