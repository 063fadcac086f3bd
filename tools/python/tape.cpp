#include "jacana/tape.hpp"

#include <fmt/core.h>

#include "tools/python/bridge.hpp"
#include "tools/table/nest.hpp"

namespace jacana::python {
namespace {

using namespace nb::literals;

/// A nest of tensors and Variables.
class SourceNest {
 public:
  SourceNest(nb::handle nest, std::string_view method) {
    Tensors places;
    skeleton_ = tools::Skeleton(from_python(nest), places, [&](const Value& leaf) {
      sources.push_back(source_of(leaf, method));
      return Tensor();
    });
  }

  template <class Result>
  nb::object fill(const std::vector<Result>& results) const {
    auto next = results.begin();
    return to_python(skeleton_.fill_with([&] {
      const std::optional<Tensor> result = *next++;
      return result ? Value(*result) : Value();
    }));
  }

  Sources sources;

 private:
  static Source source_of(const Value& leaf, std::string_view method) {
    if (const auto* tensor = leaf.get<Tensor>()) return Source(std::in_place_type<Tensor>, *tensor);
    if (leaf.object() && leaf.object()->is_variable()) return *variable_in(wrapped_object(leaf));
    throw TypeError(
        fmt::format("{}: a source must be a Tensor or a Variable, not {}. Convert it with asarray "
                    "before it is used.",
                    method, leaf.type_name()));
  }

  tools::Skeleton skeleton_;
};

nb::object gradient(Tape& tape, nb::handle target, nb::handle sources, nb::handle output_gradients,
                    nb::handle unconnected) {
  Tensors targets;
  const tools::Skeleton structure(from_python(target), targets, "gradient: target");
  Derivatives seeds;
  for (const Tensor& seed : structure.match(from_python(output_gradients), "gradient: output_gradients",
                                            tools::Skeleton::Missing::undefined)) {
    seeds.push_back(seed.defined() ? std::optional(seed) : std::nullopt);
  }
  const SourceNest nest(sources, "gradient");
  return nest.fill(tape.gradient(targets, nest.sources, seeds,
                                 read_as<Unconnected>(unconnected, "gradient", "unconnected")));
}

template <bool batch>
nb::object jacobian(Tape& tape, nb::handle target, nb::handle sources, nb::handle vectorize,
                    nb::handle chunk_size, nb::handle unconnected) {
  constexpr std::string_view name = batch ? "batch_jacobian" : "jacobian";
  const TapeJacobianOptions options{read_as<Vectorize>(vectorize, name, "vectorize"),
                                    read_as<std::optional<std::int64_t>>(chunk_size, name, "chunk_size"),
                                    read_as<Unconnected>(unconnected, name, "unconnected")};
  const Value given = from_python(target);
  // Stacking a list here would not be recorded, and every source would seem unconnected.
  const std::optional<Tensor> y = given.to_tensor();
  if (!y) tools::Argument{&given, name, "target"}.reject("one tensor");
  const SourceNest nest(sources, name);
  if constexpr (batch) {
    return nest.fill(tape.batch_jacobian(*y, nest.sources, options));
  } else {
    return nest.fill(tape.jacobian(*y, nest.sources, options));
  }
}

}  // namespace

void add_tape(nb::module_& module) {
  nb::class_<Tape> type(module, "Tape",
                        "Inside `with`, records what depends on watched tensors and trainable Variables.");
  type.attr("__module__") = "jacana";
  type.def(
          "__init__",
          [](Tape* self, bool persistent) {
            std::construct_at(self, TapeOptions{.persistent = persistent, .recording = false});
          },
          "persistent"_a = false)
      .def("__enter__",
           [](nb::pointer_and_handle<Tape> self) {
             self.p->start();
             return nb::borrow(self.h);
           })
      .def("__exit__", [](Tape& tape, const nb::args& /*exception*/) { tape.stop(); })
      .def(
          "watch",
          [](Tape& tape, nb::handle sources) {
            const SourceNest nest(sources, "watch");
            for (const Source& source : nest.sources) tape.watch(source);
          },
          "sources"_a, "Records what depends on this tensor, or nest of tensors, from now on.")
      .def("gradient", gradient, "target"_a, "sources"_a, "output_gradients"_a = nb::none(),
           "unconnected"_a = "none",
           "The gradient of the target's sum, in the nest and dtypes of the sources.");
  const auto add_jacobian = [&](const char* name, decltype(&jacobian<true>) method, const char* doc) {
    type.def(name, method, "target"_a, "sources"_a, "vectorize"_a = "auto", "chunk_size"_a = nb::none(),
             "unconnected"_a = "none", doc);
  };
  add_jacobian("jacobian", jacobian<false>,
               "For each source, shape target.shape + source.shape and the source's dtype.");
  add_jacobian(
      "batch_jacobian", jacobian<true>,
      "One Jacobian for each row. Assumes that row b of the target depends on row b of the source alone.");
}

}  // namespace jacana::python
