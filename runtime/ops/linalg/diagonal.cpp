#include "runtime/ops/linalg/diagonal.hpp"

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/transfer.hpp"

namespace jacana::ops {
namespace {

using namespace trace;

struct Diagonal : Primitive {
  Diagonal() : Primitive({"diagonal", {Form::move, Range::least}}) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    const int rank = results[0].rank();
    ir::IndexMap map(rank + 1, rank);
    for (int axis = 0; axis <= rank; ++axis) map.coefficient(axis, std::min(axis, rank - 1)) = 1;
    return {ir::view(x[0], results[0].shape, std::move(map))};
  }
  Tensors transpose(const Equation& /*at*/, const Mask& /*linear*/, const Tensors& dy) const override {
    return {diagonal_matrix(dy[0])};
  }
  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t /*size*/) const override {
    return {{main_diagonal(x[0].value)}};
  }
};

}  // namespace

Tensor main_diagonal(const Tensor& x) {
  return emit(Diagonal(), {x}, {x.dtype(), head(x.shape(), x.ndim() - 1)});
}

Tensor diagonal_matrix(const Tensor& x) {
  return where(ops::unplaced(eye(x.shape().back(), {.dtype = bool_})), expand_dims(x, {-1}),
               literal_like(0, x));
}

}  // namespace jacana::ops
