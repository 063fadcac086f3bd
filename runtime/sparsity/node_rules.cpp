// Which elements of a node's inputs reach each element of its result.
#include "runtime/sparsity/propagation.hpp"

#include <algorithm>
#include <numeric>

#include "jit/kernel/element.hpp"
#include "runtime/core/tensor_data.hpp"
#include "runtime/primitives/memberwise_routine.hpp"

namespace jacana::sparse {
namespace {

using std::int64_t;
using Offsets = std::vector<int64_t>;

/// `first` plus an index times the strides, for each index of the shape in row-major order.
Offsets offsets_of(const Shape& shape, const Shape& strides, int64_t first = 0) {
  Offsets offsets = {first};
  offsets.resize(element_count(shape));
  int64_t filled = 1;
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0 && !offsets.empty(); --axis) {
    for (int64_t at = filled; at < filled * shape[axis]; ++at)
      offsets[at] = offsets[at - filled] + strides[axis];
    filled *= shape[axis];
  }
  return offsets;
}

/// Where each line along some axes starts.
Offsets line_starts(const Shape& shape, const std::vector<int>& axes) {
  Shape others = shape;
  for (const int axis : axes) others[axis] = 1;
  return offsets_of(others, ir::dense_strides(shape));
}

std::vector<bool> nonzeros_of(const Fact& fact) {
  return fact.known ? tensor_of(fact.known).to_vector<bool>() : std::vector<bool>();
}

class Rules {
 public:
  Rules(const ir::Graph& graph, const ir::Node& node, const Facts& inputs, IndexSets& sets)
      : graph_(graph), node_(node), x_(inputs), sets_(sets), y_(node.type.size()) {}

  SetIds run() && {
    if (!y_.empty()) std::visit(*this, node_.operation);
    return std::move(y_);
  }

  void operator()(const ir::Elementwise& op) {
    const bool selects = op.function->role == ir::ScalarFunction::Role::select;
    const bool multiplies = op.function->role == ir::ScalarFunction::Role::derivative_product;
    for (std::size_t i = 0; i < x_.size(); ++i) {
      if (!x_[i].sets) continue;
      const std::vector<bool> gate = nonzeros_of(selects ? x_[0] : multiplies ? x_[1 - i] : Fact{});
      const bool open = !selects || i == 1;
      for (std::size_t at = 0; at < y_.size(); ++at) {
        if (gate.empty() || gate[at] == open) y_[at] = sets_.united(y_[at], (*x_[i].sets)[at]);
      }
    }
  }

  void operator()(const ir::View& op) {
    const ir::IndexMap flat = op.map.flattened(input_shape(0));
    Shape strides;
    for (int axis = 0; axis < node_.type.rank(); ++axis) strides.push_back(flat.coefficient(0, axis));
    std::ranges::transform(offsets_of(shape(), strides, flat.constant(0)), y_.begin(),
                           [&](int64_t offset) { return x_[0][offset]; });
  }

  void operator()(const ir::Concat& op) {
    int64_t start = 0;
    for (std::size_t i = 0; i < x_.size(); ++i) {
      place(i, op.axis, start);
      start += input_shape(i)[op.axis];
    }
  }

  void operator()(const ir::Pad& op) { place(0, op.axis, op.start); }

  void operator()(const ir::Reduce& op) {
    Shape reduced(shape().size(), 1);
    for (const int axis : op.axes) reduced[axis] = input_shape(0)[axis];
    const Offsets terms = offsets_of(reduced, ir::dense_strides(input_shape(0)));
    const Offsets starts = line_starts(input_shape(0), op.axes);
    for (const Fact& input : x_) {
      for (std::size_t at = 0; at < y_.size(); ++at)
        y_[at] = sets_.united(y_[at], united(input, starts[at], terms));
    }
  }

