#pragma once

#include "jacana/axes.hpp"
#include "jacana/tensor.hpp"

/// Results have the same bits for any number of threads. Half precision accumulates in float32.
namespace jacana {

struct ReduceOptions {
  Axes axis;
  bool keepdims = false;
};

struct SumOptions {
  Axes axis;
  std::optional<DType> dtype;  ///< By default the input's, but 64 bits wide for bools and integers.
  bool keepdims = false;
};

struct VarianceOptions {
  Axes axis;
  double correction = 0;  ///< Subtracted from the count: 1 gives the sample variance.
  bool keepdims = false;
};

struct SearchOptions {
  std::optional<int> axis;  ///< With none, a position in the flattened tensor.
  bool keepdims = false;
};

struct CumulativeOptions {
  std::optional<int> axis;  ///< May be left out if there is only one.
  std::optional<DType> dtype;
  bool include_initial = false;  ///< Starts with 0, or 1, and so is one longer.
};

Tensor cumulative_sum(const Tensor& x, const CumulativeOptions& options = {});
Tensor cumulative_prod(const Tensor& x, const CumulativeOptions& options = {});

struct DiffOptions {
  int axis = -1;
  std::int64_t n = 1;  ///< How many times.
  std::optional<Tensor> prepend;
  std::optional<Tensor> append;
};
/// The differences of neighbours.
Tensor diff(const Tensor& x, const DiffOptions& options = {});

Tensor sum(const Tensor& x, const SumOptions& options = {});
Tensor prod(const Tensor& x, const SumOptions& options = {});
Tensor mean(const Tensor& x, const ReduceOptions& options = {});
Tensor var(const Tensor& x, const VarianceOptions& options = {});
/// Python's `std`, a name that C++ has taken.
Tensor stddev(const Tensor& x, const VarianceOptions& options = {});

/// A NaN wins. Ties share the derivative equally.
Tensor max(const Tensor& x, const ReduceOptions& options = {});
Tensor min(const Tensor& x, const ReduceOptions& options = {});
/// The first position of the extreme, or of a NaN.
Tensor argmax(const Tensor& x, const SearchOptions& options = {});
Tensor argmin(const Tensor& x, const SearchOptions& options = {});

Tensor all(const Tensor& x, const ReduceOptions& options = {});
Tensor any(const Tensor& x, const ReduceOptions& options = {});
Tensor count_nonzero(const Tensor& x, const ReduceOptions& options = {});

}  // namespace jacana
