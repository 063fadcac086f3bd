#include <fmt/core.h>

#include <algorithm>

#include "jacana/creation.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/transforms.hpp"
#include "runtime/autodiff/linear_map.hpp"
#include "runtime/ops/control/body.hpp"
#include "runtime/ops/control/guards.hpp"
#include "runtime/ops/control/lookups.hpp"
#include "runtime/ops/elementwise_rule.hpp"
#include "runtime/ops/views.hpp"
#include "runtime/trace/effects.hpp"
#include "runtime/trace/nan_finder.hpp"

namespace jacana {
namespace {

using namespace ops;
using namespace trace;

/// A list that runs parallel to a scan's inputs, in its three parts.
template <class T>
struct Operands {
  std::vector<T> carries;
  std::vector<T> sequences;
  std::vector<T> constants;
};

/// Exchanges the step axis and the batch axis where there is a batch.
Tensors with_first_axes_swapped(Tensors tensors, const Mask& batched) {
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (batched[i]) tensors[i] = moveaxis(tensors[i], 0, 1);
  }
  return tensors;
}

bool is_used(const Program& program, const Tensor& input) {
  const auto has_input = [&](const Tensors& tensors) {
    return std::ranges::count(tensors, id_of(input), id_of) > 0;
  };
  return has_input(program.outputs) || std::ranges::any_of(program.equations, has_input, &Equation::inputs);
}

/// Each rule is written as another scan, whose step replays the body.
class Scan : public Primitive {
 public:
  Scan(Program body, std::size_t carries, std::size_t sequences, std::int64_t length, bool reverse)
      : body_(std::move(body)),
        carries_(carries),
        sequences_(sequences),
        length_(length),
        reverse_(reverse) {}

  std::string_view name() const override { return "scan"; }
  std::vector<const Program*> bodies() const override { return {&body_}; }

  ir::Values lower(const ir::Values& x, const Types& results) const override {
    const ir::Loop loop{graph_of(body_), static_cast<int>(carries_), static_cast<int>(sequences_), length_,
                        reverse_};
    return ir::results_of({loop, results}, x);
  }

  Tensors unrolled(const Tensors& inputs) const override {
    Operands x = split(inputs);
    Tensors marked;
    for (std::int64_t count = 0; count < length_ && marked.empty(); ++count) {
      Tensors slices;
      for (const Tensor& sequence : x.sequences)
        slices.push_back(sequence[reverse_ ? length_ - 1 - count : count]);
      const Tensors next = replay(body_, joined(x.carries, slices, x.constants));
      std::ranges::copy_if(next, std::back_inserter(marked), is_marked);
      x.carries = head(next, carries_);
    }
    return marked;
  }

  Tensors guarded(const Tensors& inputs, const Tensor& wanted) const override {
    const Operands x = split(inputs);
    const auto step = [&](const Tensors& carry, const Tensors& slices) {
      const Tensors next = replay_guarded(body_, joined(carry, slices, x.constants), wanted);
      return ScanResult{head(next, carries_), tail(next, carries_)};
    };
    const ScanResult result = scan(step, x.carries, x.sequences, {length_, reverse_});
    return joined(result.carry, result.ys);
  }

  /// One scan keeps the carries. A second, linear one computes each step again from them.
  Tensors jvp(const Equation& at, const Tensors& dx) const override {
    const Mask active = settled_tangents(body_, defined_mask(dx), carries_);
    const Mask carried = head(active, carries_);
    const Mask stacked = tail(only_inexact(dependence(body_, active), body_.outputs), carries_);
    const Operands x = split(at.inputs);
    const Operands d = split(dx);
    const Mask sliced = defined_mask(d.sequences);

    const auto step = [&](const Tensors& carry, const Tensors& slices) {
      const std::size_t primals = carries_ + sequences_;
      const Tensors tangents =
          joined(spread(carry, carried), spread(tail(slices, primals), sliced), d.constants);
      const Tensors next =
          or_zeros(autodiff::tangents_of(body_, joined(head(slices, primals), x.constants), tangents),
                   types_of(body_.outputs));
      return ScanResult{picked(head(next, carries_), carried), picked(tail(next, carries_), stacked)};
    };
    const ScanResult result =
        scan(step, picked(or_zeros(d.carries, types_of(x.carries)), carried),
             joined(history(x), x.sequences, picked(d.sequences, sliced)), {length_, reverse_});
    return joined(spread(result.carry, carried), spread(result.ys, stacked));
  }

