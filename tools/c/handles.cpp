#include "tools/c/handles.hpp"

#include <cstdio>
#include <unordered_set>
#include <utility>

namespace jacana::c {
namespace {

/// Of a fixed size, so that it can also say that memory has run out.
thread_local std::array<char, 2048> last_error;

/// The handles of each open scope, the innermost last.
thread_local std::vector<std::unordered_set<jacana_value*>> scopes;
/// How many of them a running callback may not close.
thread_local std::size_t scope_floor = 0;

void close_innermost() {
  const std::unordered_set<jacana_value*> handles = std::move(scopes.back());
  scopes.pop_back();
  for (const jacana_value* handle : handles) delete handle;
}

}  // namespace

jacana_value* handle_for(Value value, std::string keyword) {
  auto handle = std::make_unique<jacana_value>(std::move(value), std::move(keyword));
  if (!scopes.empty()) scopes.back().insert(handle.get());
  return handle.release();
}

void fail_again() { throw Error(last_error[0] != 0 ? last_error.data() : "a value is NULL."); }

const Value& value_of(const jacana_value* handle) {
  if (handle == nullptr) fail_again();
  return handle->value;
}

tools::Arguments arguments_of(std::size_t count, jacana_value* const* handles) {
  tools::Arguments arguments;
  for (std::size_t i = 0; i < count; ++i) {
    const Value& value = value_of(required(handles, "the array of values")[i]);
    if (handles[i]->keyword.empty()) {
      arguments.positional.push_back(value);
    } else {
      arguments.keywords.push_back({handles[i]->keyword, value});
    }
  }
  return arguments;
}

Scope::Scope() : outer_floor_(scope_floor) {
  scopes.emplace_back();
  scope_floor = scopes.size();
}

Scope::~Scope() {
  while (scopes.size() >= scope_floor) close_innermost();
  scope_floor = outer_floor_;
}

void set_error(const std::exception& error) {
  std::snprintf(last_error.data(), last_error.size(), "%s", error.what());
}

}  // namespace jacana::c

using namespace jacana::c;

const char* jacana_error() { return last_error.data(); }

void jacana_free(jacana_value* value) {
  for (auto& scope : scopes) scope.erase(value);
  delete value;
}

int jacana_open_scope() {
  return guarded([] { scopes.emplace_back(); });
}

jacana_value* jacana_close_scope(jacana_value* kept) {
  return guarded([&] {
    if (scopes.size() == scope_floor)
      throw jacana::ValueError("jacana_close_scope: no scope is open. Call jacana_open_scope first.");
    auto entry = scopes.back().extract(kept);
    close_innermost();
    if (!scopes.empty()) scopes.back().insert(std::move(entry));
    return kept;
  });
}
