#include "jit/schedule/lowering.hpp"

namespace jacana::passes {
namespace {

/// For each byte of an element.
constexpr double cycles_per_multiply_add = 1.0 / 100;

/// The size of the piece of an operand that one index along the axis reads, or 0 if they are not apart.
std::int64_t piece_size(const StridedOperand& operand, const Shape& shape, int axis) {
  ir::Interval reach{operand.offset, operand.offset};
  for (int other = 0; other < std::ssize(shape); ++other) {
    const std::int64_t stride = operand.strides[other];
    if (other != axis) (stride < 0 ? reach.low : reach.high) += stride * (shape[other] - 1);
  }
  return reach.within(0, operand.strides[axis]) ? operand.strides[axis] : 0;
}

}  // namespace

ProductStep with_pieces(ProductStep step) {
  const Shape& shape = step.type.shape;
  const int rows = step.type.rank() - 2;
  const std::int64_t size = itemsize(step.type.dtype);
  int axis = 0;
  while (axis < rows && shape[axis] == 1) ++axis;
  Shape left = shape;
  Shape right = shape;
  left.back() = right[rows] = step.depth;
  step.buffers = {{step.a.slot, false, 0, piece_size(step.a, left, axis) * size},
                  {step.b.slot, false, 0, axis < rows ? piece_size(step.b, right, axis) * size : 0},
                  {step.result, true, 0, step.type.bytes() / shape[axis]}};
  step.parallel_axis = axis;
  step.parallel_extent = shape[axis];
  step.cycles =
      static_cast<double>(step.type.bytes()) * static_cast<double>(step.depth) * cycles_per_multiply_add;
  return step;
}

}  // namespace jacana::passes
