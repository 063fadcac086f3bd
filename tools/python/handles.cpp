#include "tools/python/handles.hpp"

#include <algorithm>
#include <utility>

namespace jacana::python {
namespace {

thread_local HandleLog* innermost_log = nullptr;
thread_local std::uint64_t own_call = 0;
std::uint64_t last_call = 0;

}  // namespace

HandleLog::HandleLog() : outer_(std::exchange(innermost_log, this)) { ++open_; }

HandleLog::~HandleLog() {
  innermost_log = outer_;
  --open_;
}

void HandleLog::note_use(Handle& handle) {
  if (innermost_log != nullptr && handle.made < innermost_log->start) note_use(handle.linked());
}

void HandleLog::note_use(const Link& link) {
  for (HandleLog* log = innermost_log; log != nullptr && link->made < log->start; log = log->outer_)
    log->used.insert(link);
}

void HandleLog::note_conversion() {
  for (HandleLog* log = innermost_log; log != nullptr; log = log->outer_) log->converted = true;
}

DifferentiatedCall::DifferentiatedCall() : is_outermost_(own_call == 0 && frontend::is_differentiating()) {
  if (is_outermost_) own_call = open_.emplace_back(++last_call);
}

DifferentiatedCall::~DifferentiatedCall() {
  if (is_outermost_) std::erase(open_, std::exchange(own_call, 0));
}

std::uint64_t DifferentiatedCall::look_up(const Tensor& tensor) {
  return own_call != 0 && frontend::watcher_of(tensor) == frontend::Watcher::transform ? own_call : 0;
}

void DifferentiatedCall::check_handle(const Handle* handle) {
  if (!handle || handle->call == 0 || handle->call == own_call) return;
  if (std::ranges::count(open_, handle->call) == 0) return;
  throw ValueError(
      "another thread is recording a derivative through this tensor, and would miss what is computed here. "
      "Compute on that thread, with vmap in place of a pool, or hand over stop_gradient(x).");
}

}  // namespace jacana::python
