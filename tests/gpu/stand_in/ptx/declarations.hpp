#pragma once

#include "tests/gpu/stand_in/ptx/decoder.hpp"

namespace jacana::test_gpu {

struct Variable {
  std::string name;
  size_t alignment;
  size_t element_size;
  size_t size;
};

struct Function {
  std::vector<Variable> parameters;  // The results come first.
  size_t body;                       // Its cursor.
};
using Functions = std::map<std::string_view, Function>;

Type read_type(Tokens& tokens);
/// After the state space: `.align 8 .b8 name[24]`.
Variable read_variable(Tokens& tokens);
/// Appends a variable to a space that has `used` bytes.
Symbol place(const Variable& variable, Space space, size_t& used);

/// Fills the decoder's kernel from the body of its entry, inlining the functions that it calls.
void decode_entry(Decoder& decoder, const Functions& functions);

}  // namespace jacana::test_gpu
