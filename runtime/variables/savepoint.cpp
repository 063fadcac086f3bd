#include "runtime/variables/savepoint.hpp"

#include <utility>

namespace jacana::state {
namespace {

thread_local Savepoint* innermost = nullptr;

}  // namespace

Savepoint::Savepoint() : outer_(std::exchange(innermost, this)) {}

Savepoint::~Savepoint() {
  innermost = outer_;
  for (auto& [slot, content] : earlier_) slot->store(std::move(content));
}

void Savepoint::keep() {
  if (outer_ != nullptr) {
    // So that the merge cannot fail halfway.
    outer_->earlier_.reserve(outer_->earlier_.size() + earlier_.size());
    outer_->earlier_.merge(earlier_);
  }
  earlier_.clear();
}

void Savepoint::store(std::vector<Change> changes) {
  if (innermost != nullptr) {
    for (const Change& change : changes) innermost->earlier_.try_emplace(change.slot, change.slot->load());
  }
  // Nothing from here on can fail.
  for (Change& change : changes) change.slot->store(std::move(change.content));
}

}  // namespace jacana::state
