#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <chrono>

#include "jacana/frontend.hpp"
#include "jacana/sparse.hpp"
#include "jacana/transforms.hpp"
#include "tools/table/class.hpp"
#include "tools/table/closure.hpp"
#include "tools/table/guard.hpp"
#include "tools/table/host_lock.hpp"
#include "tools/table/nest.hpp"

namespace jacana::tools {
namespace {

constexpr std::size_t most_traces = 128;
/// A shorter replay keeps the host's lock: winning it back from a busy thread takes milliseconds.
constexpr std::chrono::microseconds long_replay{50};

/// A Variable is part of the signature, so that it stays live.
std::optional<Tensor> launch_leaf(const Value& leaf) {
  return leaf.instance() ? std::nullopt : data_leaf(leaf);
}

/// A dataclass that is called and holds no tensor is a function like any other.
bool is_function_object(const Value& value) {
  const Object* object = value.object();
  return object && object->is_callable() && is_plain_dataclass(value) && object->is_hashable();
}

/// All that a trace depends on.
struct Signature {
  std::vector<std::int64_t> code;  ///< The structure of the nests, then the tensors' types.
  Values constants;
  std::vector<std::shared_ptr<const detail::SparseLayout>> patterns;

  bool matches(const Signature& other) const {
    return code == other.code && patterns == other.patterns &&
           std::ranges::equal(constants, other.constants, &Value::same_as);
  }
};

/// Splits the arguments of a call into a signature and the tensors to launch with.
class CallScanner {
 public:
  CallScanner(const Arguments& arguments, const std::vector<bool>& is_static) {
    signature.code.reserve(64);
    tensors.reserve(arguments.positional.size());
    for (std::size_t i = 0; i < arguments.positional.size(); ++i) {
      scan(arguments.positional[i], !is_static.empty() && is_static[i], 0);
    }
    for (const auto& [name, value] : arguments.keywords) {
      signature.code.push_back(keyword_mark);
      signature.constants.emplace_back(name);
      scan(value, false, 0);
    }
    signature.code.push_back(end_mark);
    TracedFunction::append_signature(tensors, signature.code);
  }

  Signature signature;
  Tensors tensors;

 private:
  // A container is marked by its kind, which is not negative.
  static constexpr std::int64_t tensor_mark = -1;
  static constexpr std::int64_t constant_mark = -2;
  static constexpr std::int64_t keyword_mark = -3;
  static constexpr std::int64_t end_mark = -4;
  static constexpr std::int64_t sparse_mark = -5;

  void scan(const Value& value, bool is_static, int depth, bool in_dataclass = false) {
    const ContainerPtr container = value.open();
    const bool has_fields = container && is_dataclass(*container);
    if (container && !(has_fields && (is_static || is_function_object(value)))) {
      signature.code.push_back(static_cast<std::int64_t>(container->kind));
      signature.code.push_back(std::ssize(container->items));
      signature.constants.push_back(container->type);
      signature.constants.insert(signature.constants.end(), container->keys.begin(), container->keys.end());
      for (const Value& item : container->items)
        scan(item, is_static, checked_nesting(depth + 1), in_dataclass || has_fields);
    } else if (std::optional<Tensor> tensor = is_static ? std::nullopt : launch_leaf(value)) {
      signature.code.push_back(tensor_mark);
      tensors.push_back(std::move(*tensor));
    } else if (const auto* matrix = is_static ? nullptr : held_by<SparseMatrix>(value)) {
      signature.code.push_back(sparse_mark);
      signature.patterns.push_back(matrix->layout());
      tensors.push_back(matrix->data());
    } else {
      check_constant(value, is_static || in_dataclass);
      signature.code.push_back(constant_mark);
      signature.constants.push_back(value);
    }
  }

  static void check_constant(const Value& value, bool is_static) {
    const Object* object = value.object();
    if (value.get<Tensor>() || (object && !object->is_hashable())) {
      throw TypeError(
          fmt::format("jit: an argument of type {} is not hashable, so it cannot be part of the "
                      "signature. Pass tensors outside static_argnums, or close over it.",
                      value.type_name()));
    }
    if (object && !is_static && !object->instance() && !object->is_callable()) {
      throw TypeError(
          fmt::format("jit: an argument of type {} is neither a tensor nor a nest of tensors. "
                      "List it in static_argnums, or close over it.",
                      value.type_name()));
    }
  }
};

class Trace {
 public:
  Trace(const Callable& f, const Arguments& arguments, const std::vector<bool>& is_static,
        const CallScanner& call)
      : signature(call.signature),
        traced_([&](const Tensors& stand_ins) { return run(f, arguments, is_static, stand_ins); },
                call.tensors) {}

  bool reusable() const { return traced_.reusable(); }
  bool applies() const { return traced_.applies(); }
  /// Null if the language has none.
  const Guard* guard() const { return guard_.get(); }

