#include "jacana/reduction.hpp"

#include "jacana/products.hpp"
#include "tools/table/entry.hpp"

namespace jacana::tools {

Entries reduction_functions() {
  return {
      {"sum(x, /, axis=None, *, dtype=None, keepdims=False)", sum, "The sum over axes, by default all."},
      {"prod(x, /, axis=None, *, dtype=None, keepdims=False)", prod, "The product over axes."},
      {"cumulative_sum(x, /, axis=None, *, dtype=None, include_initial=False)", cumulative_sum,
       "The running sums along an axis."},
      {"cumulative_prod(x, /, axis=None, *, dtype=None, include_initial=False)", cumulative_prod,
       "The running products along an axis."},
      {"diff(x, /, *, axis=-1, n=1, prepend=None, append=None)", diff,
       "The differences of neighbours, taken n times."},
      {"mean(x, /, axis=None, *, keepdims=False)", mean, "The mean over axes."},
      {"var(x, /, axis=None, *, correction=0.0, keepdims=False)", var, "The variance over axes."},
      {"std(x, /, axis=None, *, correction=0.0, keepdims=False)", stddev, "The standard deviation."},
      // The axis needs its keyword here, or max(x, 0) would pass for maximum(x, 0).
      {"max(x, /, *, axis=None, keepdims=False)", max, "The largest. Ties share the derivative."},
      {"min(x, /, *, axis=None, keepdims=False)", min, "The smallest. Ties share the derivative."},
      {"argmax(x, /, axis=None, *, keepdims=False)", argmax, "The first position of the largest."},
      {"argmin(x, /, axis=None, *, keepdims=False)", argmin, "The first position of the smallest."},
      {"all(x, /, axis=None, *, keepdims=False)", all, "True if no element is zero."},
      {"any(x, /, axis=None, *, keepdims=False)", any, "True if some element is not zero."},
      {"count_nonzero(x, /, axis=None, *, keepdims=False)", count_nonzero, "Counts what is not zero."},
      {"matmul(x1, x2, /)", matmul, "The matrix product x1 @ x2. Leading axes broadcast."},
  };
}

}  // namespace jacana::tools
