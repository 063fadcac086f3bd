#include "kernels/routines/blocked/products.hpp"

#include <algorithm>
#include <utility>

#include "jit/base/parallel.hpp"
#include "jit/base/settings.hpp"
#include "jit/cpu/product/matrix_product.hpp"
#include "kernels/routines/blocked/vectors.hpp"

namespace jacana::kernels::blocked {
namespace {

thread_local bool is_sharing = false;

void run_product(View c, ConstView a, ConstView b, bool subtracts) {
  const cpu::MatrixProduct product{.dtype = float64,
                                   .rows = c.rows,
                                   .columns = c.columns,
                                   .depth = a.columns,
                                   .a = {{}, a.row_stride, a.column_stride},
                                   .b = {{}, b.row_stride, b.column_stride},
                                   .c_row_stride = c.row_stride,
                                   .subtracts = subtracts};
  cpu::multiply(product, base::isa(), a.data, b.data, c.data,
                is_sharing ? std::optional(cpu::ProductPiece{.extent = c.rows}) : std::nullopt);
}

/// A small product does not repay generating code, and the portable one is slower than these loops.
bool goes_by_rows(View c, ConstView a) {
  constexpr Index least_generated = 8192;
  return c.rows * c.columns * a.columns < least_generated || base::isa() == ir::Isa::portable;
}

void subtract_by_rows(View c, ConstView a, ConstView b) {
  if (b.column_stride != 1) {
    const Scratch rows(b.rows, b.columns);
    for (Index j = 0; j < b.columns; ++j) {
      for (Index k = 0; k < b.rows; ++k) rows(k, j) = b(k, j);
    }
    return subtract_by_rows(c, a, rows);
  }
  for (Index i = 0; i < c.rows; ++i) subtract_rows(c.row(i), a.row(i), a.column_stride, b);
}

}  // namespace

void set_product(View c, ConstView a, ConstView b) {
  if (c.rows * c.columns * a.columns > 0 && !goes_by_rows(c, a)) return run_product(c, a, b, false);
  for (Index i = 0; i < c.rows; ++i) std::fill_n(c.row(i), c.columns, 0.0);
  subtract_by_rows(c, a, b);
  for (Index i = 0; i < c.rows; ++i) std::transform(c.row(i), c.row(i) + c.columns, c.row(i), std::negate());
}

void subtract_product(View c, ConstView a, ConstView b) {
  goes_by_rows(c, a) ? subtract_by_rows(c, a, b) : run_product(c, a, b, true);
}

void subtract_upper_product(View c, ConstView a, ConstView b) {
  constexpr Index width = 96;
  const Index slabs = (c.columns + width - 1) / width;
  const auto elements = static_cast<double>(c.rows * c.columns);
  // The tallest first, so that threads end together.
  share(slabs, elements * static_cast<double>(a.columns) / 16, [&](Index slab) {
    const Index left = (slabs - 1 - slab) * width;
    const Index right = std::min(left + width, c.columns);
    subtract_product(c.part(0, left, right, right - left), a.top(right),
                     b.part(0, left, b.rows, right - left));
  });
}

void share(Index count, double cycles, const std::function<void(Index)>& task) {
  if (count == 1 || is_sharing || cycles < base::least_parallel_cycles) {
    for (Index i = 0; i < count; ++i) task(i);
    return;
  }
  base::run_interruptibly(count, 1, cycles, [&](Index begin, Index end) {
    struct Restore {
      bool outer = std::exchange(is_sharing, true);
      ~Restore() { is_sharing = outer; }
    } const restore;
    for (Index i = begin; i < end; ++i) task(i);
  });
}

}  // namespace jacana::kernels::blocked
