#include "jacana/elementwise.hpp"

#include "tools/table/entry.hpp"

namespace jacana::tools {

Entries elementwise_functions() {
  return {
      {"astype(x, dtype, /, *, copy=True, device=None)",
       +[](const Tensor& x, DType dtype, bool /*copy*/, const std::optional<std::string>& device) {
         return astype(device ? x.to_device(*device) : x, dtype);
       },
       "Casts x. A float saturates to an integer."},
  };
}

}  // namespace jacana::tools
