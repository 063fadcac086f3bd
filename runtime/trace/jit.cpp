#include <algorithm>
#include <mutex>

#include "jacana/transforms.hpp"
#include "jit/exec/counters.hpp"
#include "jit/exec/lru_cache.hpp"
#include "jit/exec/program.hpp"
#include "jit/exec/settings.hpp"
#include "runtime/variables/variable_state.hpp"

namespace jacana {

using namespace trace;

/// The program's inputs are the arguments, the Variables that it uses, and what it captured. Its outputs are
/// the results, and the new values of the Variables that it assigns.
class TracedFunction::State {
 public:
  State(const Function& f, const Tensors& arguments) {
    StatefulTrace trace;
    first_id_ = trace.trace_id();
    Tensors inputs;
    for (const Tensor& argument : arguments)
      inputs.push_back(trace.add_input(type_of(argument), argument.is_weak()));
    Tensors outputs = f(inputs);
    result_count_ = outputs.size();
    for (const StatefulTrace::Use& use : trace.uses()) {
      used_.push_back(use.variable);
      if (!use.assigned.defined()) continue;
      assigned_.push_back(use.variable);
      outputs.push_back(use.assigned);
    }
    program_ = trace.finish(std::move(outputs));
    captures_ = captures_of(program_);
    program_.inputs = joined(std::move(program_.inputs), captures_);
  }

  bool reusable() const { return std::ranges::none_of(captures_, &Tensor::is_traced); }

  Tensors call(const Tensors& arguments) {
    return is_observed(arguments) ? replay_for_recorders(arguments) : run(arguments);
  }

 private:
  /// Whether a tape or a trace has to see the operations.
  bool is_observed(const Tensors& arguments) const {
    if (recorders().empty()) return false;
    const auto is_trace = [](const Recorder* recorder) { return recorder->trace_id() != 0; };
    return !used_.empty() || std::ranges::any_of(recorders(), is_trace) ||
           std::ranges::any_of(arguments, is_watched) || std::ranges::any_of(captures_, is_watched);
  }

  Tensors replay_for_recorders(Tensors inputs) const {
    for (const VariablePointer& variable : used_) inputs.push_back(read_variable(variable));
    const Tensors outputs = replay(program_, joined(std::move(inputs), captures_));
    Tensors results = head(outputs, result_count_);
    write_variables("jit", assigned_, tail(outputs, result_count_), results);
    return results;
  }

  Tensors run(const Tensors& arguments) {
    const Compiled& compiled = compiled_once();
    eval(arguments);
    std::vector<ir::Buffer> inputs;
    inputs.reserve(arguments.size() + used_.size() + compiled.constants.size());
    for (const Tensor& argument : arguments) inputs.push_back(buffer_of(argument));
    for (const VariablePointer& variable : used_) inputs.push_back(variable->load());
    inputs.insert(inputs.end(), compiled.constants.begin(), compiled.constants.end());

    std::vector<ir::Buffer> outputs = compiled.program->run(inputs);
    Tensors results;
    results.reserve(result_count_);
    for (std::size_t i = 0; i < result_count_; ++i) {
      const Tensor& traced = program_.outputs[i];
      results.push_back(tensor_of(std::make_shared<ir::Deferred>(type_of(traced), std::move(outputs[i])),
                                  traced.is_weak()));
    }
    for (std::size_t i = 0; i < assigned_.size(); ++i)
      assigned_[i]->store(std::move(outputs[result_count_ + i]));
    return results;
  }

  struct Compiled {
    std::shared_ptr<const exec::Program> program;
    std::vector<ir::Buffer> constants;
  };

  const Compiled& compiled_once() {
    if (is_compiled_.load(std::memory_order_acquire)) {
      exec::counters.cache_hits.fetch_add(1, std::memory_order_relaxed);
      return compiled_;
    }
    // Not under the lock: evaluating what was captured may call back into the host.
    Compiled fresh = compile();
    const std::scoped_lock lock(mutex_);
    if (!is_compiled_) compiled_ = std::move(fresh);
    is_compiled_.store(true, std::memory_order_release);
    return compiled_;
  }

  Compiled compile() const {
    // What was deferred before the trace is computed once. What the trace made, such as a seed, stays a
    // formula.
    Tensors older = captures_;
    std::erase_if(older, [&](const Tensor& capture) { return id_of(capture) > first_id_; });
    eval(older);

    ir::Values parameters;
    for (const Tensor& input : head(program_.inputs, program_.inputs.size() - captures_.size())) {
      parameters.push_back(ir::make(ir::Parameter{}, type_of(input)));
    }
    ir::Values inputs = parameters;
    for (const Tensor& capture : captures_) {
      const ir::Value value = value_of(capture);
      const bool is_number = capture.ndim() == 0 && value->ready();
      inputs.push_back(is_number ? ir::constant_from(value->dtype(), value->data().get()) : value);
    }
    const ir::Capture graph(lower(program_, inputs), parameters);
    return {exec::compile(graph.graph(), exec::Target::current()), graph.data()};
  }

  Program program_;
  TensorId first_id_ = 0;
  std::size_t result_count_ = 0;
  std::vector<VariablePointer> used_;
  std::vector<VariablePointer> assigned_;
  Tensors captures_;

  std::mutex mutex_;
  std::atomic<bool> is_compiled_ = false;
  Compiled compiled_;
};

void TracedFunction::append_signature(const Tensors& arguments, std::vector<std::int64_t>& signature) {
  const exec::Target target = exec::Target::current();
  signature.insert(signature.end(),
                   {static_cast<int>(target.isa), target.fusion ? 1 : 0, exec::memory_limit()});
  for (const Tensor& argument : arguments) {
    const detail::TensorData& data = argument.internal();
    signature.push_back((data.type.rank() << 8) | (data.type.dtype << 1) | (data.weak ? 1 : 0));
    signature.insert(signature.end(), data.type.shape.begin(), data.type.shape.end());
  }
}

TracedFunction::TracedFunction(const Function& f, const Tensors& arguments)
    : state_(std::make_shared<State>(f, arguments)) {}

bool TracedFunction::reusable() const { return state_->reusable(); }

Tensors TracedFunction::operator()(const Tensors& arguments) const { return state_->call(arguments); }

Function jit(Function f) {
  // Room for some hundreds of signatures.
  constexpr std::size_t most_cached_words = 1 << 17;
  const auto cache = std::make_shared<exec::LruCache<TracedFunction>>(most_cached_words);
  return [f = std::move(f), cache](const Tensors& arguments) {
    ir::Key signature;
    signature.reserve(3 + (4 * arguments.size()));
    TracedFunction::append_signature(arguments, signature);
    if (const auto known = cache->find(signature)) return (*known)(arguments);
    const auto traced = std::make_shared<const TracedFunction>(f, arguments);
    if (traced->reusable()) cache->insert(std::move(signature), traced);
    return (*traced)(arguments);
  };
}

}  // namespace jacana
