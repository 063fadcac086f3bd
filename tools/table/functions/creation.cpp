#include "jacana/creation.hpp"

#include <limits>

#include "tools/table/entry.hpp"
#include "tools/table/foreign_array.hpp"

namespace jacana::tools {
namespace {

/// Tensors are immutable, so `copy` matters only for shared memory and for the host's arrays.
Tensor convert(const Value& object, const CreationOptions& options, std::optional<bool> copy) {
  const Tensor* tensor = object.get<Tensor>();
  if (copy == false && (!tensor || options.dtype.value_or(tensor->dtype()) != tensor->dtype())) {
    throw ValueError(
        "asarray: copy=False needs a tensor or a dense array that already has the dtype asked for.");
  }
  if (copy == false) return asarray(on_device(*tensor, options.device, copy, "asarray"), options);
  if (copy == true && tensor) return asarray(unshared(*tensor), options);
  return asarray(array_of({&object, "asarray", "obj"}, options.dtype), options);
}

Tensor range(const Tensor& start, const std::optional<Tensor>& stop, const Tensor& step,
             const CreationOptions& options) {
  return stop ? arange(start, *stop, step, options) : arange(0, start, step, options);
}

Tensor filled(const Shape& shape, const Value& fill_value, const CreationOptions& options) {
  if (options.dtype) check_wide_integer({&fill_value, "full", "fill_value"}, *options.dtype);
  return full(shape, read_as<Tensor>(fill_value, "full", "fill_value"), options);
}

Tensor filled_like(const Tensor& x, const Value& fill_value, const CreationOptions& options) {
  return filled(x.shape(), fill_value,
                {options.dtype.value_or(x.dtype()), options.device.empty() ? x.device() : options.device});
}

/// All diagonals beyond 64 bits are alike: they miss the matrix.
std::int64_t diagonal_of(const Value& k, std::string_view function) {
  constexpr std::int64_t far = std::numeric_limits<std::int64_t>::max();
  if (const std::optional<double> wide = wide_integer(k)) return *wide > 0 ? far : -far;
  return read_as<std::int64_t>(k, function, "k");
}

Tensor identity(std::int64_t n_rows, std::optional<std::int64_t> n_cols, const Value& k,
                const CreationOptions& options) {
  return eye(n_rows, {n_cols, diagonal_of(k, "eye"), options.dtype, options.device});
}

DType common_dtype(const Values& operands) {
  Tensors tensors;
  for (const Value& operand : operands) {
    const std::optional<Tensor> tensor = operand.to_tensor();
    tensors.push_back(tensor ? *tensor
                             : zeros({}, {.dtype = read_as<DType>(operand, "result_type", "an operand")}));
  }
  if (tensors.empty()) throw ValueError("result_type: give at least one tensor or dtype.");
  return result_type(tensors);
}

}  // namespace

Entries creation_functions() {
  return {
      {"asarray(obj, /, dtype=None, *, device=None, copy=None)", convert,
       "A tensor from a number, an array or nested lists."},
      {"full(shape, fill_value, dtype=None, *, device=None)", filled, "One value everywhere."},
      {"full_like(x, /, fill_value, dtype=None, *, device=None)", filled_like, "One value, shaped like x."},
      {"arange(start, /, stop=None, step=1, *, dtype=None, device=None)", range,
       "Equal steps from start up to, but without, stop."},
      {"eye(n_rows, n_cols=None, /, *, k=0, dtype=None, device=None)", identity, "Ones on diagonal k."},
      {"tril(x, /, k=0)", +[](const Tensor& x, const Value& k) { return tril(x, diagonal_of(k, "tril")); },
       "Each matrix with zeros above diagonal k."},
      {"triu(x, /, k=0)", +[](const Tensor& x, const Value& k) { return triu(x, diagonal_of(k, "triu")); },
       "Each matrix with zeros below diagonal k."},
      {"result_type(*arrays_and_dtypes)", common_dtype, "The dtype that the operands promote to."},
  };
}

}  // namespace jacana::tools
