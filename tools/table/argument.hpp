#pragma once

#include "jacana/axes.hpp"
#include "jacana/jacobian_options.hpp"
#include "tools/table/value.hpp"

namespace jacana::tools {

/// A value on its way into a C++ parameter, with the names that an error needs.
struct Argument {
  const Value* value = nullptr;
  std::string_view function;
  std::string_view name;

  /// The same parameter, for one of the value's items.
  Argument part(const Value& item) const { return {&item, function, name}; }
  /// Throws `TypeError`.
  [[noreturn]] void reject(std::string_view wanted) const;
  /// The items of a list or tuple. Any other value stands for a list of itself.
  Values items() const;
};

/// A function of the host language, or of the table.
struct Callable {
  Value value;

  Value operator()(const Arguments& arguments) const { return value.object()->call(arguments); }
  Value operator()(Values positional) const { return (*this)(Arguments{std::move(positional)}); }
};

// One overload for each type that a function of the table may take.
void read(const Argument& argument, Value& out);
/// For a parameter whose reading depends on another.
inline void read(const Argument& argument, Argument& out) { out = argument; }
void read(const Argument& argument, Callable& out);
/// Also takes numbers, the host's arrays, and nested lists of them.
void read(const Argument& argument, Tensor& out);
/// A list or tuple; a tensor does not stand for a list of itself.
void read(const Argument& argument, Tensors& out);
void read(const Argument& argument, bool& out);
void read(const Argument& argument, int& out);
void read(const Argument& argument, std::int64_t& out);
void read(const Argument& argument, double& out);
void read(const Argument& argument, std::string& out);
/// Points into the argument.
void read(const Argument& argument, std::string_view& out);
void read(const Argument& argument, DType& out);
void read(const Argument& argument, Axes& out);
void read(const Argument& argument, Mode& out);
void read(const Argument& argument, Vectorize& out);
void read(const Argument& argument, Unconnected& out);

template <class T>
void read(const Argument& argument, std::optional<T>& out) {
  out.reset();
  if (!argument.value->is_none()) read(argument, out.emplace());
}

template <class T>
void read(const Argument& argument, std::vector<T>& out) {
  out.clear();
  for (const Value& item : argument.items()) read(argument.part(item), out.emplace_back());
}

template <class T>
T read_as(const Value& value, std::string_view function, std::string_view name) {
  T out{};
  read(Argument{&value, function, name}, out);
  return out;
}

/// A string, or a path of the host language.
std::string path_in(const Argument& argument);

/// The rounded value of an integer of the host's that int64 cannot hold.
std::optional<double> wide_integer(const Value& value);
/// Refuses such an integer for a dtype that a cast would saturate.
void check_wide_integer(const Argument& argument, DType dtype);

/// A number, an array, or nested lists of them, as a tensor that is not weak.
Tensor array_of(const Argument& argument, std::optional<DType> dtype);

/// A value for a place of this dtype, which lists of plain numbers take wherever one such number would.
Tensor value_for(const Argument& argument, DType dtype);

}  // namespace jacana::tools
