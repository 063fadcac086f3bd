#include <fmt/core.h>

#include <algorithm>

#include "jacana/creation.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/transforms.hpp"
#include "runtime/control/body.hpp"
#include "runtime/control/lookups.hpp"
#include "runtime/core/effects.hpp"
#include "runtime/core/nan_finder.hpp"
#include "runtime/linearize/linear_map.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace autodiff;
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
class Scan : public ControlPrimitive {
 public:
  Scan(Program body, std::size_t carries, std::size_t sequences, std::int64_t length, bool reverse)
      : ControlPrimitive("scan", has_poles(body), std::move(body)),
        carries_(carries),
        sequences_(sequences),
        length_(length),
        reverse_(reverse) {}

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

  /// One scan keeps the carries and their marks. A second, linear one computes each step again from them.
  Pushed push(const Equation& at, const Tensors& dx, const FactList& facts,
              const Mask& wanted) const override {
    const LoopAnalysis loop = analyze_loop(body_, facts, wanted, carries_);
    Mask marked = head(loop.marked, carries_);
    for (const Facts& sequence : split(facts).sequences) marked.push_back(sequence.singular.defined());
    const History past = history(at.inputs, marks_of(at.inputs, facts, marked), loop, marked);
    if (dx.empty()) return {{}, facts_after(loop, past.result_marks)};

    const Mask active = tangent_fixed_point(body_, defined_mask(dx), carries_);
    const Mask carried = head(active, carries_);
    const Mask stacked = tail(only_inexact(dependence(body_, active), body_.outputs), carries_);
    const Operands x = split(at.inputs);
    const Operands d = split(dx);
    const Mask sliced = defined_mask(d.sequences);

    const auto step = [&](const Tensors& carry, const Tensors& slices) {
      const std::size_t primals = carries_ + sequences_;
      const std::size_t known = primals + past.marks.size();
      const Tensors tangents =
          joined(spread(carry, carried), spread(tail(slices, known), sliced), d.constants);
      const Replayed results =
          replay_with_tangents(body_, joined(head(slices, primals), x.constants), tangents,
                               with_marks(loop.inputs, marked, part(slices, primals, known)));
      const Tensors next = or_zeros(results.tangents, types_of(body_.outputs));
      return ScanResult{picked(head(next, carries_), carried), picked(tail(next, carries_), stacked)};
    };
    const ScanResult result =
        scan(step, picked(or_zeros(d.carries, types_of(x.carries)), carried),
             joined(past.carries, x.sequences, past.marks, picked(d.sequences, sliced)), {length_, reverse_});
    return {joined(spread(result.carry, carried), spread(result.ys, stacked)),
            facts_after(loop, past.result_marks)};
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
    const Mask batched = fixed_point(body_, batched_mask(inputs), carries_);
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

  /// The dtype in which a term from each step is added up, so that the total does not stall.
  DType dtype_of_total(DType term) const {
    constexpr std::int64_t longest_narrow_sum = 1 << 16;
    return length_ > longest_narrow_sum ? result_type(term, float64) : working_dtype(term);
  }

  /// Runs the other way. The cotangents of the constants add up in carries of their own.
  Tensors run_backward(const Tensors& inputs, const Mask& linear, const Tensors& dy) const {
    const Operands x = split(inputs);
    const Operands is = split(linear);
    const Mask seeded = defined_mask(tail(dy, carries_));
    const Tensors known = picked(x.sequences, is.sequences, false);
    const Mask body_linear = joined(Mask(carries_, true), is.sequences, is.constants);

    // A carry that the body only hands on is a constant too.
    const Types types = types_of(joined(x.carries, picked(x.constants, is.constants)));
    Mask adds_up(types.size(), true);
    for (std::size_t i = 0; i < carries_; ++i) {
      adds_up[i] = id_of(body_.outputs[i]) == id_of(body_.inputs[i]) &&
                   dtype_of_total(types[i].dtype) != types[i].dtype;
    }
    const auto step = [&](const Tensors& carry, const Tensors& slices) {
      const Tensors values =
          joined(Tensors(carries_), spread(head(slices, known.size()), is.sequences, false), x.constants);
      Tensors cotangents = joined(head(carry, carries_), spread(tail(slices, known.size()), seeded));
      for (std::size_t i = 0; i < carries_; ++i) cotangents[i] = adds_up[i] ? Tensor{} : cotangents[i];
      const Operands d = split(
          or_zeros(autodiff::transpose(body_, body_linear, values, cotangents), types_of(body_.inputs)));
      Tensors next = joined(d.carries, picked(d.constants, is.constants));
      for (std::size_t i = 0; i < next.size(); ++i) {
        if (adds_up[i]) next[i] = derivative_sum(carry[i], cast(next[i], carry[i].dtype()));
      }
      return ScanResult{next, picked(d.sequences, is.sequences)};
    };
    Tensors init = joined(head(dy, carries_), Tensors(types.size() - carries_));
    for (std::size_t i = 0; i < init.size(); ++i) {
      TensorType type = types[i];
      if (adds_up[i]) type.dtype = dtype_of_total(type.dtype);
      init[i] = init[i].defined() ? cast(init[i], type.dtype) : or_zeros({}, type);
    }
    ScanResult result =
        scan(step, init, joined(known, picked(tail(dy, carries_), seeded)), {length_, !reverse_});
    for (std::size_t i = 0; i < types.size(); ++i) result.carry[i] = cast(result.carry[i], types[i].dtype);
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

  struct History {
    /// The carries that each step starts from, and the marks of those and of its slices.
    Tensors carries;
    Tensors marks;
    Tensors result_marks;
  };

  /// `given` are the marks of the carries and sequences that are `marked`.
  History history(const Tensors& inputs, const Tensors& given, const LoopAnalysis& loop,
                  const Mask& marked) const {
    const bool computes_marks = std::ranges::count(loop.marked, true) > 0;
    if (carries_ == 0 && !computes_marks) return {{}, given, {}};
    const Operands x = split(inputs);
    const std::size_t carried = picked(x.carries, marked).size();
    const auto step = [&](const Tensors& carry, const Tensors& slices) {
      const Tensors operands = joined(head(carry, carries_), head(slices, sequences_), x.constants);
      if (!computes_marks) return ScanResult{head(replay(body_, operands), carries_), carry};
      const Tensors marks = joined(tail(carry, carries_), tail(slices, sequences_));
      const Replayed next =
          replay_with_tangents(body_, operands, {}, with_marks(loop.inputs, marked, marks), loop.marked);
      return ScanResult{joined(head(next.values, carries_), head(next.marks, carried)),
                        joined(carry, tail(next.marks, carried))};
    };
    Tensors init;
    for (const Tensor& carry : x.carries) init.push_back(asarray(carry));
    const ScanResult result = scan(step, joined(init, head(given, carried)),
                                   joined(x.sequences, tail(given, carried)), {length_, reverse_});
    return {head(result.ys, carries_),
            joined(part(result.ys, carries_, carries_ + carried), tail(given, carried)),
            joined(tail(result.carry, carries_), tail(result.ys, carries_ + carried))};
  }

  const Program& body_ = bodies()[0];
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

}  // namespace jacana
