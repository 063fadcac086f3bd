#pragma once

#include "jacana/indexing.hpp"
#include "tools/table/argument.hpp"

namespace jacana::tools {

/// None, a position, or positions or a mask as a tensor or a list.
inline Subscript subscript_of(const Value& value) {
  if (value.is_none()) return NewAxis{};
  const ContainerPtr list = value.open();
  if (list && list->items.empty()) return array_of({&value, "index", "a subscript"}, int64);
  return read_as<Tensor>(value, "index", "a subscript");
}

/// `Key` is a variant that can hold both kinds of slice.
template <class Key>
Key slice_of(const Value& start, const Value& stop, const Value& step) {
  constexpr std::string_view name = "each part of a slice";
  const auto bound = [&](const Value& value) {
    return read_as<std::optional<std::int64_t>>(value, "index", name);
  };
  const auto is_traced = [](const Value& value) {
    return value.get<Tensor>() && value.get<Tensor>()->is_traced();
  };
  if (!is_traced(start) && !is_traced(stop)) return Slice{bound(start), bound(stop), bound(step).value_or(1)};
  const auto end = [&](const Value& value) {
    return value.is_none() ? Tensor() : read_as<Tensor>(value, "index", name);
  };
  return TensorSlice{end(start), end(stop), bound(step).value_or(1)};
}

}  // namespace jacana::tools
