#include <fmt/core.h>

#include <algorithm>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/everyday.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/sparse.hpp"
#include "tools/table/class.hpp"
#include "tools/table/closure.hpp"
#include "tools/table/nest.hpp"

namespace jacana::tools {
namespace {

struct TreeMap {
  const Callable& f;
  const std::optional<Callable>& is_leaf;

  /// The first of the nests leads.
  Value operator()(const Values& nests, bool in_dataclass, int depth) const {
    const Value& first = nests[0];
    if (is_leaf && read_as<bool>((*is_leaf)(Values{first}), "tree_map", "the result of is_leaf"))
      return f(nests);
    if (first.is_none()) return first;
    if (held_by<SparseMatrix>(first)) return on_matrices(nests);
    const ContainerPtr container = first.open();
    if (!container) return in_dataclass && is_setting(first) ? first : f(nests);
    std::vector<ContainerPtr> others;
    for (const Value& other : std::span(nests).subspan(1))
      others.push_back(open_like(*container, other, what));
    Container mapped{.kind = container->kind, .keys = container->keys, .type = container->type};
    for (std::size_t i = 0; i < container->items.size(); ++i) {
      Values items = {container->items[i]};
      for (const ContainerPtr& other : others) items.push_back(counterpart(*container, i, *other, what));
      mapped.items.push_back(
          (*this)(items, in_dataclass || is_dataclass(*container), checked_nesting(depth + 1)));
    }
    return mapped;
  }

  Value on_matrices(const Values& matrices) const {
    Tensors own;
    const Skeleton pattern(matrices[0], own, what);
    Values data;
    for (const Value& matrix : matrices) data.emplace_back(pattern.match(matrix, what)[0]);
    return pattern.fill_with([&] { return f(data); });
  }

  static constexpr std::string_view what = "tree_map: each further nest, to match the first,";
};

Value tree_map(const Callable& f, const Value& nest, const Values& rest,
               const std::optional<Callable>& is_leaf) {
  Values nests = rest;
  nests.insert(nests.begin(), nest);
  return TreeMap{f, is_leaf}(nests, false, 0);
}

Value tree_leaves(const Value& nest) {
  Values leaves;
  map_data(nest, [&](const Value& leaf) { return leaves.emplace_back(leaf); });
  return list_of(std::move(leaves));
}

struct LeafType {
  Shape shape;
  DType dtype;
};

Value unravel(const Skeleton& skeleton, const std::vector<LeafType>& types, DType common,
              const Tensor& vector) {
  Shape ends;
  for (const LeafType& type : types)
    ends.push_back((ends.empty() ? 0 : ends.back()) + element_count(type.shape));
  if (vector.shape() != Shape{ends.back()}) {
    throw ShapeError(
        fmt::format("unravel: it takes a vector of {} elements, not the shape {}. For several, use vmap.",
                    ends.back(), to_string(vector.shape())));
  }
  ends.pop_back();
  Tensors leaves = split_at(vector, ends);
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    const DType dtype = types[i].dtype;
    const Tensor piece = reshape(leaves[i], types[i].shape);
    leaves[i] = astype(is_complex(common) && !is_complex(dtype) ? real(piece) : piece, dtype);
  }
  return skeleton.fill(leaves);
}

/// One array gives just its vector, as in NumPy: a pair there would let `ravel(x)[0]` pass without an error.
Value ravel_nest(const Value& nest) {
  if (!nest.open() && !held_by<SparseMatrix>(nest)) return ravel(read_as<Tensor>(nest, "ravel", "x"));
  Tensors leaves;
  const Skeleton skeleton(nest, leaves, [](const Value& leaf) {
    const std::optional<Tensor> tensor = data_leaf(leaf);
    return tensor && is_inexact(tensor->dtype()) ? tensor : std::nullopt;
  });
  if (leaves.empty()) {
    throw ValueError(
        "ravel: the nest holds no floats. To flatten nested lists of integers, call asarray on them first.");
  }
  const DType common = result_type(leaves);
  std::vector<LeafType> types;
  for (Tensor& leaf : leaves) {
    types.push_back({leaf.shape(), leaf.is_weak() && is_complex(leaf.dtype()) == is_complex(common)
                                       ? common
                                       : leaf.dtype()});
    leaf = ravel(astype(leaf, common));
  }
  const Value inverse = closure({}, [skeleton, types, common](const Callable&, const Arguments& arguments) {
    if (arguments.positional.size() != 1 || !arguments.keywords.empty())
      throw TypeError("unravel: it takes one vector, by position.");
    return unravel(skeleton, types, common,
                   read_as<Tensor>(arguments.positional[0], "unravel", "the vector"));
  });
  return tuple_of({concat(leaves), inverse});
}

}  // namespace

Entries nest_functions() {
  return {
      {"tree_map(f, nest, /, *rest, is_leaf=None)", tree_map,
       "The nest with each leaf replaced by f of it and of the leaves at its place in the other nests."},
      {"tree_leaves(nest, /)", tree_leaves, "The leaves of a nest, as a list."},
      {"ravel(x, /)", ravel_nest,
       "For an array, its elements as a vector. For a nest, (vector, unravel): all its floats in one vector, "
       "and the function that puts such a vector back into the nest."},
  };
}

}  // namespace jacana::tools
