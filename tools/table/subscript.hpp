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

inline Slice slice_of(const Value& start, const Value& stop, const Value& step) {
  const auto bound = [](const Value& value) {
    return read_as<std::optional<std::int64_t>>(value, "index", "each part of a slice");
  };
  return {bound(start), bound(stop), bound(step).value_or(1)};
}

}  // namespace jacana::tools
