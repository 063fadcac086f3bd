#include "jit/schedule/footprint.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

bool is_number(const Position& x) {
  return !x.empty() && std::all_of(x.begin() + 1, x.end(), [](std::int64_t factor) { return factor == 0; });
}

/// Empty if the result is not affine.
Position combined(Op op, Position a, Position b) {
  if (a.empty() || b.empty()) return {};
  if (op == Op::mul && is_number(a)) std::swap(a, b);
  if (op == Op::min || op == Op::max) {
    if (!is_number(a) || !is_number(b)) return {};
    return (a[0] < b[0]) == (op == Op::min) ? a : b;
  }
  if (op == Op::mul && !is_number(b)) return {};
  for (std::size_t i = 0; i < a.size(); ++i)
    a[i] = op == Op::mul ? a[i] * b[0] : op == Op::add ? a[i] + b[i] : a[i] - b[i];
  return a;
}

}  // namespace

std::optional<Shape> lane_extents(const Launch& launch) {
  std::size_t loops = 0;
  int vector_loops = 0;
  for (const Instruction& instruction : launch.kernel.instructions) {
    if (instruction.op == Op::loop || instruction.op == Op::vector_loop) ++loops;
    if (instruction.op != Op::vector_loop) continue;
    if (loops != launch.independent_extents.size()) return std::nullopt;
    ++vector_loops;
  }
  return vector_loops == 1 ? std::optional(launch.independent_extents) : std::nullopt;
}

Footprint footprint_of(const Launch& launch, std::size_t shared) {
  const Kernel& kernel = launch.kernel;
  const std::size_t own_loops = contains(kernel, Op::vector_loop) ? shared : 0;
  Footprint footprint{.positions = std::vector<Position>(kernel.accesses.size())};
  std::vector<Position> indices(kernel.instructions.size());
  const auto number = [&](std::int64_t value) {
    Position x(shared + 1);
    x[0] = value;
    return x;
  };
  std::size_t depth = 0;
  for (ValueId id = 0; id < std::ssize(indices); ++id) {
    const auto& [op, type, operands, immediate] = kernel.instructions[id];
    if (opens_region(op)) ++depth;
    if (op == Op::end) --depth;
    if (op == Op::load || (op == Op::store && depth == own_loops)) {
      const Access& access = kernel.accesses[immediate];
      if (access.mask != no_value || access.lane_offset != no_value || access.base != no_value) continue;
      footprint.positions[immediate] =
          combined(Op::add, number(access.displacement),
                   access.offset == no_value ? number(0) : indices[access.offset]);
    }
    if (type != Type::index) continue;
    if (op == Op::constant) indices[id] = number(immediate);
    if (op == Op::argument) indices[id] = number(launch.arguments[immediate]);
    if (op >= Op::add && op <= Op::max)
      indices[id] = combined(op, indices[operands[0]], indices[operands[1]]);
    if (opens_region(op) && footprint.shared_loops.size() < own_loops) {
      footprint.shared_loops.push_back(id);
      indices[id] = number(0);
      indices[id][footprint.shared_loops.size()] = 1;
    }
  }
  return footprint;
}

}  // namespace jacana::passes
