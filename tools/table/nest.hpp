#pragma once

#include <functional>

#include "tools/table/value.hpp"

namespace jacana::tools {

/// Whether it is the instance of a dataclass: a record with named fields, of a class of the host.
bool is_dataclass(const Container& container);
/// Inside a dataclass, such a leaf describes the data and is not part of it: anything but a tensor, an array,
/// a float or a Variable.
bool is_setting(const Value& leaf);
/// Whether it is a dataclass with no tensor or array anywhere in it.
bool is_plain_dataclass(const Value& value);

/// The same containers round new leaves. None is passed over, and so is what `keep` says.
Value map_leaves(const Value& nest, const std::function<Value(const Value&)>& replace,
                 bool (*keep)(const Value&) = nullptr);
/// The same, but the settings of dataclasses are passed over. `in_dataclass` says that the nest is inside
/// one.
Value map_data(const Value& nest, const std::function<Value(const Value&)>& replace,
               bool in_dataclass = false);

/// Hands out the tensors of a list one by one.
using Cursor = Tensors::const_iterator;

/// What is left of a nest when its tensors are taken out, and the way to put others in their places.
class Skeleton {
 public:
  /// Says which leaves are taken out. The others stay, as constants.
  using Selector = std::function<std::optional<Tensor>(const Value&)>;

  Skeleton() = default;
  /// Appends to `leaves`.
  Skeleton(const Value& nest, Tensors& leaves, const Selector& select, bool (*keep)(const Value&) = nullptr);
  /// Every leaf must be a number or an array, but for the settings of dataclasses. `what` starts the error,
  /// as in "scan: init".
  Skeleton(const Value& nest, Tensors& leaves, std::string_view what);

  /// For a loop, which may change the integers and bools of a dataclass too.
  static Skeleton of_state(const Value& nest, Tensors& leaves, std::string_view what);
  /// For what a transform just hands to a function: the data leaves. A plain dataclass stays as it is.
  static Skeleton of_operands(const Value& nest, Tensors& leaves);
  /// `select` sees all but the settings of dataclasses.
  static Skeleton of_data(const Value& nest, Tensors& leaves, const Selector& select);

  Value fill(const Tensors& leaves) const;
  Value fill(Cursor& next) const;
  Value fill_with(const std::function<Value()>& next) const;

  enum class Missing : std::uint8_t { refused, undefined };
  /// The leaves of a nest with this structure. Lists match tuples, and dicts match by key.
  /// With `Missing::undefined`, None stands for undefined tensors in all the places below it.
  Tensors match(const Value& nest, std::string_view what, Missing missing = Missing::refused) const;

 private:
  explicit Skeleton(Value frame) : frame_(std::move(frame)) {}

  Value frame_;  ///< An undefined tensor marks each place.
};

/// Selects tensors, floats and arrays, which carry data, and leaves the values that steer a program.
std::optional<Tensor> data_leaf(const Value& leaf);

/// The item of `other` that corresponds to item `position` of `container`. Throws if their layouts differ.
const Value& counterpart(const Container& container, std::size_t position, const Container& other,
                         std::string_view what);
/// Opens `nest`, which must have the layout of `container`.
ContainerPtr open_like(const Container& container, const Value& nest, std::string_view what);

/// The two items of what a user's function returned. `what` says what was expected.
std::pair<Value, Value> split_pair(const Value& result, std::string_view what);

}  // namespace jacana::tools
