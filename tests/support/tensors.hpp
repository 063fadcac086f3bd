#pragma once

#include "jacana/jacana.hpp"
#include "jit/base/settings.hpp"

namespace jacana::testing {

using Doubles = std::vector<double>;

inline Doubles doubles(const Tensor& x) { return x.to_vector<double>(); }

/// Empty if the types and the values are equal, and otherwise what differs. NaN matches NaN.
/// With no tolerance, the signs of zeros must match too if `signed_zeros`.
std::string difference(const Tensor& got, const Tensor& wanted, double tolerance = 0,
                       bool signed_zeros = false);

/// Seeded values in [-2, 2).
Tensor random_tensor(const Shape& shape, unsigned seed, DType dtype = float64);

/// The Jacobian of a float64 function by central differences, good to about 1e-8.
Tensor finite_differences(const Function& f, const Tensor& x);

/// The instruction sets that this machine runs, the interpreter last.
std::vector<std::string> available_isas();

/// Puts the process-wide settings back when it goes.
class SavedSettings {
 public:
  SavedSettings() = default;
  SavedSettings(const SavedSettings&) = delete;
  SavedSettings& operator=(const SavedSettings&) = delete;
  ~SavedSettings();

 private:
  std::string isa_{config::isa()};
  std::int64_t tile_bytes_ = base::tile_bytes();
  int threads_ = config::threads();
  std::int64_t memory_limit_ = config::memory_limit();
};

/// The counters for evaluating what `compute` returns.
Stats measured(const std::function<Tensor()>& compute);

}  // namespace jacana::testing
