#include "jit/cpu/x86/speculation.hpp"

#include <algorithm>

#include "jit/kernel/dead_code.hpp"
#include "jit/kernel/evaluate.hpp"

namespace jacana::x86 {
namespace {

using ir::Instruction;
using ir::no_value;
using ir::Op;
using ir::ValueId;

/// Whether a NaN among its float operands makes the result NaN, or else makes no difference to it.
bool carries_nan(const ir::Kernel& kernel, const Instruction& instruction) {
  switch (instruction.op) {
    case Op::store:
    case Op::set: return true;
    case Op::add:
    case Op::sub:
    case Op::mul:
    case Op::div:
    case Op::sqrt:
    case Op::fma:
    case Op::mul_or_zero:
    case Op::fma_or_zero:
    case Op::round_f16:
    case Op::select:
    case Op::convert:
    case Op::cell:
    case Op::get: return ir::is_float(instruction.type);
    case Op::fold_lanes: return static_cast<Op>(instruction.immediate) == Op::add;
    case Op::bit_xor: {
      const Instruction& bits = kernel.instructions[instruction.operands[1]];

      return bits.op == Op::constant && static_cast<std::uint64_t>(bits.immediate) == ir::sign_bit(bits.type);
    }
    default: return false;
  }
}

/// The values that must be right, since something that would hide a NaN depends on them.
std::vector<bool> find_exact(const ir::Kernel& kernel) {
  const auto count = static_cast<ValueId>(kernel.instructions.size());
  std::vector<ValueId> pending;
  std::vector<ValueId> next_set(count, no_value);  // Links each cell to its sets.
  for (ValueId id = 0; id < count; ++id) {
    const Instruction& instruction = kernel.instructions[id];
    if (!carries_nan(kernel, instruction)) pending.push_back(id);
    if (instruction.op != Op::set) continue;
    next_set[id] = next_set[instruction.operands[0]];
    next_set[instruction.operands[0]] = id;
  }
  std::vector<bool> exact(count);
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (id == no_value || exact[id]) continue;
    exact[id] = true;
    pending.push_back(next_set[id]);
    for (const ValueId operand : kernel.instructions[id].operands) {
      if (operand != no_value && !exact[operand]) pending.push_back(operand);
    }
  }
  return exact;
}

/// Each `unlikely` stays, to be tested, but what used it is folded as if it were false.
ir::Kernel with_unlikely_false(ir::Kernel kernel) {
  const auto never = static_cast<ValueId>(kernel.instructions.size());
  kernel.instructions.push_back({.op = Op::constant, .type = ir::Type::mask});
  std::vector<ValueId> order = {never};
  std::vector<ValueId> tests;
  std::vector<ValueId> same(never);
  for (ValueId id = 0; id < never; ++id) {
    Instruction& instruction = kernel.instructions[id];
    for (ValueId& operand : instruction.operands) operand = operand == no_value ? no_value : same[operand];
    const auto [a, b, c] = instruction.operands;
    order.push_back(id);
    same[id] = id;
    if (instruction.op == Op::unlikely) {
      if (a != never) tests.push_back(id);
      same[id] = never;
    } else if (a == never || b == never) {
      if (instruction.op == Op::bit_and) same[id] = never;
      if (instruction.op == Op::bit_or || instruction.op == Op::bit_xor) same[id] = a == never ? b : a;
      if (instruction.op == Op::select && a == never) same[id] = c;
    }
  }
  return without_dead_code(kernel, order, tests);
}

/// As `Speculation::marked`, or empty if that would gain nothing.
std::vector<bool> find_fusable(const ir::Kernel& kernel) {
  const std::vector<bool> exact = find_exact(kernel);
  std::vector<bool> marked(exact.size());
  int gain = 0;
  for (ValueId id = 0; id < std::ssize(marked); ++id) {
    const Instruction& instruction = kernel.instructions[id];
    if (exact[id]) continue;
    // A cell may be set to a marked value after it has been read.
    const bool is_source =
        instruction.op == Op::mul_or_zero || instruction.op == Op::fma_or_zero || instruction.op == Op::cell;
    const auto is_marked = [&](ValueId operand) { return operand != no_value && marked[operand]; };
    marked[id] = is_source || std::ranges::any_of(instruction.operands, is_marked);
    if (instruction.op == Op::mul_or_zero) gain += 2;
    if (instruction.op == Op::fma_or_zero) gain += 7;
    if (instruction.op == Op::store && marked[id]) gain -= 2;
  }
  return gain > 0 ? marked : std::vector<bool>{};
}

}  // namespace

std::optional<Speculation> find_speculation(const ir::Kernel& kernel) {
  const auto has = [&](Op op) { return contains(kernel, op); };
  if (kernel.overwrites_input) return std::nullopt;
  const bool bets = has(Op::unlikely);
  if (!(bets || has(Op::mul_or_zero) || has(Op::fma_or_zero)) || has(Op::accumulate)) return std::nullopt;
  Speculation speculation{bets ? with_unlikely_false(kernel) : kernel};
  speculation.marked = find_fusable(speculation.kernel);
  if (speculation.marked.empty() && speculation.kernel.instructions.size() >= kernel.instructions.size())
    return std::nullopt;
  speculation.marked.resize(speculation.kernel.instructions.size());
  return speculation;
}

}  // namespace jacana::x86
