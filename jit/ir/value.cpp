#include "jit/ir/value.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "jit/exec/mutex.hpp"
#include "jit/ir/half.hpp"

namespace jacana::ir {
namespace {

exec::Mutex graph_mutex;
std::uint64_t captures_made = 0;

constexpr int deepest_chain = 1024;
constexpr int deepest_heavy_chain = 64;
constexpr int deepest_total = 8;
constexpr std::int64_t most_held_bytes = std::int64_t{512} << 20;

/// False, and nothing moves, if there is no memory for it.
bool hand_over(Values& values, Values& pending) {
  try {
    pending.insert(pending.end(), std::move_iterator(values.begin()), std::move_iterator(values.end()));
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

/// Frees a graph of any depth without recursion: the outermost call frees what the inner ones hand it.
void release(Values& values) {
  thread_local Values* pending = nullptr;
  if (pending != nullptr && hand_over(values, *pending)) return;
  Values* const outer = std::exchange(pending, &values);
  while (!values.empty()) {
    const Value last = std::move(values.back());
    values.pop_back();
  }
  pending = outer;
}

template <class T>
T read(const void* data, int position = 0) {
  T value;
  std::memcpy(&value, static_cast<const T*>(data) + position, sizeof(T));
  return value;
}

std::uint64_t register_bits(DType dtype, const void* data, int part) {
  switch (real_dtype(dtype)) {
    case bool_: return read<std::uint8_t>(data) != 0 ? 1 : 0;
    case int8: return static_cast<std::uint32_t>(std::int32_t{read<std::int8_t>(data)});
    case int16: return static_cast<std::uint32_t>(std::int32_t{read<std::int16_t>(data)});
    case uint8: return read<std::uint8_t>(data);
    case uint16: return read<std::uint16_t>(data);
    case float16: return std::bit_cast<std::uint32_t>(from_float16_bits(read<std::uint16_t>(data)));
    case bfloat16: return std::bit_cast<std::uint32_t>(from_bfloat16_bits(read<std::uint16_t>(data)));
    case int32:
    case uint32:
    case float32: return read<std::uint32_t>(data, part);
    default: return read<std::uint64_t>(data, part);
  }
}

/// Whether computing a node again would cost far more than storing it.
bool is_costly(const Deferred& node, const Deferred& first_input) {
  const Operation& operation = node.operation();
  if (std::holds_alternative<Reduce>(operation)) return first_input.type().size() >= 64 * node.type().size();
  if (std::holds_alternative<Contract>(operation)) return first_input.shape().back() > 16;
  return std::holds_alternative<Result>(operation) || std::holds_alternative<Scatter>(operation) ||
         std::holds_alternative<Cumulative>(operation);
}

}  // namespace

Deferred::Deferred(Operation operation, TensorType type, Values inputs)
    : operation_(std::move(operation)), type_(std::move(type)), inputs_(std::move(inputs)) {
  std::int64_t direct_bytes = 0;
  std::int64_t claimed = 0;
  std::int64_t claimed_aside = 0;
  std::pair<std::int64_t, std::int64_t> heaviest;  // What it holds, and what it had claimed.
  const bool follows = type_.device == Device::any;
  for (const Value& input : inputs_) {
    if (follows) type_.device = std::max(type_.device, input->type_.device);
    const std::int64_t handed = input->claimed_bytes_.exchange(0, std::memory_order_relaxed);
    claimed += handed;
    if (input->ready()) {
      direct_bytes += input->type_.bytes();
      continue;
    }
    depth_ = std::max(depth_, input->depth_);
    claimed_aside += handed;
    heaviest = std::max(heaviest, {input->held_bytes_, handed});
  }
  ++depth_;
  held_bytes_ = heaviest.first + (claimed_aside - heaviest.second) + direct_bytes;
  claimed_bytes_.store(claimed, std::memory_order_relaxed);
}

Deferred::Deferred(TensorType type, Buffer data)
    : type_(std::move(type)), data_(std::move(data)), ready_(true), claimed_bytes_(type_.bytes()) {}

Deferred::~Deferred() {
  if (!inputs_.empty()) release(inputs_);
}

void Deferred::resolve(Buffer data) {
  Values inputs;
  const std::scoped_lock lock(graph_mutex);
  if (ready()) return;
  data_ = std::move(data);
  // Freed after the lock is: an owner of shared memory may need a lock of its own.
  inputs.swap(inputs_);
  claimed_bytes_.store(type_.bytes(), std::memory_order_relaxed);
  ready_.store(true, std::memory_order_release);
}

bool Deferred::overdue() const {
  // A view is never worth storing: it may be a broadcast.
  if (std::holds_alternative<View>(operation_) && depth_ < 2 * deepest_chain) return false;
  // A running total of large tensors need not be deep to hold too many.
  const std::int64_t claimed = claimed_bytes_.load(std::memory_order_relaxed);
  if (depth_ >= deepest_total && claimed > std::max(most_held_bytes, deepest_total * type_.bytes()))
    return true;
  return depth_ >= deepest_chain || (depth_ >= deepest_heavy_chain && held_bytes_ > most_held_bytes);
}

Value broadcast(const Value& x, const Shape& shape) {
  if (x->shape() == shape) return x;
  return view(x, shape, IndexMap::broadcast(x->shape(), static_cast<int>(shape.size())));
}

Value reshape(const Value& x, const Shape& shape) {
  return x->shape() == shape ? x : make(Reshape{}, {x->dtype(), shape}, {x});
}

Value located(const Value& x, Device device) {
  if (location_of(x->device()) == location_of(device)) return x;
  return make(View{IndexMap::identity(x->type().rank())}, {x->dtype(), x->shape(), location_of(device)}, {x});
}

Values results_of(Procedure procedure, Values inputs) {
  const Value whole = make(std::move(procedure), {}, std::move(inputs));
  Values results;
  for (const TensorType& type : std::get<Procedure>(whole->operation()).results) {
    results.push_back(make(Result{static_cast<int>(results.size())}, type, {whole}));
  }
  return results;
}

Value constant_from(DType dtype, const void* data) {
  return make(Constant{register_bits(dtype, data, 0), is_complex(dtype) ? register_bits(dtype, data, 1) : 0},
              {dtype, {}});
}

Capture::Capture(const Values& outputs, const Values& parameters, Keep keep) : outputs_(outputs) {
  const std::scoped_lock lock(graph_mutex);
  const std::uint64_t stamp = ++captures_made;
  for (const Value& parameter : parameters) append(parameter, parameter_count_++, stamp);
  for (const Value& output : outputs) {
    visit(output, stamp);
    output_ids_.push_back(output->position_);
  }
  if (keep == Keep::shared_work) keep_shared_work();
}

void Capture::append(const Value& value, int parameter, std::uint64_t stamp) {
  value->last_capture_ = stamp;
  value->position_ = static_cast<NodeId>(entries_.size());
  entries_.push_back(
      {value, parameter, static_cast<int>(inputs_.size()), static_cast<int>(value->inputs_.size())});
  for (const Value& input : value->inputs_) inputs_.push_back(input->position_);
}

void Capture::visit(const Value& root, std::uint64_t stamp) {
  std::vector<std::pair<const Value*, std::size_t>> path = {{&root, 0}};
  while (!path.empty()) {
    const Value& value = *path.back().first;
    const std::size_t next = path.back().second++;
    if (value->last_capture_ != stamp && next < value->inputs_.size()) {
      path.emplace_back(&value->inputs_[next], 0);
      continue;
    }
    path.pop_back();
    if (value->last_capture_ == stamp) continue;
    // A constant stays one after it has been read, so that it still folds.
    const bool is_data = value->ready() && !std::holds_alternative<Constant>(value->operation_);
    if (is_data) data_.push_back(value->data_);
    append(value, is_data ? parameter_count_++ : -1, stamp);
  }
}

void Capture::keep_shared_work() {
  struct Facts {
    long references = 1;  // This capture's own.
    int depth = 0;
    std::int64_t largest_source = 0;
    bool costly = false;
    bool feeds_newer_work = false;
  };
  std::vector<Facts> facts(entries_.size());
  for (const Entry& entry : entries_) {
    for (const NodeId input : inputs_of(entry)) {
      ++facts[input].references;
      if (entries_[input].value->times_computed_ > entry.value->times_computed_)
        facts[input].feeds_newer_work = true;
    }
  }
  std::vector<bool> stored(entries_.size());
  for (const NodeId output : output_ids_) stored[output] = true;
  for (NodeId id = 0; id < std::ssize(entries_); ++id) {
    const Entry& entry = entries_[id];
    Deferred& node = *entry.value;
    Facts& own = facts[id];
    const std::int64_t bytes = node.type_.bytes();
    for (const NodeId input : inputs_of(entry)) {
      own.depth = std::max(own.depth, facts[input].depth + 1);
      own.largest_source = std::max(own.largest_source, facts[input].largest_source);
      own.costly = own.costly || facts[input].costly;
    }
    const bool costly_itself = entry.input_count > 0 && is_costly(node, *node.inputs_[0]);
    own.costly = own.costly || costly_itself;
    if (entry.parameter >= 0 || costly_itself) own.largest_source = std::max(own.largest_source, bytes);
    if (entry.parameter >= 0) continue;

    const int repeats = node.times_computed_++;
    const bool repeated = own.feeds_newer_work && (repeats >= 2 || (repeats == 1 && own.depth >= 16));
    // What is larger than all its sources, such as a seed or an outer product, is better left as a formula.
    const bool storable = bytes <= 2 * own.largest_source &&
                          !std::holds_alternative<Procedure>(node.operation_) &&
                          !std::holds_alternative<Check>(node.operation_);
    const bool shared = entry.value.use_count() > own.references;
    if (!stored[id] && storable && ((shared && own.costly) || (repeated && own.depth > 1))) {
      stored[id] = true;
      outputs_.push_back(entry.value);
      output_ids_.push_back(id);
    }
    if (stored[id]) {
      own.costly = false;
      own.depth = 0;
    }
  }
}

Device Capture::device() const {
  Device device = Device::cpu;
  for (const Entry& entry : entries_) device = std::max(device, entry.value->device());
  return device;
}

Graph Capture::graph() const {
  Graph graph{.outputs = output_ids_, .parameter_count = parameter_count_};
  graph.nodes.reserve(entries_.size());
  for (const Entry& entry : entries_) {
    const auto inputs = inputs_of(entry);
    graph.nodes.push_back({entry.parameter >= 0 ? Parameter{entry.parameter} : entry.value->operation(),
                           entry.value->type(),
                           {inputs.begin(), inputs.end()}});
  }
  return graph;
}

bool Capture::encode(Key& key) const {
  bool cacheable = true;
  const Operation parameter = Parameter{};
  key.push_back(std::ssize(entries_));
  for (const Entry& entry : entries_) {
    const Operation& operation = entry.parameter >= 0 ? parameter : entry.value->operation();
    cacheable = ir::encode(operation, entry.value->type(), key) && cacheable;
    key.push_back(entry.input_count);
  }
  key.insert(key.end(), inputs_.begin(), inputs_.end());
  key.insert(key.end(), output_ids_.begin(), output_ids_.end());
  return cacheable;
}

}  // namespace jacana::ir
