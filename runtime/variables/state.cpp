#include "runtime/variables/state.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "jacana/elementwise.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"
#include "runtime/variables/savepoint.hpp"

namespace jacana::state {
namespace {

using trace::Recorder;

void check_runs_once(std::string_view operation, const StatefulTrace* jit) {
  for (const Recorder* recorder : std::views::reverse(trace::recorders())) {
    if (recorder == jit) return;
    if (const auto* inner = dynamic_cast<const trace::Trace*>(recorder)) {
      throw ValueError(
          fmt::format("{}: a Variable cannot change inside {}. Return the new value and assign it outside.",
                      operation, inner->transform()));
    }
  }
}

/// An enclosing trace may have written the slot, without changing what it really holds.
std::optional<TensorType> current_type(const SlotPointer& slot) {
  for (const Recorder* recorder : std::views::reverse(trace::recorders())) {
    const auto* jit = dynamic_cast<const StatefulTrace*>(recorder);
    const Tensor* written = jit != nullptr ? jit->written_to(*slot) : nullptr;
    if (written != nullptr) return written->defined() ? std::optional(type_of(*written)) : std::nullopt;
  }
  std::optional<Slot::Content> content = slot->load();
  return content ? std::optional(std::move(content->type)) : std::nullopt;
}

/// Compares the devices too, since a trace is valid for only one.
bool is_same(const TensorType* found, const std::optional<TensorType>& type) {
  if (found == nullptr || !type) return found == nullptr && !type;
  return *found == *type && location_of(found->device) == location_of(type->device);
}

bool is_variable(const Slot& slot) { return dynamic_cast<const detail::VariableState*>(&slot) != nullptr; }

}  // namespace

std::optional<Slot::Content> Slot::load() const {
  const std::scoped_lock lock(mutex_);
  return content_;
}

ir::Buffer Slot::data_if(const std::optional<TensorType>& type, bool& matches) const {
  const std::scoped_lock lock(mutex_);
  matches = is_same(content_ ? &content_->type : nullptr, type);
  return content_ ? content_->data : nullptr;
}

void Slot::store(std::optional<Content> content) {
  // The old content is freed after the lock is.
  const std::scoped_lock lock(mutex_);
  content_.swap(content);
}

StatefulTrace* innermost_jit() {
  for (Recorder* recorder : std::views::reverse(trace::recorders())) {
    if (auto* jit = dynamic_cast<StatefulTrace*>(recorder)) return jit;
  }
  return nullptr;
}

bool holds(const SlotPointer& slot, const std::optional<TensorType>& type) {
  if (!trace::recorders().empty()) {
    const std::optional<TensorType> found = current_type(slot);
    return is_same(found ? &*found : nullptr, type);
  }
  bool matches = false;
  slot->data_if(type, matches);
  return matches;
}

StatefulTrace::Use& StatefulTrace::use_of(const SlotPointer& slot) {
  if (const auto known = positions_.find(slot.get()); known != positions_.end()) return uses_[known->second];
  // In this order, so that a failure leaves no position without its use.
  uses_.push_back({slot});
  positions_.emplace(slot.get(), uses_.size() - 1);
  return uses_.back();
}

const Tensor* StatefulTrace::written_to(const Slot& slot) const {
  const auto entry = positions_.find(&slot);
  return entry != positions_.end() && uses_[entry->second].written ? &uses_[entry->second].latest : nullptr;
}

Tensor StatefulTrace::read(const SlotPointer& slot) {
  Use& use = use_of(slot);
  if (use.written && !is_variable(*slot)) return use.latest.defined() ? stop_gradient(use.latest) : Tensor{};
  if (!use.depends_on_content) {
    use.depends_on_content = true;
    if (std::optional<TensorType> type = current_type(slot)) use.initial = add_input(std::move(*type));
  }
  if (!use.initial.defined()) return {};
  // Every read counts as the Variable for the tapes outside, even after an assignment.
  return use.written ? ops::standing_for(use.initial, use.latest) : ops::alias(use.initial);
}

void StatefulTrace::write(const SlotPointer& slot, Tensor value) {
  Use& use = use_of(slot);
  use.written = true;
  use.latest = std::move(value);
}

std::vector<StatefulTrace::Use> StatefulTrace::uses_by_input() const {
  std::unordered_set<const Slot*> local;
  for (const auto& variable : made_) {
    const long own_references = positions_.contains(variable.get()) ? 2 : 1;
    if (variable.use_count() > own_references) continue;
    local.insert({variable.get(), variable->grad.get(), variable->jac.get()});
  }
  std::vector<Use> uses = uses_;
  for (Use& use : uses) {
    if (!local.contains(use.slot.get())) continue;
    use.written = false;
    use.latest = {};
  }
  std::ranges::stable_sort(uses, {},
                           [](const Use& use) { return use.initial.defined() ? id_of(use.initial) : 0; });
  return uses;
}

Tensor read(const SlotPointer& slot) {
  StatefulTrace* jit = innermost_jit();
  Tensor snapshot;
  if (jit != nullptr) {
    snapshot = jit->read(slot);
  } else {
    Hold::take({&slot, 1});
    if (std::optional<Slot::Content> content = slot->load())
      snapshot =
          tensor_of(std::make_shared<ir::Deferred>(std::move(content->type), std::move(content->data)));
  }
  const auto variable = std::dynamic_pointer_cast<detail::VariableState>(slot);
  for (Recorder* recorder : std::views::reverse(trace::recorders())) {
    if (recorder == jit || !variable) break;
    recorder->observe_read(variable, snapshot);
  }
  return snapshot;
}

void Transaction::set(SlotPointer slot, Tensor value) {
  if (const auto* variable = dynamic_cast<const detail::VariableState*>(slot.get()))
    value = ops::placed(value, variable->type.device);
  slots_.push_back(std::move(slot));
  values_.push_back(value.defined() && value.is_weak() ? ops::alias(value) : std::move(value));
}

void Transaction::commit(const Tensors& results) {
  if (slots_.empty()) return;
  StatefulTrace* jit = innermost_jit();
  check_runs_once(operation_, jit);
  if (jit != nullptr) {
    for (std::size_t i = 0; i < slots_.size(); ++i) jit->write(slots_[i], values_[i]);
    return;
  }
  start_evaluating(trace::joined(trace::picked(values_, trace::defined_mask(values_)), results));
  std::vector<Savepoint::Change> changes;
  changes.reserve(slots_.size());
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    changes.push_back({slots_[i]});
    if (values_[i].defined()) changes.back().content = {type_of(values_[i]), lasting_buffer_of(values_[i])};
  }
  Hold::take(slots_);
  Savepoint::store(std::move(changes));
}

}  // namespace jacana::state
