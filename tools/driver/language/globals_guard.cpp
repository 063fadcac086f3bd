#include "tools/driver/language/globals_guard.hpp"

#include <algorithm>
#include <utility>

#include "tools/table/guard.hpp"

namespace jacana::driver {
namespace {

using tools::Value;

/// How often each global that some trace has read was assigned to. A guard keeps this count and not the
/// value, which may refer back to the compiled function.
std::map<std::string, std::uint64_t>& write_counts() {
  static std::map<std::string, std::uint64_t> counts;
  return counts;
}

Value number_in(const Names& globals, const std::string& name) {
  const auto found = globals.find(name);
  return found != globals.end() && found->second.is_number() ? found->second : Value();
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
    for (const Read& read : reads_) {
      if (*read.writes == read.writes_seen) continue;
      if (read.number.is_none()) return Status::expired;
      if (!read.number.same_as(number_in(*read.globals, read.name))) return Status::differs;
    }
    for (const Read& read : reads_) note(*read.globals, read.name);
    return Status::holds;
  }

  static void note(const Names& globals, const std::string& name) {
    for (GlobalsGuard* guard = innermost; guard != nullptr; guard = guard->outer_) {
      if (std::ranges::count(guard->reads_, name, &Read::name) > 0) continue;
      const std::uint64_t& writes = write_counts()[name];
      guard->reads_.push_back({&globals, name, &writes, writes, number_in(globals, name)});
    }
  }

 private:
  struct Read {
    const Names* globals;
    std::string name;
    const std::uint64_t* writes;
    std::uint64_t writes_seen;
    Value number;  ///< None unless it was one.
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

void note_global_write(const std::string& name) {
  if (const auto found = write_counts().find(name); found != write_counts().end()) ++found->second;
}

}  // namespace jacana::driver
