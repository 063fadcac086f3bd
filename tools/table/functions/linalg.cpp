#include "jacana/linalg.hpp"

#include "tools/table/entry.hpp"

namespace jacana::tools {
namespace {

Tensor matrix_norm(const Tensor& x, bool keepdims, const Value& ord) {
  if (const auto* name = ord.get<std::string>()) return linalg::matrix_norm(x, {keepdims, *name});
  return linalg::matrix_norm(x, {keepdims, read_as<double>(ord, "matrix_norm", "ord")});
}

}  // namespace

Entries linalg_functions() {
  return {
      {"linalg.matrix_norm(x, /, *, keepdims=False, ord='fro')", matrix_norm,
       "The norm of each matrix: 'fro', 'nuc', or 1, 2 or inf with either sign."},
  };
}

}  // namespace jacana::tools
