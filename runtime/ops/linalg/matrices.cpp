#include "runtime/ops/linalg/matrices.hpp"

#include <fmt/core.h>

#include "jacana/creation.hpp"
#include "jacana/dtype_info.hpp"
#include "jacana/reduction.hpp"
#include "jit/base/ieee_mode.hpp"
#include "jit/base/parallel.hpp"
#include "jit/rewrite/expandable.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/ops/linalg/unrolled/terms.hpp"
#include "runtime/primitives/memberwise_routine.hpp"
#include "runtime/primitives/transfer.hpp"

namespace jacana::ops {
namespace {

using namespace trace;
using kernels::linalg::Block;

/// The members of an operand.
struct Layout {
  explicit Layout(const TensorType& type)
      : rows(type.shape[type.rank() - 2]),
        columns(type.shape.back()),
        bytes(rows * columns * itemsize(type.dtype)) {}

  std::int64_t rows;
  std::int64_t columns;
  std::int64_t bytes;
};

template <class Byte, class Pointer>
void point_to_member(std::vector<Block<Pointer>>& blocks, const std::vector<Layout>& layouts,
                     std::span<Pointer const> operands, std::int64_t member) {
  blocks.resize(layouts.size());
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    blocks[i] = {static_cast<Byte*>(operands[i]) + (member * layouts[i].bytes), layouts[i].rows,
                 layouts[i].columns};
  }
}

class BatchRoutine : public MemberwiseRoutine, public passes::Expandable {
 public:
  BatchRoutine(std::string_view name, Algorithm algorithm, const ir::Values& x, const Types& results)
      : name_(name), algorithm_(algorithm), complex_(is_complex(x[0]->type().dtype)) {
    for (const ir::Value& operand : x) inputs_.emplace_back(operand->type());
    for (const TensorType& type : results) {
      outputs_.emplace_back(type);
      if (type.size() > 0) count_ = element_count(head(type.shape, type.rank() - 2));
    }
  }

  std::string name() const override { return std::string(name_); }
  std::int64_t members() const override { return count_; }

  std::vector<ir::NodeId> expand(passes::GraphBuilder& graph, const ir::Node& call) const override {
    if (algorithm_.form == nullptr || complex_ || count_ == 0 || inputs_[0].bytes == 0) return {};
    unrolled::Expansion expansion(graph, call);
    algorithm_.form(expansion);
    return expansion.results();
  }

  void run(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    const auto run_members = [&](std::int64_t begin, std::int64_t end) {
      std::vector<kernels::linalg::Input> in;
      std::vector<kernels::linalg::Output> out;
      for (std::int64_t member = begin; member < end; ++member) {
        point_to_member<const std::byte>(in, inputs_, inputs, member);
        point_to_member<std::byte>(out, outputs_, outputs, member);
        algorithm_.kernel({complex_, in, out});
      }
    };
    constexpr double setup_cycles = 500;
    const Layout& first = inputs_[0];
    const double cycles =
        setup_cycles + (static_cast<double>(first.bytes) * static_cast<double>(first.rows) / 4);
    try {
      if (base::worth_threads(cycles * static_cast<double>(count_)))
        return base::parallel_for(count_, 1, run_members);
      const base::IeeeMode mode;
      run_members(0, count_);
    } catch (const std::bad_alloc&) {
      throw MemoryError(fmt::format("{}: there is no room to work on {} by {} matrices. Use smaller ones.",
                                    name_, first.rows, first.columns));
    }
  }

 private:
  std::string_view name_;
  Algorithm algorithm_;
  bool complex_;
  std::vector<Layout> inputs_;
  std::vector<Layout> outputs_;
  std::int64_t count_ = 0;  ///< Zero if there is nothing to write.
};

}  // namespace

ir::Values MatrixPrimitive::lower(const ir::Values& x, const Types& results) const {
  return ir::results_of(
      {ir::Call{std::make_shared<const BatchRoutine>(properties_.name, algorithm_, x, results)}, results}, x);
}

Tensor rounding_test(std::string_view name, Algorithm algorithm, Tensors factors, DType dtype,
                     TensorType result) {
  const FloatInfo info = finfo(dtype);
  const Tensor precision =
      where(iota(2) == 0, literal(info.eps, float64), literal(info.smallest_normal, float64));
  factors.push_back(broadcast(precision, matrices_like(factors[0], 1, 2).shape));
  return emit(MatrixPrimitive(name, algorithm, within_members, no_inputs), std::move(factors),
              std::move(result));
}

Widened widened_matrices(std::string_view operation, const Tensor& x) {
  check_rank_at_least(operation, x, 2);
  return {cast(x, result_type(inexact_dtype(x), float64)), inexact_dtype(x)};
}

Widened widened_squares(std::string_view operation, const Tensor& x) {
  check_square(operation, x);
  return widened_matrices(operation, x);
}

void check_square(std::string_view operation, const Tensor& x) {
  check_rank_at_least(operation, x, 2);
  if (rows_of(x) == columns_of(x)) return;
  throw ShapeError(fmt::format("{}: it takes square matrices, so the last two extents of {} must be equal.",
                               operation, to_string(x.shape())));
}

Shape batch_of_matrices(const Tensor& x) { return head(x.shape(), x.ndim() - 2); }

TensorType matrices_like(const Tensor& x, std::int64_t rows, std::int64_t columns) {
  return {x.dtype(), joined(batch_of_matrices(x), Shape{rows, columns})};
}

TensorType real_row_like(const Tensor& x, std::int64_t columns) {
  return {float64, matrices_like(x, 1, columns).shape};
}

Tensor hermitian_part(const Tensor& x) {
  return derivative_product(derivative_sum(x, adjoint(x)), literal_like(0.5, x));
}

Tensor on_diagonal(const Tensor& x) { return unplaced(eye(columns_of(x), {.dtype = bool_})); }

Tensor completed_tangent(const Tensor& q, const Tensor& first_tangent) {
  const std::int64_t count = columns_of(first_tangent);
  if (count == columns_of(q)) return first_tangent;
  const int axis = q.ndim() - 1;
  const Tensor others = slice(q, axis, count, columns_of(q) - count);
  const Tensor overlap = derivative_matmul(adjoint(first_tangent), others);
  return concatenated({first_tangent, -derivative_matmul(first_columns(q, count), overlap)}, axis);
}

Tensor completed_marks(const Tensor& q, const Tensor& first_marks) {
  Shape others = first_marks.shape();
  others.back() = columns_of(q) - others.back();
  if (others.back() == 0) return first_marks;
  return concatenated({first_marks, broadcast(any(first_marks, {.axis = -1, .keepdims = true}), others)},
                      q.ndim() - 1);
}

}  // namespace jacana::ops
