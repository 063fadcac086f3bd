#include "jit/kernel/kernel.hpp"

#include <fmt/core.h>

#include <bit>

namespace jacana::ir {
namespace {

std::string constant_text(Type type, std::int64_t bits) {
  if (type == Type::f64) return fmt::format("{}", std::bit_cast<double>(bits));
  if (type == Type::f32) return fmt::format("{}", std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
  return std::to_string(type == Type::i32 ? static_cast<std::int32_t>(bits) : bits);
}

std::string access_text(const Access& access) {
  constexpr std::array storages = {"i8", "u8", "i16", "u16", "i32", "i64", "f16", "f32", "f64"};
  const bool moved = access.base != no_value;
  std::string text = fmt::format(" {} {}{}[", storages[static_cast<int>(access.storage)], moved ? "%" : "arg",
                                 moved ? access.base : access.buffer);
  if (access.offset != no_value) text += fmt::format("%{} + ", access.offset);
  if (access.stride != no_value) text += fmt::format("lane * %{} + ", access.stride);
  if (access.constant_stride != 0) text += fmt::format("lane * {} + ", access.constant_stride);
  if (access.lane_offset != no_value) text += fmt::format("%{} + ", access.lane_offset);
  text += fmt::format("{}]", access.displacement);
  if (access.mask != no_value) text += fmt::format(" if %{}", access.mask);
  return text;
}

std::string immediate_text(const Kernel& kernel, const Instruction& instruction) {
  if (is_memory(instruction.op)) return access_text(kernel.accesses[instruction.immediate]);
  switch (instruction.op) {
    case Op::constant: return " " + constant_text(instruction.type, instruction.immediate);
    case Op::argument:
    case Op::address:
    case Op::poll:
    case Op::lookup: return fmt::format(" {}", instruction.immediate);
    case Op::fold_lanes: return fmt::format(" {}", to_string(static_cast<Op>(instruction.immediate)));
    default: return "";
  }
}

}  // namespace

std::string_view to_string(Op op) {
  // clang-format off
  constexpr std::array names = {
      "constant", "argument", "range_begin", "range_end", "lane", "splat", "to_index", "address",
      "add", "sub", "mul", "min", "max",
      "div", "sqrt", "fma", "mul_or_zero", "fma_or_zero", "floor", "ceil", "trunc", "round", "round_f16",
      "div_signed", "div_unsigned", "rem_signed", "rem_unsigned", "mul_high_unsigned",
      "shift_left", "shift_right_logical", "shift_right_arithmetic",
      "unlikely", "and", "or", "xor",
      "equal", "not_equal", "less", "less_equal", "less_unsigned", "select",
      "bitcast", "convert", "convert_unsigned", "lookup", "fold_lanes", "shuffle",
      "load", "store", "accumulate", "atomic_add", "atomic_max", "cell", "get", "set",
      "barrier", "poll", "call",
      "loop", "vector_loop", "if_any", "repeat", "end"};
  // clang-format on
  static_assert(names.size() == static_cast<std::size_t>(Op::end) + 1);
  return names[static_cast<int>(op)];
}

std::string_view to_string(Type type) {
  constexpr std::array names = {"none", "index", "mask", "i32", "i64", "f32", "f64"};
  return names[static_cast<int>(type)];
}

std::string to_string(const Kernel& kernel) {
  std::string text;
  std::size_t depth = 1;
  for (std::size_t id = 0; id < kernel.instructions.size(); ++id) {
    const Instruction& instruction = kernel.instructions[id];
    if (instruction.op == Op::end) --depth;
    text.append(2 * depth, ' ');
    if (instruction.type != Type::none) text += fmt::format("%{}: {} = ", id, to_string(instruction.type));
    text += to_string(instruction.op);
    for (const ValueId operand : instruction.operands) {
      if (operand != no_value) text += fmt::format(" %{}", operand);
    }
    text += immediate_text(kernel, instruction) + '\n';
    if (opens_region(instruction.op)) ++depth;
  }
  return text;
}

}  // namespace jacana::ir
