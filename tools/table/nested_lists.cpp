#include <fmt/core.h>

#include <algorithm>

#include "jacana/creation.hpp"
#include "jacana/manipulation.hpp"
#include "tools/table/argument.hpp"

namespace jacana::tools {
namespace {

using Complex = std::complex<double>;

/// The numbers of a rectangular nest, in row-major order.
class NumberGrid {
 public:
  /// False if the nest is ragged or holds anything but plain numbers.
  bool collect(const Value& value, std::size_t axis = 0) {
    if (value.is_number()) {
      numbers_.push_back(value);
      complete_ = true;
      return axis == shape_.size();
    }
    const ContainerPtr list = value.open();
    if (!list || list->is_dict()) return false;
    if (axis == shape_.size()) {
      if (complete_) return false;
      shape_.push_back(std::ssize(list->items));
      checked_nesting(static_cast<int>(shape_.size()));
      complete_ = list->items.empty();
    }
    return shape_[axis] == std::ssize(list->items) &&
           std::ranges::all_of(list->items, [&](const Value& item) { return collect(item, axis + 1); });
  }

  Tensor tensor() const {
    if (holds<Complex>()) return stored_as<Complex>(complex128);
    if (holds<double>() || numbers_.empty()) return stored_as<double>(float64);
    return holds<std::int64_t>() ? stored_as<std::int64_t>(int64) : stored_as<std::uint8_t>(bool_);
  }

  /// Whether no number would lose its fraction or its imaginary part.
  bool is_of_kind(DType dtype) const {
    if (holds<Complex>()) return is_complex(dtype);
    return holds<double>() ? is_inexact(dtype) : dtype != bool_;
  }

  /// A cast would wrap a number that someone wrote out, which is never what they meant.
  void check_range(DType dtype, std::string_view function) const {
    const std::int64_t bits = 8 * itemsize(dtype) - (is_signed_integer(dtype) ? 1 : 0);
    for (const Value& number : numbers_) {
      const auto* integer = number.get<std::int64_t>();
      if (!integer) continue;
      const std::int64_t beyond = *integer >> std::min<std::int64_t>(bits, 63);
      if (beyond == 0 || (beyond == -1 && is_signed_integer(dtype))) continue;
      throw ValueError(fmt::format("{}: {} does not fit in {}. Choose a wider dtype.", function, *integer,
                                   to_string(dtype)));
    }
  }

 private:
  template <class T>
  bool holds() const {
    return std::ranges::any_of(numbers_, [](const Value& number) { return number.get<T>() != nullptr; });
  }

  template <class T>
  static T convert(const Value& number) {
    if constexpr (std::is_same_v<T, Complex>) {
      return number.get<Complex>() ? *number.get<Complex>() : Complex(convert<double>(number));
    } else {
      if (const auto* real = number.get<double>()) return static_cast<T>(*real);
      if (const auto* integer = number.get<std::int64_t>()) return static_cast<T>(*integer);
      return static_cast<T>(*number.get<bool>());
    }
  }

  template <class T>
  Tensor stored_as(DType dtype) const {
    std::vector<T> elements(numbers_.size());
    std::ranges::transform(numbers_, elements.begin(), convert<T>);
    return copy_from(elements.data(), shape_, dtype);
  }

  Shape shape_;
  Values numbers_;
  bool complete_ = false;  ///< The first path down has ended, so the rank is known.
};

/// For nests that hold tensors, whose derivatives must pass through.
Tensor stacked(const Argument& argument, std::optional<DType> dtype, int depth) {
  if (const std::optional<Tensor> tensor = argument.value->to_tensor()) {
    if (dtype) check_wide_integer(argument, *dtype);
    return dtype ? asarray(*tensor, {.dtype = dtype}) : *tensor;
  }
  const ContainerPtr list = argument.value->open();
  if (!list || list->is_dict()) argument.reject("a tensor, a number, an array, or nested lists of them");
  if (list->items.empty()) return zeros({0}, {.dtype = dtype});
  Tensors rows;
  for (const Value& item : list->items) {
    rows.push_back(stacked(argument.part(item), dtype, checked_nesting(depth + 1)));
    if (rows.back().shape() == rows.front().shape()) continue;
    throw ShapeError(fmt::format(
        "{}: {} is ragged: one list holds items of shapes {} and {}. Make them equal.", argument.function,
        argument.name, to_string(rows.front().shape()), to_string(rows.back().shape())));
  }
  return stack(rows);
}

}  // namespace

std::optional<double> wide_integer(const Value& value) {
  if (!value.object() || value.type_name() != "int") return std::nullopt;
  const std::optional<Tensor> tensor = value.to_tensor();
  return tensor ? std::optional(tensor->item()) : std::nullopt;
}

void check_wide_integer(const Argument& argument, DType dtype) {
  const std::optional<double> number = is_integer(dtype) ? wide_integer(*argument.value) : std::nullopt;
  if (!number || (dtype == uint64 && argument.value->to_tensor().value_or(0).dtype() == uint64)) return;
  throw ValueError(fmt::format("{}: {} does not fit in {}. Choose a wider dtype.", argument.function, *number,
                               to_string(dtype)));
}

Tensor array_of(const Argument& argument, std::optional<DType> dtype) {
  NumberGrid grid;
  if (!grid.collect(*argument.value)) return asarray(stacked(argument, dtype, 0));
  if (dtype && is_integer(*dtype)) grid.check_range(*dtype, argument.function);
  return asarray(grid.tensor(), {.dtype = dtype});
}

Tensor value_for(const Argument& argument, DType dtype) {
  NumberGrid grid;
  const bool adapts = argument.value->open() && grid.collect(*argument.value) && grid.is_of_kind(dtype);
  return adapts ? array_of(argument, dtype)
                : read_as<Tensor>(*argument.value, argument.function, argument.name);
}

}  // namespace jacana::tools
