#include <fmt/core.h>

#include <numeric>

#include "jacana/creation.hpp"
#include "jacana/derivatives.hpp"
#include "jacana/distribute.hpp"
#include "jacana/sparse.hpp"
#include "jacana/variable.hpp"
#include "tools/table/class.hpp"
#include "tools/table/closure.hpp"
#include "tools/table/entry.hpp"
#include "tools/table/nest.hpp"

namespace jacana::tools {
namespace {

/// A user's function of nests, seen as a function of the tensors in some of its arguments.
class FlatCall {
 public:
  FlatCall(std::string_view name, const Callable& f, const Arguments& arguments, const Value& argnums,
           bool has_aux)
      : name_(name), f_(f), arguments_(arguments), has_aux_(has_aux), single_(!argnums.open()) {
    const std::string what = fmt::format("{}: argnums", name);
    positions_ = argument_positions(read_as<std::vector<int>>(argnums, name, "argnums"),
                                    arguments.positional.size(), what);
    Values chosen;
    for (const std::size_t position : positions_) chosen.push_back(arguments.positional[position]);
    // A derivative by an autocast Variable has its true dtype, so the cast must be part of the function.
    const Value stored = map_data(single_ ? chosen[0] : tuple_of(chosen), [&](const Value& leaf) {
      const auto* variable = held_by<Variable>(leaf);
      read_dtypes_.push_back(variable ? std::optional(variable->dtype()) : std::nullopt);
      return variable ? Value(variable->true_value()) : leaf;
    });
    inputs = Skeleton(stored, primals, fmt::format("{}: an argument", name));
    if (primals.empty())
      throw ValueError(fmt::format("{}: the arguments hold no tensor to differentiate by.", name));
    // A number that is differentiated is a float64, whatever it is combined with.
    for (Tensor& primal : primals) {
      if (primal.is_weak()) primal = asarray(primal);
    }
  }

  /// Differentiates by all the arguments.
  FlatCall(std::string_view name, const Callable& f, const Values& arguments, bool has_aux)
      : FlatCall(name, f, Arguments{arguments}, first_positions(arguments.size()), has_aux) {}

  std::vector<int> argnums() const {
    std::vector<int> all(primals.size());
    std::iota(all.begin(), all.end(), 0);
    return all;
  }

  /// Calling it sets `outputs` and `aux`.
  Function function() {
    return [this](const Tensors& leaves) { return run(leaves); };
  }

  Value and_aux(Value result) const {
    return has_aux_ ? tuple_of({std::move(result), aux}) : std::move(result);
  }

  Tensors primals;
  Skeleton inputs;
  Skeleton outputs;
  Value aux;

 private:
  static Value first_positions(std::size_t count) {
    Shape positions(count);
    std::iota(positions.begin(), positions.end(), 0);
    return tuple_of(positions);
  }

  Tensors run(Tensors leaves) {
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      if (const std::optional<DType> dtype = read_dtypes_[i])
        leaves[i] = asarray(leaves[i], {.dtype = dtype});
    }
    const Value chosen = inputs.fill(leaves);
    Arguments arguments = arguments_;
    for (std::size_t i = 0; i < positions_.size(); ++i) {
      arguments.positional[positions_[i]] = single_ ? chosen : chosen.open()->items[i];
    }
    Value result = f_(arguments);
    if (has_aux_) {
      std::tie(result, aux) =
          split_pair(result, fmt::format("{}: with has_aux, f must return (y, aux)", name_));
    }
    Tensors values;
    outputs = Skeleton(result, values, fmt::format("{}: the result of f", name_));
    if (values.empty())
      throw TypeError(fmt::format("{}: f returned no tensor. Does it lack a return?", name_));
    return values;
  }

