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

/// `cumulative_sum(x, /, axis=None, *, dtype=None, include_initial=False)`: The running sums along an axis.
Tensor cumulative_sum(const Tensor& x, const CumulativeOptions& options = {});
/// `cumulative_prod(x, /, axis=None, *, dtype=None, include_initial=False)`: The running products along an
/// axis.
Tensor cumulative_prod(const Tensor& x, const CumulativeOptions& options = {});

struct DiffOptions {
  int axis = -1;
  std::int64_t n = 1;  ///< How many times.
  std::optional<Tensor> prepend;
  std::optional<Tensor> append;
};
/// `diff(x, /, *, axis=-1, n=1, prepend=None, append=None)`: The differences of neighbours, taken n times.
Tensor diff(const Tensor& x, const DiffOptions& options = {});

/// `sum(x, /, axis=None, *, dtype=None, keepdims=False)`: The sum over axes, by default all.
Tensor sum(const Tensor& x, const SumOptions& options = {});
/// `prod(x, /, axis=None, *, dtype=None, keepdims=False)`: The product over axes.
Tensor prod(const Tensor& x, const SumOptions& options = {});
/// `mean(x, /, axis=None, *, keepdims=False)`: The mean over axes.
Tensor mean(const Tensor& x, const ReduceOptions& options = {});
/// `var(x, /, axis=None, *, correction=0.0, keepdims=False)`: The variance over axes.
Tensor var(const Tensor& x, const VarianceOptions& options = {});
/// `std(x, /, axis=None, *, correction=0.0, keepdims=False)`: The standard deviation.
Tensor stddev(const Tensor& x, const VarianceOptions& options = {});

// The axis needs its keyword here, or max(x, 0) would pass for maximum(x, 0).
/// `max(x, /, *, axis=None, keepdims=False)`: The largest. A NaN wins. Ties share the derivative.
Tensor max(const Tensor& x, const ReduceOptions& options = {});
/// `min(x, /, *, axis=None, keepdims=False)`: The smallest. A NaN wins. Ties share the derivative.
Tensor min(const Tensor& x, const ReduceOptions& options = {});
/// `argmax(x, /, axis=None, *, keepdims=False)`: The first position of the largest, or of a NaN.
Tensor argmax(const Tensor& x, const SearchOptions& options = {});
/// `argmin(x, /, axis=None, *, keepdims=False)`: The first position of the smallest, or of a NaN.
Tensor argmin(const Tensor& x, const SearchOptions& options = {});

/// `all(x, /, axis=None, *, keepdims=False)`: True if no element is zero.
Tensor all(const Tensor& x, const ReduceOptions& options = {});
/// `any(x, /, axis=None, *, keepdims=False)`: True if some element is not zero.
Tensor any(const Tensor& x, const ReduceOptions& options = {});
/// `count_nonzero(x, /, axis=None, *, keepdims=False)`: Counts what is not zero.
Tensor count_nonzero(const Tensor& x, const ReduceOptions& options = {});

}  // namespace jacana
