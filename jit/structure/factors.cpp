#include "jit/structure/factors.hpp"

#include <algorithm>
#include <utility>

#include "jit/analysis/folding.hpp"
#include "jit/kernel/element.hpp"
#include "jit/structure/diagonal.hpp"
#include "jit/structure/split_axes.hpp"

namespace jacana::passes {
namespace {

using namespace ir;

/// Bounds the search through the sums that a Variable's reads leave.
constexpr int most_terms = 256;

/// The positions may count from the end of an axis of the third's extent.
Element same_position(std::span<const Element> x, DType result) {
  const auto from_start = [&](Scalar position) {
    return select(position < 0, position + x[2].real, position);
  };
  const auto number = [&](double value) { return x[0].real.builder->constant(register_type(result), value); };
  return {result, select(from_start(x[0].real) == from_start(x[1].real), number(1), number(0))};
}
constexpr ScalarFunction coincidence{"same_position", 8, same_position};

Element record_conversion(std::span<const Element> x, DType result) {
  return {result, convert(x[0].real, register_type(result))};
}
constexpr ScalarFunction conversion{"astype", 1, record_conversion, ScalarFunction::Role::cast};

template <bool Wanted>
Element record_indicator(std::span<const Element> x, DType result) {
  const auto number = [&](bool is_one) {
    return x[0].real.builder->constant(register_type(result), is_one ? 1 : 0);
  };
  return {result, select(x[0].real, number(Wanted), number(!Wanted))};
}
template <bool Wanted>
constexpr ScalarFunction indicator{Wanted ? "one_if" : "one_unless", 1, record_indicator<Wanted>};

Element record_multiple(std::span<const Element> x, DType result) {
  return {result, derivative_product(x[0].real, x[1].real)};
}
constexpr ScalarFunction multiple{"derivative_product", 1, record_multiple,
                                  ScalarFunction::Role::derivative_product};

/// The other term of a sum with zeros, which is how a loop's gradient starts.
std::optional<NodeId> only_term(const GraphBuilder& graph, const Node& node) {
  if (!adds_floats(graph, node)) return std::nullopt;
  if (is_zeros(graph, node.inputs[0])) return node.inputs[1];
  return is_zeros(graph, node.inputs[1]) ? std::optional(node.inputs[0]) : std::nullopt;
}

bool is_float_cast(const GraphBuilder& graph, const Node& node) {
  return node.is<Elementwise>() && node.as<Elementwise>()->function->role == ScalarFunction::Role::cast &&
         is_floating(node.type.dtype) && is_floating(graph[node.inputs[0]].type.dtype);
}

/// Where a view reads its input, if it reads as many elements as there are.
std::optional<IndexMap> position_read(const GraphBuilder& graph, const Node& node) {
  if (!node.is<View>() || node.type.size() != graph[node.inputs[0]].type.size()) return std::nullopt;
  return node.as<View>()->map.flattened(graph[node.inputs[0]].type.shape);
}

std::int64_t count_before(const Shape& shape, int axis) {
  return element_count(Shape(shape.begin(), shape.begin() + axis));
}

class ColumnSplitter {
 public:
  ColumnSplitter(const GraphBuilder& graph, std::int64_t rows, bool past_casts)
      : graph_(graph), rows_(rows), past_casts_(past_casts) {}

  std::vector<NodeId> blocks_of(NodeId jacobian) const {
    std::vector<NodeId> blocks;
    for (std::vector<NodeId> pending = {jacobian}; !pending.empty();) {
      const NodeId id = pending.back();
      pending.pop_back();
      const std::vector<NodeId> parts = parts_of(id);
      if (parts.empty() && graph_[id].type.size() > 0) blocks.push_back(id);
      pending.insert(pending.end(), parts.rbegin(), parts.rend());
    }
    return blocks;
  }

