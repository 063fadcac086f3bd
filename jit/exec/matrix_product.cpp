#include "jit/exec/matrix_product.hpp"

#include <algorithm>
#include <cmath>

#include "jit/exec/parallel.hpp"

namespace jacana::exec {
namespace {

template <class T>
void multiply_as(const MatrixProduct& product, const T* a, const T* b, T* c) {
  std::int64_t batches = 1;
  for (const std::int64_t extent : product.batch_extents) batches *= extent;
  for (std::int64_t batch = 0; batch < batches; ++batch) {
    const T* left = a;
    const T* right = b;
    for (std::int64_t rest = batch, axis = std::ssize(product.batch_extents) - 1; axis >= 0; --axis) {
      left += rest % product.batch_extents[axis] * product.a.batch_strides[axis];
      right += rest % product.batch_extents[axis] * product.b.batch_strides[axis];
      rest /= product.batch_extents[axis];
    }
    for (std::int64_t i = 0; i < product.rows; ++i, c += product.columns) {
      std::fill_n(c, product.columns, T{0});
      for (std::int64_t k = 0; k < product.depth; ++k) {
        const T factor = left[(i * product.a.row_stride) + (k * product.a.column_stride)];
        const T* row = right + (k * product.b.row_stride);
        for (std::int64_t j = 0; j < product.columns; ++j) {
          c[j] = std::fma(factor, row[j * product.b.column_stride], c[j]);
        }
      }
    }
  }
}

}  // namespace

void multiply(const MatrixProduct& product, ir::Isa /*isa*/, const void* a, const void* b, void* c) {
  const IeeeMode mode;
  if (product.dtype == float64) {
    multiply_as(product, static_cast<const double*>(a), static_cast<const double*>(b),
                static_cast<double*>(c));
  } else {
    multiply_as(product, static_cast<const float*>(a), static_cast<const float*>(b), static_cast<float*>(c));
  }
}

}  // namespace jacana::exec
