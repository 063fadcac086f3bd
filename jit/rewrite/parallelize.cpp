#include "jit/rewrite/parallelize.hpp"

#include "jit/analysis/layout.hpp"
#include "jit/analysis/reducers.hpp"
#include "jit/graph/graph_builder.hpp"
#include "jit/rewrite/fixed_point.hpp"

namespace jacana::passes {
namespace {

using namespace ir;
using Arguments = std::span<const Element>;

/// So many independent lines keep a GPU busy, however long each is.
constexpr std::int64_t enough_lines = 16384;
constexpr std::int64_t cumulative_block = 1024;
/// One thread applies this many updates in about the time that the further launches would take.
constexpr std::int64_t longest_ordered_scatter = 64;

/// Arguments: the number of a block, the total of the blocks before it, and a running total within it.
template <Reducer reducer>
Element carried(Arguments x, DType /*result*/) {
  return choose(x[0].real == 0, x[2], next_term({reducer}, x[1], x.subspan(2)));
}
constexpr std::array<ScalarFunction, 4> carry_functions = {{{"carry", 2, carried<Reducer::sum>},
                                                            {"carry", 2, carried<Reducer::product>},
                                                            {"carry", 2, carried<Reducer::max>},
                                                            {"carry", 2, carried<Reducer::min>}}};
/// Arguments: the number of an update or -1, that update, and the base.
constexpr ScalarFunction updated{"updated", 2,
                                 [](Arguments x, DType) { return choose(x[0].real < 0, x[2], x[1]); }};
constexpr ScalarFunction real_part{"real", 0, [](Arguments x, DType to) { return Element{to, x[0].real}; }};
constexpr ScalarFunction imag_part{"imag", 0, [](Arguments x, DType to) { return Element{to, x[0].imag}; }};
constexpr ScalarFunction from_parts{"complex", 0,
                                    [](Arguments x, DType to) { return Element{to, x[0].real, x[1].real}; }};

class Parallelizer : GraphBuilder {
 public:
  Graph run(const Graph& source) {
    return rewritten(source, [this](Node node) { return rewrite(std::move(node)); });
  }

 private:
  NodeId apply(const ScalarFunction& function, DType dtype, std::vector<NodeId> inputs) {
    TensorType type{dtype, type_of(inputs[0]).shape};
    return add({Elementwise{&function}, std::move(type), std::move(inputs)});
  }

  NodeId rewrite(Node node) {
    if (node.type.size() > 0 && node.is<Cumulative>())
      return cumulative(*node.as<Cumulative>(), node.inputs[0]);
    if (node.type.size() > 0 && node.is<Scatter>()) return scatter(node);
    return add(std::move(node));
  }

  NodeId cumulative(Cumulative op, NodeId x) {
    const TensorType type = type_of(x);
    const int axis = op.axis;
    const int rank = type.rank();
    const std::int64_t extent = type.shape[axis];
    if (extent <= 2 * cumulative_block || type.size() / extent >= enough_lines) return add({op, type, {x}});

    TensorType totals = type;
    totals.shape[axis] = (extent + cumulative_block - 1) / cumulative_block;
    TensorType padded = type;
    padded.shape[axis] = totals.shape[axis] * cumulative_block;
    Shape split = totals.shape;
    split.insert(split.begin() + axis + 1, cumulative_block);
    IndexMap last_of_block(rank + 1, rank);
    IndexMap own_block(rank, rank + 1);
    for (int i = 0; i < rank; ++i) {
      last_of_block.coefficient(i <= axis ? i : i + 1, i) = 1;
      own_block.coefficient(i, i <= axis ? i : i + 1) = 1;
    }
    last_of_block.constant(axis + 1) = cumulative_block - 1;
    IndexMap block_number(1, rank + 1);
    block_number.coefficient(0, axis) = 1;

    const NodeId blocks = reshape(add({Pad{axis}, padded, {x}}), split);
    const NodeId within = add({Cumulative{op.reducer, axis + 1}, type_of(blocks), {blocks}});
    Shape but_last = totals.shape;
    --but_last[axis];
    const NodeId before =
        add({Pad{axis, 1}, totals, {cumulative(op, view(within, but_last, last_of_block))}});
    const NodeId numbers = view(add({Iota{}, {int64, {totals.shape[axis]}}}), split, block_number);
    const NodeId whole = apply(carry_functions.at(static_cast<int>(op.reducer)), type.dtype,
                               {numbers, view(before, split, own_block), within});
    return view(reshape(whole, padded.shape), type.shape, IndexMap::identity(rank));
  }

