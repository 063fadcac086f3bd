#include "jit/schedule/lowering.hpp"

namespace jacana::passes {
namespace {

/// For each byte of an element.
constexpr double cycles_per_multiply_add = 1.0 / 100;

}  // namespace

ProductStep with_pieces(ProductStep step) {
  const Shape& shape = step.type.shape;
  const int rows = step.type.rank() - 2;
  int axis = 0;
  while (axis < rows && shape[axis] == 1) ++axis;
  step.buffers = {{step.a.slot, false, 0, step.a.layout.piece_bytes(axis)},
                  {step.b.slot, false, 0, axis < rows ? step.b.layout.piece_bytes(axis) : 0},
                  {step.result, true, 0, step.type.bytes() / shape[axis]}};
  step.parallel_axis = axis;
  step.parallel_extent = shape[axis];
  step.cycles =
      static_cast<double>(step.type.bytes()) * static_cast<double>(step.depth) * cycles_per_multiply_add;
  return step;
}

}  // namespace jacana::passes