  void operator()(const ir::Cumulative& op) {
    const Offsets line = line_along(shape(), op.axis);
    for (const int64_t start : line_starts(shape(), {op.axis})) {
      SetId running = 0;
      for (const int64_t step : line) y_[start + step] = running = sets_.united(running, x_[0][start + step]);
    }
  }

  void operator()(const ir::Contract& /*op*/) {
    const int rank = node_.type.rank();
    contract(0, rank - 1, rank - 2);
    contract(1, rank - 2, rank - 1);
  }

  void operator()(const ir::Gather& op) {
    const Offsets starts = starts_in_first_input(shape(), op.axis);
    if (x_[1].known) {
      const Offsets steps = steps_along(op.axis);
      for (std::size_t at = 0; at < y_.size(); ++at) y_[at] = x_[0][starts[at] + steps[at]];
      return;
    }
    const Offsets line = line_along(input_shape(0), op.axis);
    SetIds wholes(x_[0].sets->size());
    for (const int64_t start : line_starts(input_shape(0), {op.axis}))
      wholes[start] = united(x_[0], start, line);
    for (std::size_t at = 0; at < y_.size(); ++at) y_[at] = wholes[starts[at]];
  }

  void operator()(const ir::Scatter& op) {
    if (x_[0].sets) y_ = *x_[0].sets;
    Offsets places = starts_in_first_input(input_shape(2), op.axis);
    if (x_[1].known) std::ranges::transform(places, steps_along(op.axis), places.begin(), std::plus());
    // A few updates, as in a step of a loop, must not pay for a table of all the places.
    constexpr std::size_t few = 64;
    if (x_[1].known && (!op.add || places.size() <= few)) {
      for (int64_t at = 0; at < std::ssize(places); ++at)
        y_[places[at]] = op.add ? sets_.united(y_[places[at]], x_[2][at]) : x_[2][at];
      return;
    }
    const Offsets line = line_along(shape(), op.axis);
    const SetIds arrived = united_by_place(places);
    for (const int64_t start : line_starts(shape(), {op.axis})) {
      for (const int64_t step : line)
        y_[start + step] = sets_.united(y_[start + step], arrived[x_[1].known ? start + step : start]);
    }
  }

  /// Any other node keeps the order of its input's elements.
  template <class Other>
  void operator()(const Other& /*op*/) {
    y_ = *x_[0].sets;
  }

 private:
  const Shape& shape() const { return node_.type.shape; }
  const Shape& input_shape(std::size_t input) const { return graph_[node_.inputs[input]].type.shape; }

  static Offsets line_along(const Shape& shape, int axis) {
    return offsets_of({shape[axis]}, {ir::dense_strides(shape)[axis]});
  }

  SetId united(const Fact& input, int64_t start, const Offsets& steps) {
    terms_.clear();
    for (const int64_t step : steps) terms_.push_back(input[start + step]);
    return sets_.united(terms_);
  }

  void place(std::size_t input, int axis, int64_t start) {
    if (!x_[input].sets) return;
    const Shape strides = ir::dense_strides(shape());
    int64_t at = 0;
    for (const int64_t offset : offsets_of(input_shape(input), strides, start * strides[axis]))
      y_[offset] = x_[input][at++];
  }

  /// One factor's part. It is summed along the axis `summed`, and the other factor along `kept`.
  void contract(std::size_t input, int summed, int kept) {
    if (!x_[input].sets || x_[input].sets->empty()) return;
    const Offsets own_line = line_along(input_shape(input), summed);
    const Offsets own_starts = line_starts(input_shape(input), {summed});
    const Offsets other_line = line_along(input_shape(1 - input), kept);
    const Offsets other_starts = line_starts(input_shape(1 - input), {kept});
    const Offsets result_line = line_along(shape(), kept);
    const Offsets result_starts = line_starts(shape(), {kept});
    const std::vector<bool> nonzeros = nonzeros_of(x_[1 - input]);
    SetIds wholes;
    for (const int64_t start : own_starts) wholes.push_back(united(x_[input], start, own_line));

    Offsets steps;
    for (int64_t other = 0; other < std::ssize(other_starts); ++other) {
      steps.clear();
      for (std::size_t k = 0; k < own_line.size() && !nonzeros.empty(); ++k) {
        if (nonzeros[other_starts[other] + other_line[k]]) steps.push_back(own_line[k]);
      }
      const bool whole = nonzeros.empty() || steps.size() == own_line.size();
      int64_t own = other / shape()[summed] * shape()[kept];
      for (const int64_t step : result_line) {
        SetId& result = y_[result_starts[other] + step];
        result = sets_.united(result, whole ? wholes[own] : united(x_[input], own_starts[own], steps));
        ++own;
      }
    }
  }