  std::string_view name_;
  const Callable& f_;
  Arguments arguments_;
  bool has_aux_;
  bool single_;
  std::vector<std::size_t> positions_;
  std::vector<std::optional<DType>> read_dtypes_;
};

/// Refuses a bad `argnums` before the first call, and shields it from later changes to a list.
Value frozen_argnums(std::string_view name, const Value& argnums) {
  const auto listed = read_as<Shape>(argnums, name, "argnums");
  return argnums.open() ? tuple_of(listed) : Value(listed[0]);
}

template <bool with_value>
Value gradient_of(const Callable& f, const Value& argnums, bool has_aux) {
  static constexpr std::string_view name = with_value ? "value_and_grad" : "grad";
  return closure(f, [chosen = frozen_argnums(name, argnums), has_aux](const Callable& wrapped,
                                                                      const Arguments& arguments) {
    FlatCall call(name, wrapped, arguments, chosen, has_aux);
    const Tensors results =
        (with_value ? value_and_grad : grad)(call.function(), {call.argnums()})(call.primals);
    auto next = results.begin();
    if (!with_value) return call.and_aux(call.inputs.fill(next));
    return tuple_of({call.and_aux(call.outputs.fill(next)), call.inputs.fill(next)});
  });
}

struct JacobianChoices {
  Mode mode;
  Vectorize vectorize;
  std::optional<std::int64_t> chunk_size;
  bool has_aux;
  bool holomorphic;
};

template <Function (*transform)(Function, JacobianOptions), bool with_value>
Value jacobian_of(const Callable& f, const Value& argnums, const JacobianChoices& how) {
  static constexpr std::string_view name = with_value ? "value_and_jacobian" : "jacobian";
  return closure(
      f, [chosen = frozen_argnums(name, argnums), how](const Callable& wrapped, const Arguments& arguments) {
        FlatCall call(name, wrapped, arguments, chosen, how.has_aux);
        const JacobianOptions options{call.argnums(), how.mode, how.vectorize,
                                      how.chunk_size, false,    how.holomorphic};
        const Tensors results = transform(call.function(), options)(call.primals);
        auto next = results.begin();
        const auto blocks = [&] { return call.outputs.fill_with([&] { return call.inputs.fill(next); }); };
        if (!with_value) return call.and_aux(blocks());
        return tuple_of({call.and_aux(call.outputs.fill(next)), blocks()});
      });
}

Value hessian_of(const Callable& f, const Value& argnums, bool has_aux) {
  return closure(f, [chosen = frozen_argnums("hessian", argnums), has_aux](const Callable& wrapped,
                                                                           const Arguments& arguments) {
    FlatCall call("hessian", wrapped, arguments, chosen, has_aux);
    const Tensors results = hessian(call.function(), call.argnums())(call.primals);
    auto next = results.begin();
    const auto rows = [&] { return call.inputs.fill_with([&] { return call.inputs.fill(next); }); };
    return call.and_aux(call.outputs.fill_with(rows));
  });
}

template <bool second_order>
Value sparse_derivative_of(const Callable& f, const Value& argnums) {
  static constexpr std::string_view name = second_order ? "sparse_hessian" : "sparse_jacobian";
  return closure(f, [chosen = frozen_argnums(name, argnums)](const Callable& wrapped,
                                                             const Arguments& arguments) {
    FlatCall call(name, wrapped, arguments, chosen, false);
    // The other arguments are passed too, or the pattern would take them for constants and rely on their
    // zeros.
    Tensors all = call.primals;
    const auto collect = [&](const Value& leaf) {
      if (const auto* tensor = leaf.get<Tensor>()) all.push_back(*tensor);
      return leaf;
    };
    for (const Value& argument : arguments.positional) map_leaves(argument, collect);
    for (const Named& keyword : arguments.keywords) map_leaves(keyword.value, collect);
    const auto flat = [&](const Tensors& leaves) {
      return call.function()(Tensors(leaves.begin(), leaves.begin() + std::ssize(call.primals)));
    };
    const SparseResults blocks = (second_order ? sparse_hessian : sparse_jacobian)(flat, call.argnums())(all);
    auto next = blocks.begin();
    return (second_order ? call.inputs : call.outputs).fill_with([&] {
      return call.inputs.fill_with([&] { return make_instance<SparseMatrix>(*next++); });
    });
  });
}

Value pair_and_aux(Value first, Value second, const FlatCall& call, bool has_aux) {
  Values items = {std::move(first), std::move(second)};
  if (has_aux) items.push_back(call.aux);
  return tuple_of(std::move(items));
}

Value jvp_of(const Callable& f, const Values& primals, const Values& tangents, bool has_aux) {
  FlatCall call("jvp", f, primals, has_aux);
  const JvpResult result =
      jvp(call.function(), call.primals, call.inputs.match(tuple_of(tangents), "jvp: tangents"));
  return pair_and_aux(call.outputs.fill(result.values), call.outputs.fill(result.tangents), call, has_aux);
}

/// A pullback or a pushforward. Its arguments, as a tuple, have the structure `from`.
Value linear_map(Function map, Skeleton from, Skeleton to, std::string_view what) {
  return closure({}, [map = std::move(map), from = std::move(from), to = std::move(to), what](
                         const Callable& /*wrapped*/, const Arguments& arguments) {
    if (!arguments.keywords.empty()) throw TypeError(fmt::format("{} must have no keywords.", what));
    return to.fill(map(from.match(tuple_of(arguments.positional), what)));
  });
}

Value vjp_of(const Callable& f, const Values& primals, bool has_aux) {
  FlatCall call("vjp", f, primals, has_aux);
  const VjpResult result = vjp(call.function(), call.primals);
  const Value values = call.outputs.fill(result.values);
  Tensors unused;
  const Skeleton one_argument(tuple_of({values}), unused, "vjp: the result of f");
  return pair_and_aux(values,
                      linear_map(result.pullback, one_argument, call.inputs, "vjp: the call of the pullback"),
                      call, has_aux);
}

Value linearization_of(const Callable& f, const Values& primals, bool has_aux) {
  FlatCall call("linearize", f, primals, has_aux);
  const Linearization result = linearize(call.function(), call.primals);
  const Value map =
      linear_map(result.pushforward, call.inputs, call.outputs, "linearize: the call of the pushforward");
  return pair_and_aux(call.outputs.fill(result.values), map, call, has_aux);
}

}  // namespace

