#include "jacana/products.hpp"

#include "jacana/manipulation.hpp"
#include "tools/table/entry.hpp"

namespace jacana::tools {
namespace {

/// `axes` is a count, or a pair of lists.
Tensor tensordot_over(const Tensor& a, const Tensor& b, const Value& axes) {
  if (!axes.open()) return tensordot(a, b, read_as<int>(axes, "tensordot", "axes"));
  const auto lists = read_as<std::vector<std::vector<int>>>(axes, "tensordot", "axes");
  if (lists.size() != 2) Argument{&axes, "tensordot", "axes"}.reject("a count or two lists of axes");
  return tensordot(a, b, lists[0], lists[1]);
}

}  // namespace

Entries product_functions() {
  constexpr const char* tensordot_doc = "Sums products over a count of axes, or over two lists of axes.";
  constexpr const char* vecdot_doc = "The sum of conj(x1) * x2 along an axis.";
  return {
      {"einsum(subscripts, /, *operands)", einsum, "A sum of products, such as '...ij,jk->...ik'."},
      {"tensordot(x1, x2, /, axes=2)", tensordot_over, tensordot_doc},
      {"vecdot(x1, x2, /, *, axis=-1)", vecdot, vecdot_doc},
      {"linalg.tensordot(x1, x2, /, axes=2)", tensordot_over, tensordot_doc},
      {"linalg.vecdot(x1, x2, /, *, axis=-1)", vecdot, vecdot_doc},
      {"linalg.matmul(x1, x2, /)", matmul, "The matrix product x1 @ x2. Leading axes broadcast."},
      {"linalg.matrix_transpose(x, /)", matrix_transpose, "Swaps the last two axes."},
  };
}

}  // namespace jacana::tools