 private:
  std::vector<NodeId> parts_of(NodeId id) const {
    const Node& node = graph_[id];
    if (node.type.size() == 0) return {};
    if (node.is<Reshape>() || only_reorders_columns(node) || joins_columns<Pad>(node) ||
        joins_columns<Concat>(node) || (past_casts_ && is_float_cast(graph_, node)))
      return node.inputs;
    if (const std::optional<NodeId> term = only_term(graph_, node)) return {*term};
    return separate_pieces(id);
  }

  template <class Kind>
  bool joins_columns(const Node& node) const {
    return node.is<Kind>() && count_before(node.type.shape, node.as<Kind>()->axis) % rows_ == 0;
  }

  bool only_reorders_columns(const Node& node) const {
    const std::optional<IndexMap> position = position_read(graph_, node);
    if (!position) return false;
    const Shape& shape = node.type.shape;
    const Shape strides = dense_strides(shape);
    std::vector<std::pair<std::int64_t, std::int64_t>> steps;
    for (int axis = 0; axis < node.type.rank(); ++axis) {
      if (shape[axis] == 1) continue;
      const std::int64_t step = position->coefficient(0, axis);
      if (strides[axis] * shape[axis] > node.type.size() / rows_ && step != strides[axis]) return false;
      steps.emplace_back(step, shape[axis]);
    }
    std::ranges::sort(steps);
    std::int64_t covered = 1;
    return std::ranges::all_of(
        steps, [&](const auto& step) { return step.first == std::exchange(covered, covered * step.second); });
  }

  /// The terms of a sum of paddings that do not overlap, which the slices of a Variable leave.
  std::vector<NodeId> separate_pieces(NodeId id) const {
    if (!adds_floats(graph_, graph_[id])) return {};
    std::vector<NodeId> pads;
    for (std::vector<NodeId> pending = {id}; !pending.empty();) {
      const NodeId term = pending.back();
      pending.pop_back();
      if (joins_columns<Pad>(graph_[term])) {
        pads.push_back(term);
      } else if (adds_floats(graph_, graph_[term]) && pads.size() + pending.size() < most_terms) {
        pending.insert(pending.end(), graph_[term].inputs.begin(), graph_[term].inputs.end());
      } else {
        return {};
      }
    }
    std::ranges::sort(pads, {}, [&](NodeId pad) { return graph_[pad].as<Pad>()->start; });
    const auto overlap = [&](NodeId a, NodeId b) {
      const Pad first = *graph_[a].as<Pad>();
      const Pad second = *graph_[b].as<Pad>();
      return first.axis != second.axis ||
             first.start + graph_[graph_[a].inputs[0]].type.shape[first.axis] > second.start;
    };
    return std::ranges::adjacent_find(pads, overlap) == pads.end() ? pads : std::vector<NodeId>{};
  }

  const GraphBuilder& graph_;
  std::int64_t rows_;
  bool past_casts_;
};

class FactorFinder {
 public:
  FactorFinder(GraphBuilder& graph, DType dtype) : graph_(graph), dtype_(dtype) {}

  std::optional<Factors> of(NodeId id, std::int64_t rows) {
    const Node node = graph_[id];
    if (node.type.size() == 0 || ++visits_ > 8 * most_terms) return std::nullopt;
    if (node.is<Reshape>() || is_float_cast(graph_, node)) return of(node.inputs[0], rows);
    if (node.is<View>()) return of_view(node, rows);
    if (node.is<Pad>()) return of_some_rows(node, rows);
    if (const std::optional<NodeId> term = only_term(graph_, node)) return of(*term, rows);
    if (adds_floats(graph_, node)) {
      const std::optional<Factors> first = of(node.inputs[0], rows);
      return first ? added(*first, of(node.inputs[1], rows), rows) : std::nullopt;
    }
    if (node.is<Elementwise>() && is_floating(node.type.dtype)) return of_multiple(node, rows);
    if (node.type.dtype != dtype_) return std::nullopt;
    if (node.is<Contract>()) return of_product(node, rows);
    return node.is<Scatter>() ? of_scatter(node, rows) : std::nullopt;
  }

