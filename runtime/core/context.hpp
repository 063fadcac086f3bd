#pragma once

#include <string_view>

namespace jacana::trace {

/// The operation of the user's that an equation is a step of, if it is not that operation itself.
struct Context {
  std::string_view operation;  ///< With static storage.
  bool derivative = false;
  /// Operands may be on different devices, because the library itself made some of them.
  bool mixes_devices = false;
};

inline constexpr Context mixing_devices{.mixes_devices = true};

/// This thread's.
Context current_context();

/// While it lives, equations are steps of an operation. The outermost scope names it.
class Within {
 public:
  explicit Within(Context context);
  explicit Within(std::string_view operation) : Within(Context{operation}) {}
  Within(const Within&) = delete;
  Within& operator=(const Within&) = delete;
  ~Within();

 private:
  Context previous_;
};

}  // namespace jacana::trace
