#include "jit/structure/diagonal_rules.hpp"

#include <algorithm>

#include "jit/analysis/folding.hpp"
#include "jit/analysis/layout.hpp"
#include "jit/kernel/element.hpp"
#include "jit/structure/split_axes.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

Element record_sum(std::span<const Element> x, DType result) {
  return {result, x[0].real + x[1].real, is_complex(result) ? x[0].imag + x[1].imag : Scalar{}};
}
constexpr ScalarFunction sum_of_derivatives{"add", 1, record_sum};

template <class Test>
Constraints constraints_where(Constraints constraints, Test test) {
  std::erase_if(constraints, std::not_fn(test));
  return constraints;
}

bool has_constraints(const Diagonal& x) { return !x.constraints.empty(); }

bool has_all(const Diagonal& x, const Constraints& constraints) {
  return std::ranges::all_of(constraints, [&](const Constraint& constraint) {
    return std::ranges::count(x.constraints, constraint) > 0;
  });
}

/// The digits of a node that counts through all of an `Iota`, each being an axis, innermost first. Their
/// `inner` is their weight in the count.
std::vector<Digit> counting_digits(const GraphBuilder& graph, NodeId id) {
  const Node& node = graph[id];
  const auto* view = node.as<View>();
  if (view == nullptr || !graph[node.inputs[0]].is<Iota>() || view->map.constant(0) != 0) return {};
  std::vector<Digit> digits;
  for (int axis = 0; axis < node.type.rank(); ++axis) {
    const std::int64_t weight = view->map.coefficient(0, axis);
    if (weight != 0) digits.push_back({axis, weight, node.type.shape[axis]});
  }
  std::ranges::sort(digits, {}, &Digit::inner);
  std::int64_t count = 1;
  for (const Digit& digit : digits) {
    if (digit.inner != count) return {};
    count *= digit.extent;
  }
  return digits;
}

class Rules {
 public:
  Rules(GraphBuilder& graph, const Node& node, std::span<const Diagonal> x)
      : graph_(graph), node_(node), x_(x), derivative_(std::ranges::any_of(x, &Diagonal::derivative)) {}

  std::optional<Diagonal> operator()(const View& op) { return viewed(graph_, x_[0], shape(), op.map); }
  std::optional<Diagonal> operator()(const Reshape& /*op*/) { return reshaped(graph_, x_[0], shape()); }
  std::optional<Diagonal> operator()(const Pad& op) { return joined(op.axis); }
  std::optional<Diagonal> operator()(const Concat& op) { return joined(op.axis); }

  std::optional<Diagonal> operator()(const Elementwise& op) {
    std::vector<Constraints> candidates;
    for (const Diagonal& x : x_) candidates.push_back(x.constraints);
    std::ranges::stable_sort(candidates, std::greater(), &Constraints::size);
    candidates.push_back(common_constraints());
    for (const Constraints& constraints : candidates) {
      if (constraints.empty()) continue;
      std::vector<KnownOperand> operands;
      for (const Diagonal& x : x_) {
        KnownOperand known{graph_[x.values].type.dtype, outside_of(x, constraints)};
        // A choice between a derivative's 0 and its -0 is no choice.
        if (derivative_ && op.function->role == ScalarFunction::Role::select && known.value &&
            is_zero(*known.value, known.dtype))
          known.value = Constant{};
        operands.push_back(known);
      }
      if (const auto outside = folded(*op.function, operands, dtype()))
        return pointwise(constraints, *outside);
    }
    return std::nullopt;
  }

  std::optional<Diagonal> operator()(const Cumulative& op) {
    if (op.reducer != Reducer::sum || !is_zero(x_[0].outside, dtype())) return std::nullopt;
    return pointwise(clear_of(x_[0].constraints, op.axis), x_[0].outside);
  }