 private:
  /// The axes (rows..., group) for a batch of matrices, if each row has whole ones.
  static std::optional<Shape> rows_and_groups(const Shape& shape, int batch_axes, std::int64_t rows) {
    const std::int64_t matrices = count_before(shape, batch_axes);
    if (matrices % rows != 0) return std::nullopt;
    Shape axes;
    for (int axis = 0; element_count(axes) < rows; ++axis) {
      if (shape[axis] > 1) axes.push_back(shape[axis]);
    }
    if (axes.empty() || element_count(axes) != rows) axes = {rows};
    axes.push_back(matrices / rows);
    return axes;
  }

  NodeId shaped(NodeId id, Shape batch, std::int64_t terms, std::int64_t lines) {
    batch.insert(batch.end(), {terms, lines});
    return past_reshapes(graph_, graph_.reshape(id, batch));
  }

  std::optional<Factors> of_product(const Node& node, std::int64_t rows) {
    const int rank = node.type.rank();
    const std::optional<Shape> batch = rows_and_groups(node.type.shape, rank - 2, rows);
    const std::int64_t terms = graph_[node.inputs[0]].type.shape.back();
    if (!batch || terms == 0 || !node.as<Contract>()->derivative) return std::nullopt;
    const auto factor = [&](NodeId id, std::int64_t lines) {
      return Factor{shaped(id, *batch, terms, lines), lines};
    };
    const Factor left = factor(graph_.swapped(node.inputs[0], rank - 2, rank - 1), node.type.shape[rank - 2]);
    return Factors{left, factor(node.inputs[1], node.type.shape.back())};
  }

  std::optional<Factors> of_scatter(const Node& node, std::int64_t rows) {
    const Scatter& op = *node.as<Scatter>();
    const Shape updates = graph_.shape_of(node.inputs[2]);
    const Shape& table = node.type.shape;
    const std::optional<Shape> batch = rows_and_groups(table, op.axis, rows);
    if (!op.add || !batch || updates[op.axis] == 0) return std::nullopt;
    Shape first_column = updates;
    for (int axis = 0; axis < node.type.rank(); ++axis) {
      if (axis != op.axis && table[axis] != updates[axis]) return std::nullopt;
      if (axis <= op.axis || table[axis] == 1) continue;
      if (graph_.varies_along(node.inputs[1], axis)) return std::nullopt;
      first_column[axis] = 1;
    }
    const NodeId positions = graph_.view(node.inputs[1], first_column, IndexMap::identity(node.type.rank()));
    const std::int64_t width = element_count(updates) / element_count(first_column);
    const Factor left{shaped(positions, *batch, updates[op.axis], 1), table[op.axis], true};
    const Factors own{left, {shaped(node.inputs[2], *batch, updates[op.axis], width), width}};
    return is_zeros(graph_, node.inputs[0]) ? own : added(own, of(node.inputs[0], rows), rows);
  }

  /// A weight that is scaled or masked before it is used.
  std::optional<Factors> of_multiple(const Node& node, std::int64_t rows) {
    using Role = ScalarFunction::Role;
    const Role role = node.as<Elementwise>()->function->role;
    if (role != Role::derivative_product && role != Role::select) return std::nullopt;
    const bool selects = role == Role::select;
    for (const int side : {0, 1}) {
      if (selects && !is_zeros(graph_, node.inputs[2 - side])) continue;
      const std::optional<NodeId> row = common_row(node.inputs[selects ? 0 : 1 - side], rows);
      std::optional<Factors> factors = row ? of(node.inputs[selects ? 1 + side : side], rows) : std::nullopt;
      if (!factors) continue;
      NodeId mask = as_matrices(*row, *factors);
      if (selects) {
        const Elementwise ones{side == 0 ? &indicator<true> : &indicator<false>};
        mask = graph_.add({ones, {dtype_, graph_.shape_of(mask)}, {mask}});
      }
      return masked(*factors, converted_to(graph_, mask, dtype_));
    }
    return std::nullopt;
  }

