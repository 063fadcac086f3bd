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
  if (outer_ != nullptr) outer_->earlier_.merge(earlier_);
  earlier_.clear();
}

void Savepoint::store(const SlotPointer& slot, std::optional<Slot::Content> content) {
  if (innermost != nullptr) innermost->earlier_.try_emplace(slot, slot->load());
  slot->store(std::move(content));
}

}  // namespace jacana::state
