#include "jacana/derivatives.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/sparse.hpp"
#include "jacana/transforms.hpp"
#include "tools/table/class.hpp"
#include "tools/table/closure.hpp"
#include "tools/table/entry.hpp"
#include "tools/table/nest.hpp"

namespace jacana::tools {
namespace {

/// Replaces each leaf of `nest` that `axes` gives an axis. `axes` mirrors the nest down to some depth, where
/// an integer or None serves all that is below.
Value map_with_axes(const Value& nest, const Value& axes, std::string_view name,
                    const std::function<Value(const Tensor&, int)>& replace, bool in_dataclass = false,
                    int depth = 0) {
  if (axes.is_none() || (in_dataclass && !nest.open() && !held_by<SparseMatrix>(nest) && is_setting(nest)))
    return nest;
  if (!axes.open()) {
    const int axis = read_as<int>(axes, "vmap", name);
    return map_data(
        nest,
        [&](const Value& leaf) {
          return replace(read_as<Tensor>(leaf, "vmap", "each mapped argument"), axis);
        },
        in_dataclass);
  }
  const std::string what = "vmap: " + std::string(name);
  const ContainerPtr container = nest.open();
  if (!container)
    throw ValueError(what + " has a nest in the place of a single tensor. Give one axis there.");
  const ContainerPtr own_axes = open_like(*container, axes, what);
  Container mapped = *container;
  for (std::size_t i = 0; i < mapped.items.size(); ++i) {
    mapped.items[i] =
        map_with_axes(mapped.items[i], counterpart(*container, i, *own_axes, what), name, replace,
                      in_dataclass || is_dataclass(*container), checked_nesting(depth + 1));
  }
  return mapped;
}

Value call_batched(const Callable& f, const Arguments& arguments, const Value& in_axes,
                   const Value& out_axes) {
  const Value positional = tuple_of(arguments.positional);
  Tensors batches;
  VmapOptions options{.in_axes = {}};
  map_with_axes(positional, in_axes, "in_axes", [&](const Tensor& batch, int axis) {
    batches.push_back(batch);
    options.in_axes.emplace_back(axis);
    return Value();
  });
  if (batches.empty())
    throw ValueError("vmap: no argument is mapped. Give in_axes an axis for at least one.");

  Skeleton outputs;
  const auto one_row = [&](const Tensors& rows) {
    auto next = rows.begin();
    const auto substitute = [&](const Tensor& /*batch*/, int /*axis*/) { return Value(*next++); };
    const Value mapped = map_with_axes(positional, in_axes, "in_axes", substitute);
    Tensors values;
    outputs = Skeleton(f({mapped.open()->items, arguments.keywords}), values, "vmap: the result of f");
    return values;
  };
  const Tensors results = vmap(one_row, options)(batches);
  // The structure of the results, which out_axes follows, is known only now.
  return map_with_axes(outputs.fill(results), out_axes, "out_axes", [](const Tensor& batch, int axis) {
    return Value(axis == 0 ? batch : moveaxis(batch, 0, axis));
  });
}

void check_out_axes(const Value& out_axes, int depth = 0) {
  if (const ContainerPtr container = out_axes.open()) {
    // Its settings need not be axes.
    if (is_dataclass(*container)) return;
    for (const Value& item : container->items) check_out_axes(item, checked_nesting(depth + 1));
  } else {
    read_as<int>(out_axes, "vmap", "out_axes");
  }
}

Value vmap_of(const Callable& f, const Value& in_axes, const Value& out_axes) {
  check_out_axes(out_axes);
  return closure(f, [in_axes, out_axes](const Callable& wrapped, const Arguments& arguments) {
    return call_batched(wrapped, arguments, in_axes, out_axes);
  });
}

Value scan_nests(const Callable& f, const Value& init, const Value& xs, const ScanOptions& options) {
  Tensors start;
  Tensors sequences;
  const Skeleton carries = Skeleton::of_state(init, start, "scan: init");
  const Skeleton inputs(xs, sequences, "scan: xs");
  Skeleton outputs;
  const auto step = [&](const Tensors& carry, const Tensors& x) {
    const auto [next, y] =
        split_pair(f(Values{carries.fill(carry), inputs.fill(x)}), "scan: f must return (carry, y)");
    ScanResult result{.carry = carries.match(next, "scan: the carry that f returns, to match init,")};
    outputs = Skeleton(y, result.ys, "scan: the y that f returns");
    return result;
  };
  const ScanResult result = scan(step, start, sequences, options);
  return tuple_of({carries.fill(result.carry), outputs.fill(result.ys)});
}

Value call_with_rule(const Callable& forward, const Callable& backward, const CustomVjpOptions& options,
                     const Arguments& arguments) {
  if (!arguments.keywords.empty()) throw TypeError("custom_vjp: pass the arguments by position.");
  // Shared, because the rule runs after this call has returned.
  struct Structure {
    Skeleton inputs;
    Skeleton outputs;
    Skeleton saved;
  };
  const auto structure = std::make_shared<Structure>();
  Tensors leaves;
  structure->inputs = Skeleton::of_operands(tuple_of(arguments.positional), leaves);

  const auto flat_forward = [structure, forward](const Tensors& inputs) {
    const auto [y, saved] = split_pair(forward(structure->inputs.fill(inputs).open()->items),
                                       "custom_vjp: forward must return (y, saved)");
    ForwardResult result;
    structure->outputs = Skeleton(y, result.values, "custom_vjp: the y that forward returns");
    bool keeps_data = false;
    structure->saved = Skeleton(saved, result.saved, [&](const Value& leaf) {
      keeps_data = keeps_data || !(leaf.get<Tensor>() || leaf.is_none() || leaf.get<std::int64_t>());
      return leaf.get<Tensor>() ? leaf.to_tensor() : std::nullopt;
    });
    // It tells the runtime that the rule reads more than the arguments, such as an array or a factorization.
    if (keeps_data) result.saved.emplace_back(0.0);
    return result;
  };
  const auto flat_backward = [structure, backward](const Tensors& saved, const Tensors& output_gradients) {
    const Value gradients =
        backward(Values{structure->saved.fill(saved), structure->outputs.fill(output_gradients)});
    return structure->inputs.match(gradients, "custom_vjp: the result of backward, to match the arguments,",
                                   Skeleton::Missing::undefined);
  };
  const Tensors results = custom_vjp(flat_forward, flat_backward, options)(leaves);
  return structure->outputs.fill(results);
}

Value custom_vjp_of(const Callable& forward, const Callable& backward, const CustomVjpOptions& options) {
  return closure(forward, [backward, options](const Callable& wrapped, const Arguments& arguments) {
    return call_with_rule(wrapped, backward, options, arguments);
  });
}

}  // namespace

Entries transform_functions() {
  return {
      {"jit(f, static_argnums=())", cached_jit, "Traces f once for each signature, then replays it."},
      {"vmap(f, in_axes=0, out_axes=0)", vmap_of, "Maps f over an axis of its positional arguments."},
      {"scan(f, init, xs=None, length=None, reverse=False)", scan_nests,
       "A rolled loop of f(carry, x) -> (carry, y). Returns (carry, ys)."},
      {"custom_vjp(forward, backward, batchable=True)", custom_vjp_of,
       "forward(*args) -> (y, saved), with the rule backward(saved, dy) -> a gradient for each argument."},
  };
}

}  // namespace jacana::tools