  Tensors transpose(const Equation& at, const Mask& linear, const Tensors& dy) const override {
    if (has_effect(body_)) return run_backward(at.inputs, linear, dy);
    const std::size_t varying = carries_ + sequences_;
    Program body = body_;
    const std::vector<Lookup> lookups = extract_lookups(body, joined(Mask(varying), tail(linear, varying)));
    if (lookups.empty()) return run_backward(at.inputs, linear, dy);

    // What the lookups gave becomes more sequences, and a table that has no other use drops out of the loop.
    Tensors found;
    for (const Lookup& lookup : lookups) found.push_back(lookup.result);
    body.inputs = joined(head(body.inputs, varying), found, tail(body.inputs, varying));
    const auto widened = [&](const auto& list, const auto& extra) {
      return joined(head(list, varying), extra, tail(list, varying));
    };
    Mask in_loop = widened(linear, Mask(found.size(), true));
    for (const Lookup& lookup : lookups)
      in_loop[lookup.table + found.size()] = is_used(body, body_.inputs[lookup.table]);
    const Scan wider(std::move(body), carries_, sequences_ + found.size(), length_, reverse_);
    const Tensors d = wider.run_backward(widened(at.inputs, Tensors(found.size())), in_loop, dy);

    Tensors dx = joined(head(d, varying), tail(d, varying + found.size()));
    const Tensors positions = positions_of(lookups, at.inputs, linear);
    for (std::size_t i = 0; i < lookups.size(); ++i) {
      const std::size_t table = lookups[i].table;
      dx[table] = derivative_sum(
          dx[table], scattered_steps(lookups[i], type_of(at.inputs[table]), positions[i], d[varying + i]));
    }
    return dx;
  }

  Batch batch(const Equation& /*at*/, const Batch& inputs, std::int64_t size) const override {
    const Mask batched = settled(body_, batched_mask(inputs), carries_);
    const Operands x = split(batched_as(inputs, batched, size));
    const Operands is = split(batched);
    Mask stacked;
    const auto step = [&](const Tensors& carry, const Tensors& slices) {
      const Batch next = replay_batched(body_, batch_of(joined(carry, slices, x.constants), batched), size);
      stacked = batched_mask(tail(next, carries_));
      return ScanResult{batched_as(head(next, carries_), is.carries, size), values_of(tail(next, carries_))};
    };
    const ScanResult result =
        scan(step, x.carries, with_first_axes_swapped(x.sequences, is.sequences), {length_, reverse_});
    return joined(batch_of(result.carry, is.carries),
                  batch_of(with_first_axes_swapped(result.ys, stacked), stacked));
  }

 private:
  template <class T>
  Operands<T> split(const std::vector<T>& list) const {
    return {head(list, carries_), part(list, carries_, carries_ + sequences_),
            tail(list, carries_ + sequences_)};
  }

  /// Runs the other way. The cotangents of the constants add up in carries of their own.
  Tensors run_backward(const Tensors& inputs, const Mask& linear, const Tensors& dy) const {
    const Operands x = split(inputs);
    const Operands is = split(linear);
    const Mask seeded = defined_mask(tail(dy, carries_));
    const Tensors known = picked(x.sequences, is.sequences, false);
    const Mask body_linear = joined(Mask(carries_, true), is.sequences, is.constants);

    const auto step = [&](const Tensors& carry, const Tensors& slices) {
      const Tensors values =
          joined(Tensors(carries_), spread(head(slices, known.size()), is.sequences, false), x.constants);
      const Tensors cotangents = joined(head(carry, carries_), spread(tail(slices, known.size()), seeded));
      const Operands d = split(
          or_zeros(autodiff::transpose(body_, body_linear, values, cotangents), types_of(body_.inputs)));
      Tensors totals = picked(d.constants, is.constants);
      for (std::size_t i = 0; i < totals.size(); ++i)
        totals[i] = derivative_sum(carry[carries_ + i], totals[i]);
      return ScanResult{joined(d.carries, totals), picked(d.sequences, is.sequences)};
    };
    const Tensors summed = picked(x.constants, is.constants);
    const Tensors init =
        or_zeros(joined(head(dy, carries_), Tensors(summed.size())), types_of(joined(x.carries, summed)));
    const ScanResult result =
        scan(step, init, joined(known, picked(tail(dy, carries_), seeded)), {length_, !reverse_});
    return joined(head(result.carry, carries_), spread(result.ys, is.sequences),
                  spread(tail(result.carry, carries_), is.constants));
  }

