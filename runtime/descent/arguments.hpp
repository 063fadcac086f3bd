#pragma once

#include "jacana/jd.hpp"
#include "runtime/optim/hyperparameters.hpp"

/// Checks of what constructors and calls are given. An error opens with `owner`.
namespace jacana::jd {

using optim::check_fraction;
using optim::check_not_negative;
using optim::check_positive;

/// It must have two axes and a row.
void check_matrix(std::string_view owner, const Tensor& matrix);
/// `result`, which a user's function gave, must be a real vector of this length.
Tensor checked_result(std::string_view owner, const Tensor& result, std::int64_t length, std::string_view of);

/// An optional argument with one real number for each row or loss.
class RowValues {
 public:
  /// The names must have static storage.
  RowValues(std::string_view owner, std::string_view name, const std::optional<Tensor>& values,
            bool any_shape = false);

  bool given() const { return values_.defined(); }
  /// A float64 vector, which is all `fallback` if none was given.
  Tensor for_rows(std::int64_t count, double fallback = 0) const { return for_shape({count}, fallback); }
  /// The same for losses of this shape.
  Tensor for_shape(const Shape& shape, double fallback = 0) const;

 private:
  std::string_view owner_;
  std::string_view name_;
  Tensor values_;
};

inline std::int64_t rows_of(const Tensor& matrix) { return matrix.shape()[0]; }
inline double equal_weight(std::int64_t count) { return 1 / static_cast<double>(count); }

}  // namespace jacana::jd
