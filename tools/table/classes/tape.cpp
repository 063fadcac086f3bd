#include "jacana/tape.hpp"

#include <fmt/core.h>

#include "tools/table/class.hpp"
#include "tools/table/nest.hpp"

namespace jacana::tools {
namespace {

using ThisTape = const Self<Tape>&;

/// A nest of tensors and Variables.
class SourceNest {
 public:
  SourceNest(const Value& nest, std::string_view method) {
    Tensors places;
    skeleton_ = Skeleton::of_data(nest, places, [&](const Value& leaf) {
      sources.push_back(source_of(leaf, method));
      return Tensor();
    });
  }

  template <class Result>
  Value fill(const std::vector<Result>& results) const {
    auto next = results.begin();
    return skeleton_.fill_with([&] {
      const std::optional<Tensor> result = *next++;
      return result ? Value(*result) : Value();
    });
  }

  Sources sources;

 private:
  static Source source_of(const Value& leaf, std::string_view method) {
    if (const auto* tensor = leaf.get<Tensor>()) return Source(std::in_place_type<Tensor>, *tensor);
    if (const auto* variable = held_by<Variable>(leaf)) return *variable;
    throw TypeError(fmt::format(
        "{}: a source must be a Tensor or a Variable, not {}. Convert it with asarray "
        "before it is used.{}",
        method, leaf.type_name(),
        leaf.is_number() ? " If it is a setting in a dataclass, give its field metadata={'static': True}."
                         : ""));
  }

  Skeleton skeleton_;
};

Value construct(bool persistent) {
  return make_instance<Tape>(TapeOptions{.persistent = persistent, .recording = false});
}

Value enter(ThisTape tape) {
  tape->start();
  return tape.value;
}

void watch(ThisTape tape, const Value& sources) {
  const SourceNest nest(sources, "watch");
  for (const Source& source : nest.sources) tape->watch(source);
}

Value gradient(ThisTape tape, const Value& target, const Value& sources, const Value& output_gradients,
               Unconnected unconnected) {
  Tensors targets;
  const Skeleton structure(target, targets, "gradient: target");
  Derivatives seeds;
  for (const Tensor& seed :
       structure.match(output_gradients, "gradient: output_gradients", Skeleton::Missing::undefined)) {
    seeds.push_back(seed.defined() ? std::optional(seed) : std::nullopt);
  }
  const SourceNest nest(sources, "gradient");
  return nest.fill(tape->gradient(targets, nest.sources, seeds, unconnected));
}

template <bool batch>
Value jacobian_on(ThisTape tape, const Value& target, const Value& sources,
                  const TapeJacobianOptions& options) {
  constexpr std::string_view name = batch ? "batch_jacobian" : "jacobian";
  // Stacking a list here would not be recorded, and every source would seem unconnected.
  const std::optional<Tensor> y = target.to_tensor();
  if (!y) Argument{&target, name, "target"}.reject("one tensor");
  const SourceNest nest(sources, name);
  if constexpr (batch) {
    return nest.fill(tape->batch_jacobian(*y, nest.sources, options));
  } else {
    return nest.fill(tape->jacobian(*y, nest.sources, options));
  }
}

}  // namespace

Class tape_class() {
  return {
      std::type_identity<Tape>(),
      {"Tape(persistent=False)", construct,
       "Inside `with`, records what depends on watched tensors and trainable Variables."},
      {
          {"__enter__(self)", enter, "Starts recording."},
          {"__exit__(self, *exception)", +[](ThisTape tape, const Value& /*exception*/) { tape->stop(); },
           "Stops recording."},
          {"watch(self, sources)", watch, "Records what depends on this tensor, or nest, from now on."},
          {"gradient(self, target, sources, output_gradients=None, unconnected='none')", gradient,
           "The gradient of the target's sum, in the nest and dtypes of the sources."},
          {"jacobian(self, target, sources, vectorize='auto', chunk_size=None, unconnected='none')",
           jacobian_on<false>, "For each source, shape target.shape + source.shape and the source's dtype."},
          {"batch_jacobian(self, target, sources, vectorize='auto', chunk_size=None, unconnected='none')",
           jacobian_on<true>, "For each b, the Jacobian of row b of the target by row b of the source."},
      }};
}

}  // namespace jacana::tools