  std::optional<Diagonal> operator()(const Gather& op) {
    const Constraints constraints = clear_of(x_[0].constraints, op.axis);
    return constraints.empty() ? std::nullopt : std::optional(pointwise(constraints, x_[0].outside));
  }

  std::optional<Diagonal> operator()(const Reduce& op) {
    const Diagonal& x = x_[0];
    if (!op.derivative || op.reducer != Reducer::sum || !is_zero(x.outside, dtype())) return std::nullopt;
    const auto is_reduced = [&](const Digit& digit) { return std::ranges::count(op.axes, digit.axis) > 0; };
    const auto picks = [&](const Constraint& constraint) {
      return is_reduced(constraint.column) && !is_reduced(constraint.row);
    };
    const Constraints picking = constraints_where(x.constraints, picks);
    const Constraints others = constraints_where(x.constraints, std::not_fn(picks));
    const NodeId terms = on_diagonals(graph_, x, others, picking);
    TensorType type = graph_.type_of(terms);
    for (const int axis : op.axes) type.shape[axis] = 1;
    return summed(
        add_before_merging(graph_, {op, type, {terms}}),
        constraints_where(others, [&](const Constraint& constraint) { return !is_reduced(constraint.row); }),
        picking);
  }

  std::optional<Diagonal> operator()(const Scatter& op) {
    const Diagonal& updates = x_[2];
    const bool onto_zeros = x_[0].constraints.empty() && is_zeros(graph_, x_[0].values);
    if (!op.add || !is_zero(updates.outside, dtype())) return std::nullopt;
    if (onto_zeros) return scattered_onto_zeros(op);
    if (!updates.derivative || !has_constraints(updates)) return std::nullopt;
    const Node sum{Elementwise{&sum_of_derivatives}, node_.type};
    const std::array terms = {x_[0], scattered_onto_zeros(op)};
    if (std::ranges::any_of(terms, has_constraints)) {
      if (std::optional<Diagonal> total = applied(graph_, sum, terms)) return total;
    }
    const NodeId total =
        graph_.add({sum.operation, sum.type, {whole(terms[0]).values, whole(terms[1]).values}});
    return Diagonal{shape(), total, {}, {}, true};
  }

  std::optional<Diagonal> operator()(const Contract& op) {
    const auto is_sparse = [&](const Diagonal& x) {
      return has_constraints(x) && is_zero(x.outside, dtype());
    };
    const auto side = static_cast<int>(std::ranges::find_if(x_, is_sparse) - x_.begin());
    if (!op.derivative || side == 2) return std::nullopt;
    return contracted(x_[side], whole(x_[1 - side]), side);
  }

  template <class Other>
  std::optional<Diagonal> operator()(const Other& /*op*/) {
    return std::nullopt;
  }

 private:
  const Shape& shape() const { return node_.type.shape; }
  DType dtype() const { return node_.type.dtype; }
  Diagonal whole(const Diagonal& x) { return restricted(graph_, x, {}); }

  /// Those of all the operands that have any.
  Constraints common_constraints() const {
    return constraints_where(
        std::ranges::find_if(x_, has_constraints)->constraints, [&](const Constraint& constraint) {
          return std::ranges::all_of(
              x_, [&](const Diagonal& x) { return !has_constraints(x) || has_all(x, {constraint}); });
        });
  }

  /// What an operand is where these constraints do not all hold, if that is one constant.
  std::optional<Constant> outside_of(const Diagonal& x, const Constraints& constraints) const {
    if (x.constraints.empty()) return graph_.constant_of(x.values);
    return has_all(x, constraints) ? std::optional(x.outside) : std::nullopt;
  }

  std::vector<NodeId> compact_operands(const Constraints& constraints) {
    std::vector<NodeId> operands;
    for (const Diagonal& x : x_) {
      operands.push_back(has_all(x, constraints) ? restricted(graph_, x, constraints).values
                                                 : on_diagonals(graph_, whole(x), constraints));
    }
    return operands;
  }

