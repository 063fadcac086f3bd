#include "jacana/random.hpp"

#include "tools/table/entry.hpp"

namespace jacana::tools {

Entries random_functions() {
  return {
      {"random.normal(key, shape=(), dtype=None)",
       +[](const Tensor& key, const Shape& shape, std::optional<DType> dtype) {
         return random::normal(key, shape, dtype.value_or(float64));
       },
       "Standard normal; float64 by default."},
      {"random.integers(key, shape, low, high, dtype=None)",
       +[](const Tensor& key, const Shape& shape, const Tensor& low, const Tensor& high,
           std::optional<DType> dtype) {
         return random::integers(key, shape, low, high, dtype.value_or(int64));
       },
       "Uniform in [low, high); int64 by default."},
  };
}

}  // namespace jacana::tools
