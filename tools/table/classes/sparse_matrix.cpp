#include <fmt/core.h>

#include "jacana/sparse.hpp"
#include "tools/table/class.hpp"

namespace jacana::tools {
namespace {

using ThisMatrix = const Self<SparseMatrix>&;

Value refuse_construction(const Value& /*arguments*/) {
  throw TypeError(
      "SparseMatrix: one comes from sparse_jacobian or sparse_hessian, and others from its with_data.");
}

std::string summary(ThisMatrix matrix) {
  return fmt::format("SparseMatrix(shape={}, dtype={}, entries={})", to_string(matrix->shape()),
                     to_string(matrix->data().dtype()), matrix->indices().size());
}

}  // namespace

Class sparse_matrix_class() {
  return {
      std::type_identity<SparseMatrix>(),
      {"SparseMatrix(*arguments)", refuse_construction,
       "A matrix in CSR form, as sparse_jacobian gives. To a transform it is a nest that holds its data."},
      {
          {"__repr__(self)", summary, "Its shape, dtype and number of entries."},
          {"todense(self)", +[](ThisMatrix matrix) { return matrix->todense(); }, "The matrix as a tensor."},
          {"with_data(self, data)",
           +[](ThisMatrix matrix, const Tensor& data) {
             return make_instance<SparseMatrix>(matrix->with_data(data));
           },
           "The same pattern with other numbers."},
          {"__matmul__(self, other)",
           +[](ThisMatrix matrix, const Tensor& x) { return matmul(*matrix.held, x); },
           "self @ other, for a vector or a matrix."},
          {"__rmatmul__(self, other)",
           +[](ThisMatrix matrix, const Tensor& x) { return matmul(x, *matrix.held); }, "other @ self."},
      },
      {
          {"shape(self)", +[](ThisMatrix matrix) { return tuple_of(matrix->shape()); }, "(rows, columns)."},
          {"dtype(self)", +[](ThisMatrix matrix) { return matrix->data().dtype(); }, "That of the data."},
          {"indptr(self)", +[](ThisMatrix matrix) { return matrix->indptr(); },
           "Where each row's entries start."},
          {"indices(self)", +[](ThisMatrix matrix) { return matrix->indices(); },
           "The column of each entry."},
          {"data(self)", +[](ThisMatrix matrix) { return matrix->data(); }, "The value of each entry."},
      }};
}

}  // namespace jacana::tools
