#pragma once

#include "jacana/jacana.h"
#include "tools/table/argument.hpp"

struct jacana_value {
  jacana::tools::Value value;
  std::string keyword;  ///< Empty unless it is a keyword argument.
};

/// Who owns the values of the C interface, and how its calls fail.
namespace jacana::c {

using tools::Value;

/// A new handle, in this thread's innermost scope if there is one.
jacana_value* handle_for(Value value, std::string keyword = {});

/// Throws this thread's last error again.
[[noreturn]] void fail_again();
/// These two do that for a null handle.
const Value& value_of(const jacana_value* handle);
tools::Arguments arguments_of(std::size_t count, jacana_value* const* handles);

/// The pointer itself, unless it is null.
template <class T>
T* required(T* pointer, std::string_view what) {
  if (pointer == nullptr) throw ValueError(std::string(what) + " is NULL.");
  return pointer;
}

/// Frees the handles made while it lives, even in scopes that were left open.
class Scope {
 public:
  Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  std::size_t outer_floor_;
};

void set_error(const std::exception& error);

/// No exception may reach C. A body that returns nothing gives a status.
template <class Body>
auto guarded(const Body& body) noexcept {
  constexpr bool gives_status = std::is_void_v<decltype(body())>;
  try {
    if constexpr (gives_status) {
      body();
      return 0;
    } else {
      return body();
    }
  } catch (const std::exception& error) {
    set_error(error);
    if constexpr (gives_status) {
      return -1;
    } else {
      return decltype(body()){};
    }
  }
}

}  // namespace jacana::c
