#include "runtime/ops/nn/windows.hpp"

#include <algorithm>

#include "jacana/elementwise.hpp"
#include "jacana/indexing.hpp"
#include "jacana/manipulation.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::ops {
namespace {

using namespace trace;

struct Windows : Primitive {
  Windows(int axis, Window window)
      : Primitive({"windows", {Form::move, Range::least}}), axis(axis), window(window) {}

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    const int rank = x[0]->type().rank();
    ir::IndexMap map(rank, rank + 1);
    for (int i = 0; i < rank; ++i) map.coefficient(i, i <= axis ? i : i + 1) = 1;
    map.coefficient(axis, axis) = window.dilation;
    map.coefficient(axis, axis + 1) = window.stride;
    return {ir::view(x[0], results[0].shape, std::move(map))};
  }

  /// Adds the windows up where they overlap.
  Tensors transpose(const Equation& at, const Mask& /*linear*/, const Tensors& dy) const override {
    constexpr std::int64_t most_shifted_copies = 16;
    const TensorType& type = type_of(at.inputs[0]);
    if (window.size > most_shifted_copies) {
      return {scatter_add(or_zeros({}, type), windows(iota(type.shape[axis]), 0, window), dy[0], {axis})};
    }
    Tensor total;
    std::int64_t start = 0;
    for (const Tensor& part : unstack(cast(dy[0], working_dtype(type.dtype)), {axis})) {
      total = derivative_sum(total, embedded(part, axis, start, type.shape[axis], window.stride));
      start += window.dilation;
    }
    return {cast(total, type.dtype)};
  }

  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t /*size*/) const override {
    return {{windows(x[0].value, axis + 1, window)}};
  }

  int axis;
  Window window;
};

}  // namespace

Tensor windows(const Tensor& x, int axis, Window window) {
  Shape shape = x.shape();
  // A longer stride gives the same single window, and could overflow an address.
  window.stride = std::min(window.stride, std::max<std::int64_t>(shape[axis], 1));
  shape[axis] = ((shape[axis] - 1 - ((window.size - 1) * window.dilation)) / window.stride) + 1;
  shape.insert(shape.begin() + axis, window.size);
  return emit(Windows(axis, window), {x}, {x.dtype(), std::move(shape)});
}

}  // namespace jacana::ops
