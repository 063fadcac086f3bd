#include "runtime/variables/savepoint.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "jit/base/memory.hpp"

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

void Savepoint::write_rows(std::span<Change> changes) {
  std::vector<Slot::Content*> contents;
  // Whoever reads a Variable copies its pointer under this lock, so nobody can come to share the memory
  // meanwhile.
  std::vector<std::unique_lock<base::Mutex>> locks;
  std::vector<const Slot*> locked;
  for (Change& change : changes) {
    Slot& slot = *change.slot;
    if (!change.content || !change.content->rows || !slot.is_variable()) continue;
    Slot::Content& content = *change.content;
    contents.push_back(&content);
    if (std::ranges::count(locked, &slot) == 0) {
      std::unique_lock lock(slot.mutex_);
      // The slot and the change must be its only owners. A snapshot or a savepoint would be a third.
      if (slot.content_ && slot.content_->data == content.data && content.data.use_count() == 2 &&
          !base::is_borrowed(content.data)) {
        locked.push_back(&slot);
        locks.push_back(std::move(lock));
        continue;
      }
    }
    std::shared_ptr<void> copy = base::allocate(content.type.bytes());
    std::memcpy(copy.get(), content.data.get(), content.type.bytes());
    content.data = std::move(copy);
  }
  for (Slot::Content* content : contents) {
    // Counting a reference orders these writes after the reads of the last owner that let go.
    const ir::Buffer owner = content->data;
    if (const std::optional<Rows> rows = std::exchange(content->rows, {}))
      rows->write(content->type, const_cast<void*>(owner.get()));
  }
}

void Savepoint::store(std::vector<Change> changes) {
  if (innermost != nullptr) {
    for (const Change& change : changes) innermost->earlier_.try_emplace(change.slot, change.slot->load());
  }
  write_rows(changes);
  // Nothing from here on can fail.
  for (Change& change : changes) change.slot->store(std::move(change.content));
}

}  // namespace jacana::state
