#pragma once

#include <tuple>
#include <typeinfo>

#include "tools/table/argument.hpp"

namespace jacana::tools {
namespace binding {

template <class T>
concept Options = !requires(const Argument& argument, T& out) { read(argument, out); };

/// References to the fields of an options struct. The longest initialiser that compiles tells their number.
template <Options T>
auto fields(T& options) {
  if constexpr (requires { T{{}, {}, {}, {}, {}}; }) {
    auto& [a, b, c, d, e] = options;
    return std::tie(a, b, c, d, e);
  } else if constexpr (requires { T{{}, {}, {}, {}}; }) {
    auto& [a, b, c, d] = options;
    return std::tie(a, b, c, d);
  } else if constexpr (requires { T{{}, {}, {}}; }) {
    auto& [a, b, c] = options;
    return std::tie(a, b, c);
  } else if constexpr (requires { T{{}, {}}; }) {
    auto& [a, b] = options;
    return std::tie(a, b);
  } else {
    auto& [a] = options;
    return std::tie(a);
  }
}

template <class T>
constexpr std::size_t width() {
  if constexpr (Options<T>) {
    return std::tuple_size_v<decltype(fields(std::declval<T&>()))>;
  } else {
    return 1;
  }
}

/// A null value stands for a None that is also the default, and leaves the C++ default in place.
template <class T>
void consume(const Argument*& next, T& out) {
  if constexpr (Options<T>) {
    std::apply([&](auto&... field) { (consume(next, field), ...); }, fields(out));
  } else {
    if (next->value) read(*next, out);
    ++next;
  }
}

/// Several tensors, in a list or a struct, become a tuple. So does a shape.
template <class T>
Value result_value(T result) {
  if constexpr (std::is_same_v<T, Tensors>) {
    return tuple_of(Values(result.begin(), result.end()));
  } else if constexpr (std::is_same_v<T, Shape>) {
    return tuple_of(result);
  } else if constexpr (std::is_convertible_v<T, Value>) {
    return Value(std::move(result));
  } else {
    return std::apply([](const auto&... field) { return tuple_of(Values{field...}); }, fields(result));
  }
}

using Erased = void (*)();

/// Instantiated once for each C++ signature, however many functions have it.
template <class Result, class... Parameters>
Value invoke(Erased erased, [[maybe_unused]] const Argument* next) {
  std::tuple<std::decay_t<Parameters>...> values;
  std::apply([&](auto&... value) { (consume(next, value), ...); }, values);
  const auto function = reinterpret_cast<Result (*)(Parameters...)>(erased);
  if constexpr (std::is_void_v<Result>) {
    std::apply(function, values);
    return {};
  } else {
    return result_value(std::apply(function, values));
  }
}

/// Types in a list that costs the compiler little. A nested list stands for its members.
template <class... Types>
struct TypeList {};

template <class T>
auto listed();

template <class... Fields>
TypeList<decltype(listed<Fields>())...> listed_fields(std::tuple<Fields&...> /*fields*/);

/// The type of the parameter that a `T` takes, or those of its fields.
template <class T>
auto listed() {
  if constexpr (Options<T>) {
    return decltype(listed_fields(fields(std::declval<T&>()))){};
  } else {
    return TypeList<T>{};
  }
}

}  // namespace binding

/// One line of the table: a function as Python and the driver see it.
///
/// `signature` is written as in Python, with "linalg." or the like in front for a namespace. Its parameters
/// fill those of the C++ function in order, and an options struct takes one for each of its fields. Any type
/// with a `read` overload can be a parameter, and any that makes a `Value` a result. An overloaded function,
/// or one whose parameters come in another order, goes through a lambda with a `+` in front.
///
/// If the signature ends like " -> QRResult(Q, R)", the tuple that the function gives gets those names.
struct Entry {
  template <class Result, class... Parameters>
  Entry(const char* signature, Result (*function)(Parameters...), const char* doc)
      : signature(signature),
        doc(doc),
        function(reinterpret_cast<binding::Erased>(function)),
        invoke(binding::invoke<Result, Parameters...>),
        types(&typeid(binding::TypeList<Result, decltype(binding::listed<std::decay_t<Parameters>>())...>)),
        width((binding::width<std::decay_t<Parameters>>() + ... + 0)) {}

  const char* signature;
  const char* doc;
  binding::Erased function;
  Value (*invoke)(binding::Erased, const Argument*);
  const std::type_info* types;  ///< Lists the result and the parameters, for Python's type stubs.
  std::size_t width;            ///< How many parameters the signature must have.
};

using Entries = std::vector<Entry>;

}  // namespace jacana::tools