  Value replay(const Tensors& tensors) {
    if (quick_) return results_.fill(traced_(tensors));
    const Unlocked unlocked;
    const auto start = std::chrono::steady_clock::now();
    const Tensors outputs = traced_(tensors);
    // Inside another transform the call was only recorded, and its time tells nothing.
    quick_ = std::chrono::steady_clock::now() - start < long_replay &&
             std::ranges::none_of(outputs, &Tensor::is_traced);
    return results_.fill(outputs);
  }

  const Signature signature;

 private:
  Tensors run(const Callable& f, Arguments arguments, const std::vector<bool>& is_static,
              const Tensors& stand_ins) {
    auto next = stand_ins.begin();
    const auto substitute = [&](const Value& leaf) { return launch_leaf(leaf) ? Value(*next++) : leaf; };
    for (std::size_t i = 0; i < arguments.positional.size(); ++i) {
      if (is_static.empty() || !is_static[i])
        arguments.positional[i] = map_leaves(arguments.positional[i], substitute, is_function_object);
    }
    for (Named& keyword : arguments.keywords)
      keyword.value = map_leaves(keyword.value, substitute, is_function_object);
    Tensors outputs;
    if (make_guard) guard_ = make_guard(f.value, signature.constants);
    results_ = Skeleton(f(arguments), outputs, launch_leaf, is_function_object);
    if (guard_) guard_->finish();
    return outputs;
  }

  Skeleton results_;
  std::unique_ptr<Guard> guard_;
  TracedFunction traced_;
  std::atomic<bool> quick_ = false;
};

/// The most recently used comes first.
class TraceCache {
 public:
  std::shared_ptr<Trace> find(const Signature& signature) {
    // Comparing the host's objects may let another thread in, so no iterator is held across it.
    for (std::size_t i = 0; i < traces_.size(); ++i) {
      if (traces_[i]->signature.code != signature.code) continue;
      std::shared_ptr<Trace> trace = traces_[i];
      if (!trace->signature.matches(signature)) continue;
      const Guard::Status status = trace->guard() ? trace->guard()->check() : Guard::Status::holds;
      // Dropped at once, since it may be all that keeps a large tensor alive.
      if (status == Guard::Status::expired) i -= std::erase(traces_, trace);
      if (status != Guard::Status::holds || !trace->applies()) continue;
      const auto found = std::ranges::find(traces_, trace);
      if (found != traces_.end()) std::rotate(traces_.begin(), found, found + 1);
      return trace;
    }
    return nullptr;
  }

  void insert(std::shared_ptr<Trace> trace) {
    traces_.insert(traces_.begin(), std::move(trace));
    if (traces_.size() <= most_traces) return;
    // Freed once the list is in order, since that can run the host's code.
    const std::shared_ptr<Trace> evicted = std::move(traces_.back());
    traces_.pop_back();
  }

  const std::vector<std::shared_ptr<Trace>>& traces() const { return traces_; }

 private:
  std::vector<std::shared_ptr<Trace>> traces_;
};

/// Empty if no argument is static.
std::vector<bool> static_mask(const std::vector<int>& argnums, std::size_t count) {
  if (argnums.empty()) return {};
  std::vector<bool> mask(count);
  for (const std::size_t position : argument_positions(argnums, count, "jit: static_argnums"))
    mask[position] = true;
  return mask;
}

class CompiledClosure final : public Closure {
 public:
  CompiledClosure(const Callable& f, std::vector<int> static_argnums)
      : Closure(f, [this](const Callable& wrapped, const Arguments& given) { return run(wrapped, given); }),
        static_argnums_(std::move(static_argnums)) {}

  const TraceCache& cache() const { return cache_; }

 private:
  Value run(const Callable& f, const Arguments& arguments) {
    const std::vector<bool> is_static = static_mask(static_argnums_, arguments.positional.size());
    const CallScanner call(arguments, is_static);
    return frontend::retrying([&] {
      std::shared_ptr<Trace> trace = cache_.find(call.signature);
      if (!trace) {
        trace = std::make_shared<Trace>(f, arguments, is_static, call);
        if (trace->reusable()) cache_.insert(trace);
      }
      return trace->replay(call.tensors);
    });
  }

  std::vector<int> static_argnums_;
  TraceCache cache_;
};

}  // namespace

Value cached_jit(const Callable& f, const std::vector<int>& static_argnums) {
  return ObjectPtr(std::make_shared<CompiledClosure>(f, static_argnums));
}

void for_each_guard(const Object& function, const std::function<void(const Guard&)>& visit) {
  const auto* compiled = dynamic_cast<const CompiledClosure*>(&function);
  if (!compiled) return;
  for (const std::shared_ptr<Trace>& trace : compiled->cache().traces()) {
    if (trace && trace->guard()) visit(*trace->guard());
  }
}

}  // namespace jacana::tools