  NodeId scatter(const Node& node) {
    const NodeId base = node.inputs[0];
    const NodeId updates = node.inputs[2];
    const TensorType given = type_of(updates);
    std::int64_t chain = 1;
    for (int axis = 0; axis < given.rank(); ++axis) chain *= collides(node, axis) ? given.shape[axis] : 1;
    if (chain <= longest_ordered_scatter || given.size() / chain >= enough_lines || given.size() == 0)
      return add(node);

    const DType dtype = node.type.dtype;
    if (!node.as<Scatter>()->add) return replacement(node);
    if (is_integer(dtype)) return unordered(node, Reducer::sum, base, updates);
    if (!is_complex(dtype)) return exact_sum(node, base, updates, chain);
    const auto part = [&](const ScalarFunction& of) {
      const NodeId own_base = apply(of, real_dtype(dtype), {base});
      return exact_sum(node, own_base, apply(of, real_dtype(dtype), {updates}), chain);
    };
    return apply(from_parts, dtype, {part(real_part), part(imag_part)});
  }

  NodeId unordered(const Node& like, Reducer reducer, NodeId base, NodeId updates) {
    return add(
        {Scatter{like.as<Scatter>()->axis, true, reducer}, type_of(base), {base, like.inputs[1], updates}});
  }

  /// Finds the last update of each element, and gathers it.
  NodeId replacement(const Node& node) {
    const TensorType given = type_of(node.inputs[2]);
    const NodeId numbers = reshape(add({Iota{}, {int64, {given.size()}}}), given.shape);
    const NodeId last =
        unordered(node, Reducer::max, filled(Constant{~std::uint64_t{0}}, {int64, node.type.shape}), numbers);
    const Shape flat = {node.type.size()};
    const NodeId found =
        add({Gather{0}, {given.dtype, flat}, {reshape(node.inputs[2], {given.size()}), reshape(last, flat)}});
    return apply(updated, given.dtype, {last, reshape(found, node.type.shape), node.inputs[0]});
  }

  NodeId exact_sum(const Node& like, NodeId base, NodeId updates, std::int64_t chain) {
    const int axis = like.as<Scatter>()->axis;
    const Shape& shape = like.type.shape;
    const TensorType given = type_of(updates);
    const NodeId zeros = filled(Constant{}, {int64, shape});
    const NodeId greatest = unordered(like, Reducer::max, zeros, apply(fixed_point::size, int64, {updates}));
    Shape source = given.shape;
    source[axis] = shape[axis];
    const NodeId scale =
        add({Gather{axis}, {int64, given.shape}, {broadcast(greatest, source), like.inputs[1]}});
    const Argument digits{fixed_point::digits_for(chain)};
    const auto summed = [&](const ScalarFunction& limb) {
      return unordered(like, Reducer::sum, zeros,
                       apply(limb, int64, {updates, scale, filled(digits, {int64, given.shape})}));
    };
    const NodeId low = given.dtype == float64 ? summed(fixed_point::low_limb) : zeros;
    return apply(fixed_point::total, given.dtype,
                 {base, greatest, filled(digits, {int64, shape}), summed(fixed_point::high_limb), low});
  }
};

}  // namespace

Graph parallelize(const Graph& graph) { return Parallelizer().run(graph); }

}  // namespace jacana::passes
