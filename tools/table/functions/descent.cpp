#include "tools/table/classes/descent.hpp"

namespace jacana::tools {
namespace {

/// A tensor, or a list of them. Converting anything else here would not be recorded.
Tensors recorded_tensors(const Argument& argument) {
  Tensors tensors;
  for (const Value& item : argument.items()) {
    if (!item.get<Tensor>()) argument.part(item).reject("a Tensor or a list of them");
    tensors.push_back(*item.get<Tensor>());
  }
  return tensors;
}

std::optional<jd::Variables> optional_variables(const Argument& argument) {
  return argument.value->is_none() ? std::nullopt : std::optional(variables_in(argument));
}

std::optional<std::vector<jd::Variables>> variables_by_task(const Argument& argument) {
  const Value& value = *argument.value;
  if (value.is_none()) return std::nullopt;
  ContainerPtr tasks = value.open();
  if (!tasks && value.object() && !value.instance()) tasks = value.object()->drain();
  if (!tasks) argument.reject("a list with the Variables of each task");
  std::vector<jd::Variables> lists;
  for (const Value& task : tasks->items) lists.push_back(variables_in(argument.part(task)));
  return lists;
}

void backward(const Self<Tape>& tape, const Value& losses, const Value& inputs,
              std::optional<std::int64_t> chunk_size) {
  const Tensors targets = recorded_tensors({&losses, "backward", "losses"});
  const jd::BackwardOptions options{optional_variables({&inputs, "backward", "inputs"}), chunk_size};
  const Unlocked unlocked;
  jd::backward(*tape.held, targets, options);
}

void mtl_backward(const Self<Tape>& tape, const Value& losses, const Value& features,
                  const Value& tasks_params, const Value& shared_params,
                  std::optional<std::int64_t> chunk_size) {
  constexpr std::string_view name = "mtl_backward";
  const Tensors targets = recorded_tensors({&losses, name, "losses"});
  const Tensors trunk_ends = recorded_tensors({&features, name, "features"});
  const jd::MtlBackwardOptions options{variables_by_task({&tasks_params, name, "tasks_params"}),
                                       optional_variables({&shared_params, name, "shared_params"}),
                                       chunk_size};
  const Unlocked unlocked;
  jd::mtl_backward(*tape.held, targets, trunk_ends, options);
}

Value jac_to_grad(const Value& params, const Value& aggregator, const jd::JacToGradOptions& options) {
  const auto rule = ours_or_function<jd::Aggregator>({&aggregator, "jac_to_grad", "aggregator"});
  const jd::Variables variables = variables_in({&params, "jac_to_grad", "params"});
  const Unlocked unlocked;
  const std::optional<Tensor> weights = jd::jac_to_grad(variables, rule, options);
  return weights ? Value(*weights) : Value();
}

Tensor gramian(const Self<Tape>& tape, const Value& losses, const Value& inputs) {
  return jd::gramian(*tape.held, recorded_tensors({&losses, "gramian", "losses"}),
                     {optional_variables({&inputs, "gramian", "inputs"})});
}

}  // namespace

void read(const Argument& argument, jd::TensorFunction& out) {
  // On a square matrix, a weighting would pass for an aggregator.
  if (stateful_as<Stateful>(*argument.value)) argument.reject("an object of that kind, or a plain function");
  if (argument.value->object() && argument.value->type_name() == "type")
    argument.reject("an instance such as UPGrad(), or a function");
  Callable f;
  read(argument, f);
  out = [f](const Tensor& x) { return read_as<Tensor>(f(Values{x}), "jd", "the function's result"); };
}

Entries descent_functions() {
  return {
      {"jd.backward(tape, losses, inputs=None, chunk_size=None)", backward,
       "Adds to each input's .jac one row for each element of the losses."},
      {"jd.mtl_backward(tape, losses, features, tasks_params=None, shared_params=None, chunk_size=None)",
       mtl_backward,
       "Adds to the .grad of each task's Variables, and to the .jac of those before the features."},
      {"jd.jac_to_grad(params, aggregator, retain_jac=False, optimize_gramian_computation=False)",
       jac_to_grad,
       "Aggregates the .jac of the Variables into their .grad. Returns the rows' weights, if there are any."},
      {"jd.gramian(tape, losses, inputs=None)", gramian,
       "J @ J.T for the Jacobian of the losses. It does not use up the tape."},
  };
}

}  // namespace jacana::tools
