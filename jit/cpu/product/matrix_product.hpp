#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "jacana/dtype.hpp"
#include "jit/analysis/strided.hpp"
#include "jit/base/isa.hpp"

namespace jacana::cpu {

/// c[batch..., i, j] = sum over k of a[batch..., i, k] * b[batch..., k, j], with c dense and row-major.
/// Strides are in elements, and may be zero or negative. No extent is zero.
struct MatrixProduct {
  struct Operand {
    std::vector<std::int64_t> batch_strides;
    std::int64_t row_stride = 0;
    std::int64_t column_stride = 0;
    /// Only if the strides or the product's dtype do not describe it.
    std::shared_ptr<const passes::Strided> layout;
  };

  DType dtype = float32;  ///< float32 or float64.
  std::vector<std::int64_t> batch_extents;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;
  Operand a;
  Operand b;
  /// As in `ir::Contract`.
  bool derivative = false;
  /// Both operands have bfloat16's precision, and large blocks take two terms with each instruction.
  bool in_pairs = false;
  /// If positive, c is a part of a wider float64 matrix, with no batch. The product may then be subtracted
  /// from it.
  std::int64_t c_row_stride = 0;
  bool subtracts = false;
};

/// A part of a product, computed on the caller's thread.
struct ProductPiece {
  /// A batch axis or, after those, the rows. The axes before it have the extent 1.
  int axis = 0;
  std::int64_t begin = 0;
  std::int64_t extent = 0;
};

/// Gives the same bits for any number of threads. Touches no memory outside the three operands.
/// Returns whether any of it took the portable path.
bool multiply(const MatrixProduct& product, ir::Isa isa, const void* a, const void* b, void* c,
              std::optional<ProductPiece> piece = {});

}  // namespace jacana::cpu
