#include "runtime/core/program.hpp"

#include <algorithm>
#include <ranges>

#include "jit/base/flat_map.hpp"
#include "runtime/core/checks.hpp"

namespace jacana::trace {

void insert(Ids& ids, const Tensors& tensors) {
  for (const Tensor& tensor : tensors) {
    if (tensor.defined()) ids.insert(id_of(tensor));
  }
}

bool holds_any(const Ids& ids, const Tensors& tensors) {
  return std::ranges::any_of(tensors, [&](const Tensor& tensor) { return ids.contains(id_of(tensor)); });
}

Trace::Trace(std::string_view transform, std::int64_t repeats)
    : transform_(transform), repeats_(repeats), id_(next_tensor_id()) {
  check_nesting(transform, recorders().size());
  start();
}

void Trace::observe(const Equation& equation, TraceId owner) {
  if (owner == id_) keep(equation);
}

Tensor Trace::add_input(TensorType type, bool weak) {
  return program_.inputs.emplace_back(traced_tensor(std::move(type), id_, weak));
}

Tensors Trace::add_inputs(const Types& types) {
  Tensors inputs;
  for (const TensorType& type : types) inputs.push_back(add_input(type));
  return inputs;
}

Program Trace::finish(Tensors outputs) {
  stop();
  program_.outputs = std::move(outputs);
  prune(program_);
  return std::move(program_);
}

const Equation* Trace::producer_of(const Tensor& x) {
  for (const Recorder* recorder : recorders()) {
    const auto* trace = dynamic_cast<const Trace*>(recorder);
    if (trace == nullptr) continue;
    // Ids grow in the order of the equations.
    const std::vector<Equation>& equations = trace->program_.equations;
    const auto last_id = [](const Equation& equation) { return id_of(equation.outputs.back()); };
    const auto found = std::ranges::lower_bound(equations, id_of(x), {}, last_id);
    if (found != equations.end() && std::ranges::count(found->outputs, id_of(x), id_of) > 0) return &*found;
  }
  return nullptr;
}

double Trace::ambient_repeats() {
  double repeats = 1;
  for (const Recorder* recorder : recorders()) {
    if (const auto* trace = dynamic_cast<const Trace*>(recorder))
      repeats *= static_cast<double>(trace->repeats_);
  }
  return repeats;
}

void Environment::set(const Tensors& recorded, const Tensors& actual) {
  for (std::size_t i = 0; i < recorded.size(); ++i) {
    if (actual[i].defined()) actual_.insert_or_assign(id_of(recorded[i]), actual[i]);
  }
}

Tensor Environment::operator()(const Tensor& recorded) const {
  const auto entry = recorded.defined() ? actual_.find(id_of(recorded)) : actual_.end();
  return entry == actual_.end() ? recorded : entry->second;
}

Tensors Environment::operator()(const Tensors& recorded) const {
  Tensors actual;
  actual.reserve(recorded.size());
  for (const Tensor& tensor : recorded) actual.push_back((*this)(tensor));
  return actual;
}

void Environment::run(const Equation& equation) {
  const Within within(equation.context);
  const bool weak = equation.outputs[0].is_weak();
  set(equation.outputs, emit(equation.primitive, (*this)(equation.inputs), types_of(equation.outputs), weak));
}

Tensors replay(const Program& program, const Tensors& inputs) {
  Environment environment;
  environment.set(program.inputs, inputs);
  for (const Equation& equation : program.equations) environment.run(equation);
  return environment(program.outputs);
}

void prune(Program& program) {
  Ids needed;
  needed.reserve(program.equations.size());
  insert(needed, program.outputs);
  for (Equation& equation : std::views::reverse(program.equations)) {
    if (holds_any(needed, equation.outputs) || equation.properties().has_effect) {
      insert(needed, equation.inputs);
    } else {
      equation.primitive = nullptr;
    }
  }
  std::erase_if(program.equations, [](const Equation& equation) { return !equation.primitive; });
}

Tensors captures_of(const Program& program) {
  Ids known;
  known.reserve(2 * program.equations.size());
  insert(known, program.inputs);
  Tensors captures;
  const auto use = [&](const Tensors& tensors) {
    for (const Tensor& tensor : tensors) {
      if (tensor.defined() && known.insert(id_of(tensor)).second) captures.push_back(tensor);
    }
  };
  for (const Equation& equation : program.equations) {
    use(equation.inputs);
    insert(known, equation.outputs);
  }
  use(program.outputs);
  return captures;
}

Tensors lift_captures(Program& program) {
  Tensors captures = captures_of(program);
  program.inputs = joined(std::move(program.inputs), captures);
  return captures;
}

Mask dependence(const Program& program, const Mask& inputs) {
  Ids reached;
  insert(reached, picked(program.inputs, inputs));
  for (const Equation& equation : program.equations) {
    if (holds_any(reached, equation.inputs)) insert(reached, equation.outputs);
  }
  Mask outputs;
  for (const Tensor& output : program.outputs)
    outputs.push_back(output.defined() && reached.contains(id_of(output)));
  return outputs;
}

const Equation* find_equation(const Program& program, const std::function<bool(const Equation&)>& test) {
  for (const Equation& equation : program.equations) {
    if (test(equation)) return &equation;
    const ControlFlow* control = equation.properties().control_flow;
    if (control == nullptr) continue;
    for (const Program& body : control->bodies()) {
      if (const Equation* found = find_equation(body, test)) return found;
    }
  }
  return nullptr;
}

ir::Values lower(const Program& program, const ir::Values& inputs) {
  ir::FlatMap<TensorId, ir::Value> nodes;
  const auto set = [&](const Tensors& tensors, const ir::Values& values) {
    for (std::size_t i = 0; i < tensors.size(); ++i) nodes.try_emplace(id_of(tensors[i]), values[i]);
  };
  const auto get = [&](const Tensors& tensors) {
    ir::Values values;
    values.reserve(tensors.size());
    for (const Tensor& tensor : tensors) values.push_back(nodes.at(id_of(tensor)));
    return values;
  };
  set(program.inputs, inputs);
  for (const Equation& equation : program.equations) {
    set(equation.outputs, equation.primitive->lower(get(equation.inputs), types_of(equation.outputs)));
  }
  ir::Values outputs = get(program.outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = ir::located(outputs[i], device_of(program.outputs[i]));
  return outputs;
}

ir::Values parameters_like(const Tensors& tensors) {
  ir::Values parameters;
  for (const Tensor& x : tensors) parameters.push_back(ir::make(ir::Parameter{}, type_of(x)));
  return parameters;
}

Mask defined_mask(const Tensors& tensors) {
  Mask mask;
  for (const Tensor& tensor : tensors) mask.push_back(tensor.defined());
  return mask;
}

}  // namespace jacana::trace
