#include "jit/lazy/capture.hpp"

#include <algorithm>

#include "jit/base/mutex.hpp"

namespace jacana::ir {
namespace {

/// Guarded by the graph's lock.
std::uint64_t captures_made = 0;

/// Whether computing a node again would cost far more than storing it.
bool is_costly(const Deferred& node, const Deferred& first_input) {
  const Operation& operation = node.operation();
  if (std::holds_alternative<Reduce>(operation)) return first_input.type().size() >= 64 * node.type().size();
  if (std::holds_alternative<Contract>(operation)) return first_input.shape().back() > 16;
  return std::holds_alternative<Result>(operation) || std::holds_alternative<Scatter>(operation) ||
         std::holds_alternative<Cumulative>(operation);
}

/// In operations. Large values lie further apart, so that all those of one chain take bounded room.
std::int64_t checkpoint_spacing(std::int64_t bytes) { return std::max<std::int64_t>(32, bytes >> 18); }

}  // namespace

Capture::Capture(const Values& outputs, const Values& parameters, Keep keep) : outputs_(outputs) {
  const std::scoped_lock lock(Deferred::graph_mutex);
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
    const bool feeds_procedure =
        !path.empty() && std::holds_alternative<Procedure>((*path.back().first)->operation_);
    if (is_data && feeds_procedure && value->shape().empty() && joins_same_scalar(*value, stamp)) continue;
    if (is_data) data_.push_back(value->data_);
    append(value, is_data ? parameter_count_++ : -1, stamp);
  }
}

/// Each use of a host's scalar is a value of its own. But loops merge only if their operands are the same
/// nodes, as the two that a gradient makes of one scan should.
bool Capture::joins_same_scalar(Deferred& scalar, std::uint64_t stamp) {
  const auto [first, added] =
      scalars_.try_emplace({scalar.data_.get(), scalar.dtype()}, static_cast<NodeId>(entries_.size()));
  if (added || entries_[first->second].value->type() != scalar.type()) return false;
  scalar.last_capture_ = stamp;
  scalar.position_ = first->second;
  return true;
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
    // Values that branch off a long chain may be read in any order, so its second run leaves checkpoints.
    const bool is_checkpoint = shared && repeats > 0 && own.depth >= checkpoint_spacing(bytes);
    if (!stored[id] && storable && ((shared && own.costly) || (repeated && own.depth > 1) || is_checkpoint)) {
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
