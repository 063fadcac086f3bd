#include "runtime/ops/einsum.hpp"

// Sums of products, as matrix products and sums.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/products.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/context.hpp"
#include "runtime/core/lists.hpp"
#include "runtime/ops/linalg/diagonal.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace ops;
using namespace trace;

/// A tensor with a label of its own on each axis.
struct Factor {
  Tensor value;
  Labels labels;

  int axis_of(Label label) const {
    return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
  }

  Tensor arranged(const Labels& order) const {
    std::vector<int> axes;
    for (const Label label : order) axes.push_back(axis_of(label));
    return permuted(value, std::move(axes));
  }

  Shape extents(const Labels& some) const {
    Shape shape;
    for (const Label label : some) shape.push_back(value.shape()[axis_of(label)]);
    return shape;
  }
};

LabelSet set_of(const Labels& labels) {
  LabelSet set;
  for (const Label label : labels) set.set(label);
  return set;
}

Labels among(Labels labels, const LabelSet& set) {
  std::erase_if(labels, [&](Label label) { return !set[label]; });
  return labels;
}

/// Axes of extent 1 go, which is all that broadcasting takes, and repeated labels become diagonals.
Factor factor_of(const Tensor& operand, const Labels& labels) {
  Factor factor{squeeze(operand), {}};
  for (int axis = 0; axis < operand.ndim(); ++axis) {
    if (operand.shape()[axis] != 1) factor.labels.push_back(labels[axis]);
  }
  for (int axis = 0; axis < std::ssize(factor.labels);) {
    const Label label = factor.labels[axis];
    const int first = factor.axis_of(label);
    if (first == axis) {
      ++axis;
      continue;
    }
    factor.value = main_diagonal(moveaxis(factor.value, {first, axis}, {-2, -1}));
    factor.labels.erase(factor.labels.begin() + axis);
    factor.labels.erase(factor.labels.begin() + first);
    factor.labels.push_back(label);
    --axis;
  }
  return factor;
}

Factor summed_to(const Factor& factor, const LabelSet& kept) {
  std::vector<int> axes;
  for (const Label label : among(factor.labels, ~kept)) axes.push_back(factor.axis_of(label));
  const Labels labels = among(factor.labels, kept);
  return {reshaped(reduced(factor.value, ir::Reducer::sum, std::move(axes)), factor.extents(labels)), labels};
}

/// Sums over the labels that both have and that are not `kept`.
Factor multiplied(const Factor& a, const Factor& b, const LabelSet& kept) {
  const LabelSet shared = set_of(a.labels) & set_of(b.labels);
  // The larger factor sets the order of the shared axes, so that it is the one read in place.
  const Labels& larger = a.value.size() >= b.value.size() ? a.labels : b.labels;
  const Labels batch = among(larger, shared & kept);
  const Labels inner = among(larger, shared & ~kept);
  const Labels rows = among(a.labels, ~shared);
  const Labels columns = among(b.labels, ~shared);
  const auto matrices = [&](const Factor& factor, const Labels& down, const Labels& across) {
    const Shape matrix = {element_count(factor.extents(down)), element_count(factor.extents(across))};
    return reshaped(factor.arranged(joined(batch, down, across)), joined(factor.extents(batch), matrix));
  };
  const Tensor left = matrices(a, rows, inner);
  const Tensor right = matrices(b, inner, columns);
  const Shape shape = joined(a.extents(batch), a.extents(rows), b.extents(columns));
  return {reshaped(inner.empty() ? left * right : matmul(left, right), shape), joined(batch, rows, columns)};
}

/// The labels that must outlive the factors at positions `i` and `j`.
LabelSet needed_without(const std::vector<Factor>& factors, std::size_t i, std::size_t j, LabelSet needed) {
  for (std::size_t k = 0; k < factors.size(); ++k) {
    if (k != i && k != j) needed |= set_of(factors[k].labels);
  }
  return needed;
}

/// Whether the product needs less rearranging into `output` with `b` on the left.
bool better_swapped(const Factor& a, const Factor& b, const Labels& output) {
  const Labels free = among(output, set_of(a.labels) ^ set_of(b.labels));
  return !free.empty() && set_of(b.labels)[free.front()];
}

[[noreturn]] void refuse_extents(std::string_view operation, const Tensor& a, int a_axis, const Tensor& b,
                                 int b_axis) {
  throw ShapeError(fmt::format("{}: axis {} of {} is summed against axis {} of {}, so they must be equal.",
                               operation, a_axis, to_string(a.shape()), b_axis, to_string(b.shape())));
}

}  // namespace

