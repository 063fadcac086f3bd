#include "runtime/variables/state.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "jacana/elementwise.hpp"
#include "jit/lazy/lookups.hpp"
#include "runtime/core/nan_finder.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"
#include "runtime/variables/row_program.hpp"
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

/// The values that can stay rows, at their positions, after evaluating them with all the rest.
std::vector<Computed> evaluated_rows(const std::vector<SlotPointer>& slots, const Tensors& values,
                                     const Tensors& results) {
  const auto is_pending = [](const Tensor& x) {
    return x.defined() && x.internal().value && !x.internal().value->ready();
  };
  std::vector<Computed> all(slots.size());
  std::vector<std::size_t> places;
  ir::Values pending;
  std::vector<passes::RowsOver> wanted;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (!is_pending(values[i])) continue;
    places.push_back(i);
    pending.push_back(values[i].internal().value);
    wanted.push_back(rows_wanted(*slots[i], type_of(values[i])));
  }
  if (std::ranges::count(wanted, passes::RowsOver::nothing) == std::ssize(wanted) || trace::finding_nans())
    return all;
  for (const Tensor& result : results) {
    if (is_pending(result)) pending.push_back(result.internal().value);
  }
  std::vector<Computed> found = evaluate_as_rows(pending, wanted);
  for (std::size_t k = 0; k < found.size(); ++k) all[places[k]] = std::move(found[k]);
  return all;
}

}  // namespace

std::optional<Slot::Content> Slot::load() const {
  const std::scoped_lock lock(mutex_);
  return content_;
}

bool Slot::holds(const std::optional<TensorType>& type) const {
  const std::scoped_lock lock(mutex_);
  return is_same(content_ ? &content_->type : nullptr, type);
}

ir::Buffer Slot::data_if(const std::optional<TensorType>& type, bool& matches) const {
  std::unique_lock lock(mutex_);
  matches = is_same(content_ ? &content_->type : nullptr, type);
  if (!content_ || !matches) return nullptr;
  if (!content_->rows) return content_->data;
  const Rows rows = *content_->rows;
  const Content content = *content_;
  lock.unlock();
  return rows.over_scalar(content.type, content.data);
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
  return slot->holds(type);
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
  if (use.written && !slot->is_variable()) return use.latest.defined() ? stop_gradient(use.latest) : Tensor{};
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
    if (std::optional<Slot::Content> content = slot->load()) {
      snapshot = tensor_of(
          content->rows ? content->rows->scattered_over(content->type, content->data)
                        : std::make_shared<ir::Deferred>(std::move(content->type), std::move(content->data)));
    }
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
  std::vector<Computed> rows = evaluated_rows(slots_, values_, results);
  Tensors dense = results;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (values_[i].defined() && !rows[i].rows) dense.insert(dense.end() - std::ssize(results), values_[i]);
  }
  start_evaluating(dense);
  std::vector<Savepoint::Change> changes;
  changes.reserve(slots_.size());
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    changes.push_back({slots_[i]});
    if (!values_[i].defined()) continue;
    changes.back().content = {type_of(values_[i]),
                              rows[i].rows ? std::move(rows[i].data) : lasting_buffer_of(values_[i]),
                              std::move(rows[i].rows)};
  }
  // Their graphs refer to the old values.
  values_.clear();
  const auto is_shared = [](const Savepoint::Change& change) {
    return change.content && change.content->rows && change.slot->is_variable() &&
           change.content->data.use_count() > 2;
  };
  if (std::ranges::any_of(changes, is_shared)) lazy::evaluate_lookups();
  Hold::take(slots_);
  Savepoint::store(std::move(changes));
}

}  // namespace jacana::state