  /// For each position of a gather or a scatter, the start of the line in which it picks.
  Offsets starts_in_first_input(const Shape& positions, int axis) const {
    Shape strides = ir::dense_strides(input_shape(0));
    for (int other = 0; other < std::ssize(strides); ++other) {
      if (other == axis || input_shape(0)[other] == 1) strides[other] = 0;
    }
    return offsets_of(positions, strides);
  }

  /// How far along its line each position is.
  Offsets steps_along(int axis) const {
    Offsets steps = tensor_of(x_[1].known).to_vector<int64_t>();
    const int64_t extent = input_shape(0)[axis];
    const int64_t stride = ir::dense_strides(input_shape(0))[axis];
    for (int64_t& step : steps)
      step = stride * std::clamp<int64_t>(step < 0 ? step + extent : step, 0, extent - 1);
    return steps;
  }

  /// For each element of the result, the updates that go there.
  SetIds united_by_place(const Offsets& places) {
    Offsets starts(y_.size() + 1);
    for (const int64_t place : places) ++starts[place];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    SetIds sorted(places.size());
    for (int64_t at = std::ssize(places) - 1; at >= 0; --at) sorted[--starts[places[at]]] = x_[2][at];
    SetIds arrived(y_.size());
    for (std::size_t at = 0; at < y_.size(); ++at)
      arrived[at] = sets_.united(std::span(sorted).subspan(starts[at], starts[at + 1] - starts[at]));
    return arrived;
  }

  const ir::Graph& graph_;
  const ir::Node& node_;
  const Facts& x_;
  IndexSets& sets_;
  SetIds y_;
  SetIds terms_;
};

}  // namespace

Fact reach_through(const ir::Graph& graph, const ir::Node& node, const Facts& inputs, IndexSets& sets) {
  const bool keeps_order =
      node.is<ir::Reshape>() || (node.is<ir::Elementwise>() &&
                                 std::ranges::count(inputs, nullptr, &Fact::sets) == std::ssize(inputs) - 1 &&
                                 std::ranges::all_of(inputs, [](const Fact& input) { return !input.known; }));
  if (keeps_order)
    return {std::ranges::find_if(inputs, [](const Fact& input) { return !!input.sets; })->sets};
  return fact_of(Rules(graph, node, inputs, sets).run());
}

Facts reach_through(const ir::Routine& routine, const Types& results, const Facts& inputs, IndexSets& sets) {
  const auto* memberwise = dynamic_cast<const ops::MemberwiseRoutine*>(&routine);
  SetIds members(memberwise ? memberwise->members() : 1);
  for (const Fact& input : inputs) {
    for (std::size_t member = 0; member < members.size() && input.sets; ++member) {
      const std::size_t size = input.sets->size() / members.size();
      members[member] =
          sets.united(members[member], sets.united(std::span(*input.sets).subspan(member * size, size)));
    }
  }
  Facts facts;
  for (const TensorType& type : results) {
    SetIds result;
    for (const SetId member : members) result.insert(result.end(), type.size() / members.size(), member);
    facts.push_back(fact_of(std::move(result)));
  }
  return facts;
}

}  // namespace jacana::sparse
