#include "tests/gpu/stand_in/ptx/declarations.hpp"

#include <algorithm>

namespace jacana::test_gpu {

Type read_type(Tokens& tokens) {
  const std::string_view name = tokens.next();
  if (const auto type = parse_type(name.substr(1))) return *type;
  tokens.refuse("unknown type", name);
}

Variable read_variable(Tokens& tokens) {
  size_t alignment = tokens.accept(".align") ? tokens.number() : 1;
  const size_t element_size = read_type(tokens).size;
  if (tokens.accept(".ptr")) {
    tokens.accept(".global");
    if (tokens.accept(".align")) tokens.number();
  }
  Variable variable{std::string(tokens.next()), std::max(alignment, element_size), element_size,
                    element_size};
  if (tokens.accept("[")) {
    variable.size *= tokens.at_number() ? tokens.number() : 0;
    tokens.expect("]");
  }
  return variable;
}

Symbol place(const Variable& variable, Space space, size_t& used) {
  const size_t offset = round_up(used, variable.alignment);
  used = offset + variable.size;
  return {false, offset, space};
}

}  // namespace jacana::test_gpu
