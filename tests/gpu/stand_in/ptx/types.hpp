#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <type_traits>

namespace jacana::test_gpu {

/// PTX's untyped bits count as unsigned.
struct Type {
  enum Kind : uint8_t { predicate, unsigned_integer, signed_integer, floating, brain_floating };
  Kind kind;
  unsigned size;

  bool operator==(const Type&) const = default;
  bool is_integer() const { return kind == unsigned_integer || kind == signed_integer; }
  bool is_wide() const { return size == 8; }
  Type untyped() const { return {kind == predicate ? predicate : unsigned_integer, size}; }
};

/// From a name without its dot.
std::optional<Type> parse_type(std::string_view name);

enum class Half : uint16_t {};
enum class Brain : uint16_t {};

template <class T>
inline constexpr Type type_of{std::is_same_v<T, bool>    ? Type::predicate
                              : std::is_same_v<T, Brain> ? Type::brain_floating
                              : !std::is_integral_v<T>   ? Type::floating
                              : std::is_signed_v<T>      ? Type::signed_integer
                                                         : Type::unsigned_integer,
                              sizeof(T)};

/// Gives `visit(T{})` for the one of the candidates that `type` names, and false if there is none.
template <class... Candidates, class Visit>
bool with_type(Type type, Visit visit) {
  return ((type == type_of<Candidates> && visit(Candidates{})) || ...);
}

template <class T>
inline constexpr unsigned width_of = sizeof(T) * 8;

/// A GPU's float32 operations keep neither the sign nor the payload of a NaN.
template <class T>
T settle_nan(T value) {
  if constexpr (std::is_same_v<T, float>) return std::isnan(value) ? __builtin_nanf("0x3FFFFF") : value;
  return value;
}

}  // namespace jacana::test_gpu