Tensor einsum(std::string_view subscripts, const Tensors& operands) {
  const trace::Within within("einsum");
  const Notation notation = parse_subscripts(subscripts, operands);
  const Tensors promoted = promote("einsum", Domain::numeric, operands);
  const DType dtype = promoted[0].dtype();
  const LabelSet output = set_of(notation.output);

  std::vector<Factor> factors;
  for (std::size_t i = 0; i < promoted.size(); ++i) {
    factors.push_back(factor_of(cast(promoted[i], working_dtype(dtype)), notation.inputs[i]));
  }
  for (std::size_t i = 0; i < factors.size(); ++i) {
    factors[i] = summed_to(factors[i], needed_without(factors, i, i, output));
  }
  while (factors.size() > 1) {
    std::vector<LabelSet> sets;
    for (const Factor& factor : factors) sets.push_back(set_of(factor.labels));
    const auto [i, j] = first_pair(sets, output, notation.extents);
    if (better_swapped(factors[i], factors[j], notation.output)) std::swap(factors[i], factors[j]);
    factors[i] = multiplied(factors[i], factors[j], needed_without(factors, i, j, output));
    factors.erase(factors.begin() + static_cast<std::ptrdiff_t>(j));
  }

  Shape shape;
  for (const Label label : notation.output) shape.push_back(notation.extents[label]);
  const Factor& product = factors[0];
  return cast(reshaped(product.arranged(among(notation.output, set_of(product.labels))), shape), dtype);
}

Tensor tensordot(const Tensor& a, const Tensor& b, int axes) {
  if (axes < 0 || axes > std::min(a.ndim(), b.ndim())) {
    throw ShapeError(
        fmt::format("tensordot: axes is {}, but for the shapes {} and {} it must be from 0 to {}.", axes,
                    to_string(a.shape()), to_string(b.shape()), std::min(a.ndim(), b.ndim())));
  }
  std::vector<int> last(axes);
  std::vector<int> first(axes);
  std::iota(last.begin(), last.end(), -axes);
  std::iota(first.begin(), first.end(), 0);
  return tensordot(a, b, last, first);
}

Tensor tensordot(const Tensor& a, const Tensor& b, const std::vector<int>& a_axes,
                 const std::vector<int>& b_axes) {
  const trace::Within within("tensordot");
  if (a_axes.size() != b_axes.size()) {
    throw ShapeError(
        fmt::format("tensordot: {} axes cannot be paired with {}. List as many for each operand.",
                    a_axes.size(), b_axes.size()));
  }
  const std::vector<int> left = checked_axes("tensordot", a_axes, a.ndim());
  const std::vector<int> right = checked_axes("tensordot", b_axes, b.ndim());
  check_type("tensordot", {bool_, Shape(a.ndim() + b.ndim() - (2 * left.size()), 1)});
  const Tensors operands = promote("tensordot", Domain::numeric, {a, b});
  Factor first{operands[0], Labels(a.ndim())};
  Factor second{operands[1], Labels(b.ndim(), -1)};
  std::iota(first.labels.begin(), first.labels.end(), 0);
  for (std::size_t i = 0; i < left.size(); ++i) {
    if (a.shape()[left[i]] != b.shape()[right[i]]) refuse_extents("tensordot", a, left[i], b, right[i]);
    second.labels[right[i]] = left[i];
  }
  Label next = a.ndim();
  for (Label& label : second.labels) label = label < 0 ? next++ : label;
  return multiplied(first, second, {}).value;
}

Tensor vecdot(const Tensor& a, const Tensor& b, const VectorAxis& options) {
  const trace::Within within("vecdot");
  const int a_axis = checked_axis("vecdot", options.axis, a.ndim());
  const int b_axis = checked_axis("vecdot", options.axis, b.ndim());
  if (a.shape()[a_axis] != b.shape()[b_axis]) refuse_extents("vecdot", a, a_axis, b, b_axis);
  const Tensors operands = promote("vecdot", Domain::numeric, {a, b});
  const Tensor left = moveaxis(operands[0], a_axis, -1);
  const Tensor right = moveaxis(operands[1], b_axis, -1);
  common_shape("vecdot", left.shape(), right.shape());
  return einsum("...i,...i", {conj(left), right});
}

}  // namespace jacana
