#pragma once

#include <functional>

#include "tools/table/value.hpp"

namespace jacana::tools {

/// Tells whether what a compiled function closes over is still what its trace saw. Each language has its own.
/// It is made just before the function is traced, and listens to that thread until `finish`.
class Guard {
 public:
  enum class Status : std::uint8_t {
    holds,
    differs,  ///< It may hold again, as when a flag is switched back.
    expired,
  };

  virtual ~Guard() = default;

  virtual void finish() = 0;
  virtual Status check() const = 0;
};

/// Set by the language. `constants` are the arguments that are part of the signature.
inline std::unique_ptr<Guard> (*make_guard)(const Value& f, const Values& constants) = nullptr;

/// Visits the guard of each trace, if `jit` made this function.
void for_each_guard(const Object& function, const std::function<void(const Guard&)>& visit);

}  // namespace jacana::tools
