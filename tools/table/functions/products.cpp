#include "jacana/products.hpp"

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
  return {
      {"tensordot(x1, x2, /, axes=2)", tensordot_over, tensordot_doc},
      {"linalg.tensordot(x1, x2, /, axes=2)", tensordot_over, tensordot_doc},
  };
}

}  // namespace jacana::tools