  /// One row of a node, if it is a broadcast of that.
  std::optional<NodeId> common_row(NodeId id, std::int64_t rows) {
    Shape shape = graph_.shape_of(id);
    std::int64_t count = 1;
    for (int axis = 0; count % rows != 0; ++axis) {
      if (shape[axis] > 1 && graph_.varies_along(id, axis)) return std::nullopt;
      count *= shape[axis];
      shape[axis] = count % rows == 0 ? count / rows : 1;
    }
    return graph_.view(id, shape, IndexMap::identity(static_cast<int>(shape.size())));
  }

  /// With the axes of a mask, but extent 1 on those that it does not vary along.
  NodeId as_matrices(NodeId row, const Factors& factors) {
    Shape shape = {0, factors.left.lines, factors.right.lines};
    shape[0] = graph_[row].type.size() / (shape[1] * shape[2]);
    const NodeId matrices = past_reshapes(graph_, graph_.reshape(row, shape));
    for (int axis = 0; axis < 3; ++axis) {
      if (!graph_.varies_along(matrices, axis)) shape[axis] = 1;
    }
    return graph_.view(matrices, shape, IndexMap::identity(3));
  }

  /// What varies along the lines of only one factor goes into that factor.
  Factors masked(Factors factors, NodeId mask) {
    const Shape shape = graph_.shape_of(mask);
    Factor& left = factors.left;
    Factor& right = factors.right;
    const bool fits_left = shape[2] == 1 && !left.is_one_hot;
    const bool fits_right = shape[1] == 1 && !right.is_one_hot;
    if (fits_right && (!fits_left || right.lines <= left.lines)) {
      right.node = multiplied(graph_, right.node, mask);
    } else if (fits_left) {
      left.node = multiplied(graph_, left.node, graph_.swapped(mask, 1, 2));
    } else if (factors.mask) {
      factors.mask = multiplied(graph_, *factors.mask, mask);
    } else {
      factors.mask =
          graph_.broadcast(mask, {graph_[left.node].type.shape.end()[-3], left.lines, right.lines});
    }
    return factors;
  }

  /// The view may leave each matrix as it is, or transpose it.
  std::optional<Factors> of_view(const Node& node, std::int64_t rows) {
    const std::optional<IndexMap> position = position_read(graph_, node);
    const std::optional<Factors> below = position ? of(node.inputs[0], rows) : std::nullopt;
    const Shape& shape = node.type.shape;
    if (!below || is_contiguous(node.as<View>()->map, shape, graph_[node.inputs[0]].type.shape)) return below;
    const auto [left, right, mask] = *below;
    const std::int64_t count = node.type.size() / (left.lines * right.lines);
    IndexMap index;
    if (!position->unflatten({count, left.lines, right.lines}, shape, index)) return std::nullopt;
    IndexMap exchange(3, 3);
    exchange.coefficient(0, 0) = exchange.coefficient(1, 2) = exchange.coefficient(2, 1) = 1;
    if (!is_contiguous(exchange.after(index), shape, {count, right.lines, left.lines})) return std::nullopt;
    return Factors{right, left, mask ? std::optional(graph_.swapped(*mask, 1, 2)) : std::nullopt};
  }

  std::optional<Factors> of_some_rows(const Node& node, std::int64_t rows) {
    const Pad& pad = *node.as<Pad>();
    if (pad.axis != 0 || node.type.shape[0] != rows) return std::nullopt;
    const std::int64_t some = graph_[node.inputs[0]].type.shape[0];
    std::optional<Factors> factors = of(node.inputs[0], some);
    if (!factors) return std::nullopt;
    for (Factor* factor : {&factors->left, &factors->right})
      factor->node = graph_.padded(with_one_row_axis(factor->node, some), pad, rows);
    return factors;
  }

  NodeId with_one_row_axis(NodeId factor, std::int64_t rows) {
    Shape shape = graph_.shape_of(factor);
    shape.erase(shape.begin() + 1, shape.end() - 3);
    shape[0] = rows;
    return graph_.reshape(factor, shape);
  }