  /// For an operation that leaves the digits of these constraints as they are.
  Diagonal pointwise(const Constraints& constraints, const Constant& outside) {
    const Node compact{
        node_.operation, {dtype(), compact_shape(shape(), constraints)}, compact_operands(constraints)};
    const NodeId values = node_.is<Elementwise>() ? add_before_merging(graph_, compact) : graph_.add(compact);
    return {shape(), values, constraints, outside, derivative_};
  }

  std::optional<Diagonal> joined(int axis) {
    const Constraints constraints = clear_of(common_constraints(), axis);
    const Diagonal& like = *std::ranges::find_if(x_, has_constraints);
    const auto agrees = [&](const Diagonal& x) {
      const std::optional<Constant> outside = outside_of(x, constraints);
      return outside && like.is_outside(*outside, dtype());
    };
    if (!std::ranges::all_of(x_, agrees) || (node_.is<Pad>() && !like.is_outside({}, dtype())))
      return std::nullopt;
    return pointwise(constraints, like.outside);
  }

  /// The result of a sum in which the rows of `picking` have each picked their own terms.
  Diagonal summed(NodeId values, const Constraints& kept, const Constraints& picking) {
    for (const Constraint& constraint : picking) {
      if (constraint.is_window())
        values = graph_.padded(values, {constraint.row.axis, constraint.offset}, constraint.row.extent);
    }
    return {shape(), values, kept, Constant{}, derivative_};
  }

  Diagonal scattered_onto_zeros(const Scatter& op) {
    const Diagonal& updates = x_[2];
    const auto collides = [&](const Digit& digit) { return passes::collides(node_, digit.axis); };
    const Constraints usable = constraints_where(
        updates.constraints, [&](const Constraint& constraint) { return !collides(constraint.row); });
    const Constraints picking =
        constraints_where(usable, [&](const Constraint& constraint) { return collides(constraint.column); });
    const Constraints kept =
        constraints_where(usable, [&](const Constraint& constraint) { return !collides(constraint.column); });
    const NodeId terms = on_diagonals(graph_, restricted(graph_, updates, usable), kept, picking);
    const NodeId positions = on_diagonals(graph_, whole(x_[1]), kept, picking);
    TensorType type = graph_.type_of(terms);
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (collides({axis})) type.shape[axis] = shape()[axis];
    }
    int batch_axes = 0;
    while (!collides({batch_axes})) ++batch_axes;
    const Node scatter{op, type, {graph_.filled(Constant{}, type), positions, terms}};
    return summed(add_on_split_batch(graph_, scatter, batch_axes), kept, picking);
  }

  Diagonal contracted(Diagonal x, const Diagonal& other, int side) {
    const auto rank = static_cast<int>(x.shape.size());
    // The other operand has these two the other way round.
    const int own = rank - 2 + side;
    const int depth = rank - 1 - side;
    const auto is_awkward = [&](const Constraint& constraint) {
      if (constraint.row.axis == depth) return true;
      return constraint.column.axis == own && constraint.row.axis != own &&
             graph_.varies_along(other.values, constraint.row.axis);
    };
    x = exchanged(graph_, x, constraints_where(x.constraints, [&](const Constraint& constraint) {
                    return is_awkward(constraint) && !constraint.is_window();
                  }));
    x = restricted(graph_, x, constraints_where(x.constraints, std::not_fn(is_awkward)));
    const Constraints picking = constraints_where(
        x.constraints, [&](const Constraint& constraint) { return constraint.column.axis == depth; });
    if (std::ranges::any_of(picking,
                            [&](const Constraint& constraint) { return constraint.row.axis == own; }))
      return contracted_by_lines(x, other, side);

    const Constraints kept = clear_of(x.constraints, depth);
    Constraints other_kept =
        constraints_where(kept, [&](const Constraint& constraint) { return constraint.row.axis != own; });
    for (Constraint& constraint : other_kept)
      constraint.column = constraint.column.axis == own ? Digit{} : constraint.column;
    Constraints other_picking = picking;
    for (Constraint& constraint : other_picking) constraint.column.axis = own;
    const NodeId a = on_diagonals(graph_, x, kept, picking);
    const NodeId b = on_diagonals(graph_, other, other_kept, other_picking);
    Node product{Contract{true}, graph_.type_of(side == 0 ? a : b), {side == 0 ? a : b, side == 0 ? b : a}};
    product.type.shape.back() = graph_[product.inputs[1]].type.shape.back();
    Diagonal total = summed(add_on_split_batch(graph_, std::move(product), rank - 2), kept, picking);
    total.shape = x.shape;
    total.shape[depth] = other.shape[depth];
    return total;
  }

  /// Each line of `x` picks other terms, so the lines become a batch of their own.
  Diagonal contracted_by_lines(const Diagonal& x, const Diagonal& other, int side) {
    const auto rank = static_cast<int>(x.shape.size());
    const int own = rank - 2 + side;
    const auto with_batch = [&](const Diagonal& operand, bool of_lines) {
      Shape shape = operand.shape;
      shape.insert(shape.begin(), x.shape[own]);
      if (of_lines) shape[own + 1] = 1;
      IndexMap map(rank, rank + 1);
      for (int axis = 0; axis < rank; ++axis)
        map.coefficient(axis, of_lines && axis == own ? 0 : axis + 1) = 1;
      return viewed(graph_, operand, shape, map);
    };
    const Diagonal lines = contracted(with_batch(x, true), with_batch(other, false), side);
    IndexMap back(rank + 1, rank);
    for (int axis = 0; axis < rank; ++axis) back.coefficient(axis == own ? 0 : axis + 1, axis) = 1;
    return viewed(graph_, lines, shape(), back);
  }

  GraphBuilder& graph_;
  const Node& node_;
  std::span<const Diagonal> x_;
  bool derivative_;
};

}  // namespace