  /// At every step. They depend on nothing that is linear, and so on no carry.
  Tensors positions_of(const std::vector<Lookup>& lookups, const Tensors& inputs, const Mask& linear) const {
    Program finder{body_.inputs, body_.equations, {}};
    for (const Lookup& lookup : lookups) finder.outputs.push_back(lookup.positions);
    prune(finder);
    const Operands x = split(inputs);
    const Mask is_linear = split(linear).sequences;
    const auto step = [&](const Tensors& /*carry*/, const Tensors& slices) {
      return ScanResult{
          {}, replay(finder, joined(Tensors(carries_), spread(slices, is_linear, false), x.constants))};
    };
    return scan(step, {}, picked(x.sequences, is_linear, false), {length_}).ys;
  }

  /// The carries that each step starts from.
  Tensors history(const Operands<Tensor>& x) const {
    if (carries_ == 0) return {};
    const auto step = [&](const Tensors& carry, const Tensors& slices) {
      return ScanResult{head(replay(body_, joined(carry, slices, x.constants)), carries_), carry};
    };
    Tensors init;
    for (const Tensor& carry : x.carries) init.push_back(asarray(carry));
    return scan(step, init, x.sequences, {length_, reverse_}).ys;
  }

  Program body_;
  std::size_t carries_;
  std::size_t sequences_;
  std::int64_t length_;
  bool reverse_;
};

std::int64_t length_of(const Tensors& xs, std::optional<std::int64_t> length) {
  for (const Tensor& x : xs) {
    if (x.ndim() == 0)
      throw ShapeError("scan: one of xs is a scalar, with no axis to run over. Close over it instead.");
    if (length.value_or(x.shape()[0]) != x.shape()[0]) {
      throw ShapeError(
          fmt::format("scan: the lengths {} and {} differ. All of xs must share their first axis.",
                      length.value_or(0), x.shape()[0]));
    }
    length = x.shape()[0];
  }
  if (!length || *length < 0) throw ValueError("scan: there are no xs. Give a length that is not negative.");
  return *length;
}

}  // namespace

ScanResult scan(const ScanStep& step, const Tensors& init, const Tensors& xs, const ScanOptions& options) {
  const std::int64_t length = length_of(xs, options.length);
  const std::size_t count = init.size();
  Types slices;
  for (const Tensor& x : xs) slices.push_back(member_type(x));
  const auto flat_step = [&](const Tensors& inputs) {
    const ScanResult next = step(head(inputs, count), tail(inputs, count));
    if (next.carry.size() != count) {
      throw TypeError(
          fmt::format("scan: the carry has {} tensors, but the step returned {}. Keep its structure.", count,
                      next.carry.size()));
    }
    return joined(next.carry, next.ys);
  };
  Tensors carries = init;
  Program body = trace_step("scan", flat_step, carries, slices);
  const std::size_t wanted = body.outputs.size();
  if (wanted == 0 && !has_effect(body)) return {};
  // An equation needs a result.
  if (wanted == 0) body.outputs.push_back(literal(0, bool_));
  Types results = types_of(body.outputs);
  for (std::size_t i = count; i < results.size(); ++i) results[i].shape = prepended(length, results[i].shape);
  const Tensors operands = joined(carries, xs, close_over("scan", {&body}));
  const Tensors outputs = emit(
      std::make_shared<Scan>(std::move(body), count, xs.size(), length, options.reverse), operands, results);
  return {head(outputs, count), part(outputs, count, wanted)};
}

/// A scan computes its steps again when it is differentiated, so this is a scan of one step.
Function checkpoint(Function f) {
  return [f = std::move(f)](const Tensors& arguments) {
    const auto step = [&](const Tensors& /*carry*/, const Tensors& slices) {
      Tensors members = slices;
      for (std::size_t i = 0; i < members.size(); ++i) {
        if (arguments[i].is_weak()) members[i] = arguments[i];
      }
      return ScanResult{{}, f(members)};
    };
    Tensors stacked;
    for (const Tensor& argument : arguments) stacked.push_back(expand_dims(argument));
    Tensors results = scan(step, {}, stacked, {.length = 1}).ys;
    for (Tensor& result : results) result = squeeze(result, {0});
    return results;
  };
}

}  // namespace jacana
