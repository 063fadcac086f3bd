#include "tools/driver/language/globals_guard.hpp"

#include <algorithm>
#include <utility>

#include "tools/table/guard.hpp"

namespace jacana::driver {
namespace {

using tools::Value;

/// Tensors and containers are compared by identity. One that a guard holds is copied before it is changed.
bool is_same(const Value& a, const Value& b) {
  if (a.get<Tensor>() && b.get<Tensor>()) return &a.get<Tensor>()->internal() == &b.get<Tensor>()->internal();
  const auto* container = a.get<tools::ContainerPtr>();
  if (!container) return a.same_as(b);
  return b.get<tools::ContainerPtr>() && *container == *b.get<tools::ContainerPtr>();
}

/// A function cannot change a global, and the locals that it has kept never change.
class GlobalsGuard final : public tools::Guard {
 public:
  GlobalsGuard() : outer_(std::exchange(innermost, this)) {}
  GlobalsGuard(const GlobalsGuard&) = delete;
  GlobalsGuard& operator=(const GlobalsGuard&) = delete;
  ~GlobalsGuard() override { finish(); }

  void finish() override {
    if (innermost == this) innermost = outer_;
  }

  Status check() const override {
    for (const auto& [globals, name, value] : reads_) {
      const auto found = globals->find(name);
      if (found == globals->end() ? !value : value && is_same(*value, found->second)) continue;
      return value && value->is_number() ? Status::differs : Status::expired;
    }
    for (const Read& read : reads_) note(*read.globals, read.name);
    return Status::holds;
  }

  static void note(const Names& globals, const std::string& name) {
    for (GlobalsGuard* guard = innermost; guard != nullptr; guard = guard->outer_) {
      if (std::ranges::count(guard->reads_, name, &Read::name) > 0) continue;
      const auto found = globals.find(name);
      guard->reads_.push_back({&globals, name, std::nullopt});
      if (found != globals.end()) guard->reads_.back().value = found->second;
    }
  }

 private:
  struct Read {
    const Names* globals;
    std::string name;
    std::optional<Value> value;
  };

  static inline thread_local GlobalsGuard* innermost = nullptr;
  GlobalsGuard* outer_;
  std::vector<Read> reads_;
};

}  // namespace

void install_guards() {
  tools::make_guard = [](const Value& /*f*/,
                         const tools::Values& /*constants*/) -> std::unique_ptr<tools::Guard> {
    return std::make_unique<GlobalsGuard>();
  };
}

void note_global_read(const Names& globals, const std::string& name) { GlobalsGuard::note(globals, name); }

}  // namespace jacana::driver
