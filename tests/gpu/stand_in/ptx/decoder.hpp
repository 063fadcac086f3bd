#pragma once

#include <map>
#include <unordered_map>

#include "tests/gpu/stand_in/ptx/tokens.hpp"
#include "tests/gpu/stand_in/ptx/types.hpp"
#include "tests/gpu/stand_in/ptx/warp.hpp"

namespace jacana::test_gpu {

/// A register, or a variable with its address.
struct Symbol {
  bool is_register;
  uint64_t value;
  Space space = Space::global;
};
using Scope = std::unordered_map<std::string, Symbol>;

struct Address {
  Slot base;
  int64_t offset;
  Space space;
};

/// Turns the statement at the cursor into instructions of a kernel.
///
/// To teach it an instruction, add a line to one of the `decode_` functions below. That line takes the
/// modifiers that it understands, then the operands from left to right. Whatever is left is refused.
class Decoder {
 public:
  Decoder(Tokens& tokens, Kernel& kernel, Scope globals);

  /// With the cursor after the opcode.
  void statement(std::string_view opcode);

  bool is(std::string_view operation) const { return operation_ == operation; }
  bool take(std::string_view modifier);
  /// The last type in the opcode, and the first.
  Type type() const;
  Type first_type() const;
  /// Takes .rn, .rz, .rm or .rp. A directed mode holds until the statement ends.
  bool take_rounding();
  std::optional<Space> take_space();

  /// A register of the other width is converted, as loads, stores and conversions allow.
  Slot output(Type type);
  Slot input(Type type);
  /// The predicate after `|`, or one that nobody reads.
  Slot second_output();
  Address address(Space space);
  Slot literal(uint64_t bits, Type type);
  Slot new_slot(Type type);

  /// Returns true, as does a `decode_` function that knows the instruction.
  bool emit(Handler run, std::initializer_list<Slot> outputs, std::initializer_list<Slot> inputs,
            int64_t immediate = 0);
  bool emit(Instruction instruction);

  /// Emits a function of each lane, given as a lambda whose signature has the types of the operands.
  template <class Function>
  bool map(Function) {
    return map_operands(&Function::operator());
  }
  /// The same, for operands that have been taken.
  template <class Function>
  bool map(Slot output, std::initializer_list<Slot> inputs, Function) {
    return emit(handler_of(&Function::operator()), {output}, inputs);
  }

  const Symbol& symbol(std::string_view name) const;

  Tokens& tokens;
  Kernel& kernel;
  std::vector<Scope> scopes;
  std::vector<bool> wide = std::vector<bool>(special_slots);  // Of each slot.

 private:
  template <class Function, class Result, class... Inputs>
  static Handler handler_of(Result (Function::*)(Inputs...) const) {
    return lanewise<Function, Result, Inputs...>;
  }
  template <class Function, class Result, class... Inputs>
  bool map_operands(Result (Function::*call)(Inputs...) const) {
    return take_operands(handler_of(call), type_of<Result>, {type_of<Inputs>...});
  }
  bool take_operands(Handler run, Type result, std::initializer_list<Type> inputs);
  void split(std::string_view opcode);

  std::string_view operation_;
  std::vector<std::string_view> modifiers_;
  std::vector<Type> types_;
  std::vector<Instruction> afterwards_;
  std::map<std::pair<uint64_t, bool>, Slot> literals_;
};

bool decode_moves(Decoder& decoder);
bool decode_integer(Decoder& decoder);
bool decode_bitwise(Decoder& decoder);
bool decode_floating(Decoder& decoder);
bool decode_comparison(Decoder& decoder);
bool decode_conversion(Decoder& decoder);
bool decode_access(Decoder& decoder);
bool decode_collective(Decoder& decoder);

/// Lets the registers that live within one basic block share slots, so that a long kernel stays in the cache.
void reuse_slots(Kernel& kernel, const std::vector<bool>& wide, const std::vector<uint32_t>& block_starts);

}  // namespace jacana::test_gpu
