#include "runtime/descent/arguments.hpp"

#include <fmt/core.h>

#include "jacana/creation.hpp"
#include "jacana/manipulation.hpp"

namespace jacana::jd {
namespace {

void check_real(std::string_view owner, std::string_view name, const Tensor& x) {
  if (!is_complex(x.dtype())) return;
  throw TypeError(fmt::format("{}: {} is {}, but must be real.", owner, name, to_string(x.dtype())));
}

}  // namespace

void check_matrix(std::string_view owner, const Tensor& matrix) {
  if (matrix.ndim() == 2 && rows_of(matrix) > 0) return;
  throw ShapeError(
      fmt::format("{}: the shape {} is not that of a matrix with a row for each loss. Reshape it "
                  "to (losses, -1), with one loss or more.",
                  owner, to_string(matrix.shape())));
}

Tensor checked_result(std::string_view owner, const Tensor& result, std::int64_t length,
                      std::string_view of) {
  check_real(owner, "the function's result", result);
  if (result.shape() == Shape{length}) return result;
  throw ShapeError(
      fmt::format("{}: the function gave the shape {}. It must give one number for each {}: ({},).", owner,
                  to_string(result.shape()), of, length));
}

RowValues::RowValues(std::string_view owner, std::string_view name, const std::optional<Tensor>& values,
                     bool any_shape)
    : owner_(owner), name_(name) {
  if (!values) return;
  check_real(owner, name, *values);
  if (!any_shape && values->ndim() != 1) {
    throw ShapeError(
        fmt::format("{}: {} has the shape {}, but must be a vector with one number for each row.", owner,
                    name, to_string(values->shape())));
  }
  values_ = asarray(*values, {.dtype = float64});
}

Tensor RowValues::for_shape(const Shape& shape, double fallback) const {
  const Shape flat{element_count(shape)};
  if (!given()) return full(flat, fallback);
  if (values_.shape() == shape || values_.shape() == flat) return reshape(values_, flat);
  throw ShapeError(fmt::format("{}: {} has the shape {}, but needs one number for each loss: {}.", owner_,
                               name_, to_string(values_.shape()), to_string(shape)));
}

}  // namespace jacana::jd