bool may_be_seed(const Graph& graph, const Node& node) {
  if (node.type.dtype != bool_ || node.inputs.size() != 2 || !node.is<Elementwise>()) return false;
  const auto counts = [&](NodeId id) {
    while (graph[id].is<View, Reshape>()) id = graph[id].inputs[0];
    return graph[id].is<Iota>();
  };
  return std::ranges::all_of(node.inputs, counts) &&
         is_equality(*node.as<Elementwise>()->function, graph[node.inputs[0]].type.dtype);
}

std::optional<Diagonal> as_seed(GraphBuilder& graph, const Node& node, std::int64_t shortest) {
  std::vector<Digit> rows = counting_digits(graph, node.inputs[0]);
  std::vector<Digit> columns = counting_digits(graph, node.inputs[1]);
  if (rows.empty() || columns.empty()) return std::nullopt;
  if (std::pair(columns.size(), columns[0].axis) < std::pair(rows.size(), rows[0].axis)) rows.swap(columns);
  const Digit& row = rows[0];
  if (rows.size() > 1 || row.extent < shortest ||
      row.extent != columns.back().inner * columns.back().extent ||
      std::ranges::count(columns, row.axis, &Digit::axis) > 0)
    return std::nullopt;
  Constraints constraints;
  for (const Digit& column : columns)
    constraints.push_back({{row.axis, column.inner, column.extent}, {column.axis, 1, column.extent}});
  const NodeId ones = graph.filled(Constant{1}, {bool_, compact_shape(node.type.shape, constraints)});
  return Diagonal{node.type.shape,
                  ones,
                  constraints,
                  {},
                  node.as<Elementwise>()->function->role == ScalarFunction::Role::seed};
}

std::optional<Diagonal> applied(GraphBuilder& graph, const Node& node, std::span<const Diagonal> x) {
  return std::visit(Rules(graph, node, x), node.operation);
}

}  // namespace jacana::passes