Entries derivative_functions() {
  return {
      {"grad(f, argnums=0, has_aux=False)", gradient_of<false>, "The gradient of a scalar function."},
      {"value_and_grad(f, argnums=0, has_aux=False)", gradient_of<true>,
       "A function that gives (y, gradient)."},
      {"jacobian(f, argnums=0, mode='auto', vectorize='auto', chunk_size=None, has_aux=False, "
       "holomorphic=False)",
       jacobian_of<jacobian, false>, "The Jacobian, with shape y.shape + x.shape and the dtype of x."},
      {"value_and_jacobian(f, argnums=0, mode='auto', vectorize='auto', chunk_size=None, has_aux=False, "
       "holomorphic=False)",
       jacobian_of<value_and_jacobian, true>, "A function that gives (y, Jacobian)."},
      {"distribute.jacobian(f, argnums=0, mode='auto', vectorize='auto', chunk_size=None, has_aux=False, "
       "holomorphic=False)",
       jacobian_of<distribute::jacobian, false>, "The Jacobian, of which each rank computes a share."},
      {"hessian(f, argnums=0, has_aux=False)", hessian_of, "The second derivatives."},
      {"sparse_jacobian(f, argnums=0)", sparse_derivative_of<false>,
       "The Jacobian as a SparseMatrix over the flattened result and argument. Finds the pattern itself."},
      {"sparse_hessian(f, argnums=0)", sparse_derivative_of<true>,
       "The second derivatives of a scalar function, as a SparseMatrix."},
      {"jvp(f, primals, tangents, has_aux=False)", jvp_of, "(y, dy): the derivative along the tangents."},
      {"vjp(f, *primals, has_aux=False)", vjp_of,
       "(y, pullback), where pullback(dy) gives a gradient for each primal."},
      {"linearize(f, *primals, has_aux=False)", linearization_of,
       "(y, pushforward), where pushforward(*tangents) gives dy."},
  };
}

}  // namespace jacana::tools