  std::optional<Factors> added(const Factors& a, const std::optional<Factors>& b, std::int64_t rows) {
    if (!b || a.left.lines != b->left.lines || a.right.lines != b->right.lines || a.mask != b->mask)
      return std::nullopt;
    const Factor left = with_terms_of_both(a.left, b->left, rows);
    return Factors{left, with_terms_of_both(a.right, b->right, rows), a.mask};
  }

  Factor with_terms_of_both(const Factor& a, const Factor& b, std::int64_t rows) {
    const bool is_one_hot = a.is_one_hot && b.is_one_hot;
    std::array both = {is_one_hot ? a.node : dense(a), is_one_hot ? b.node : dense(b)};
    const auto batch = [&](NodeId id) {
      const Shape& shape = graph_[id].type.shape;
      return Shape(shape.begin(), shape.end() - 2);
    };
    if (batch(both[0]) != batch(both[1])) {
      for (NodeId& id : both) id = with_one_row_axis(id, rows);
    }
    TensorType type = graph_.type_of(both[0]);
    const int axis = type.rank() - 2;
    type.shape[axis] += graph_[both[1]].type.shape[axis];
    std::vector<NodeId> pieces;
    for (const NodeId factor : both) {
      const Node& node = graph_[factor];
      const bool is_joined = node.is<Concat>() && node.as<Concat>()->axis == axis;
      for (const NodeId piece : is_joined ? node.inputs : std::vector{factor}) pieces.push_back(piece);
    }
    return {graph_.add({Concat{axis}, std::move(type), std::move(pieces)}), a.lines, is_one_hot};
  }

  NodeId dense(const Factor& factor) {
    if (!factor.is_one_hot) return factor.node;
    Shape shape = graph_.shape_of(factor.node);
    shape.back() = factor.lines;
    const NodeId lines = graph_.broadcast(graph_.add({Iota{}, {int64, {factor.lines}}}), shape);
    return coincidences(graph_, graph_.broadcast(factor.node, shape), lines, factor.lines, dtype_);
  }

  GraphBuilder& graph_;
  DType dtype_;
  int visits_ = 0;
};

}  // namespace

bool adds_floats(const GraphBuilder& graph, const Node& node) {
  const auto is_like = [&](NodeId input) { return graph[input].type.dtype == node.type.dtype; };
  return node.is<Elementwise>() && node.inputs.size() == 2 && is_floating(node.type.dtype) &&
         std::ranges::all_of(node.inputs, is_like) &&
         is_sum(*node.as<Elementwise>()->function, node.type.dtype);
}

std::vector<NodeId> column_blocks(const GraphBuilder& graph, NodeId jacobian, std::int64_t rows,
                                  bool past_casts) {
  return ColumnSplitter(graph, rows, past_casts).blocks_of(jacobian);
}

std::optional<Factors> factors_of(GraphBuilder& graph, NodeId block, std::int64_t rows, DType dtype) {
  return FactorFinder(graph, dtype).of(block, rows);
}

NodeId converted_to(GraphBuilder& graph, NodeId id, DType dtype) {
  if (graph[id].type.dtype == dtype) return id;
  return graph.add({Elementwise{&conversion}, {dtype, graph.shape_of(id)}, {id}});
}

NodeId multiplied(GraphBuilder& graph, NodeId id, NodeId by) {
  const TensorType type = graph.type_of(id);
  return graph.add({Elementwise{&multiple}, type, {id, graph.broadcast(by, type.shape)}});
}

NodeId coincidences(GraphBuilder& graph, NodeId a, NodeId b, std::int64_t extent, DType dtype) {
  const Shape shape = graph.shape_of(a);
  const NodeId length = graph.filled(Argument{extent}, {int64, shape});
  return graph.add({Elementwise{&coincidence}, {dtype, shape}, {a, b, length}});
}

}  // namespace jacana::passes
