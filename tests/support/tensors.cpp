#include "tests/support/tensors.hpp"

#include <fmt/core.h>

#include <cmath>
#include <random>

#include "jit/cpu/generate/compile.hpp"

namespace jacana::testing {
namespace {

bool agree(double got, double wanted, double tolerance, bool signed_zeros) {
  if (std::isnan(got) || std::isnan(wanted)) return std::isnan(got) && std::isnan(wanted);
  if (got == wanted) return !signed_zeros || std::signbit(got) == std::signbit(wanted);
  return std::isfinite(wanted) && std::abs(got - wanted) <= tolerance * (1 + std::abs(wanted));
}

}  // namespace

std::string difference(const Tensor& got, const Tensor& wanted, double tolerance, bool signed_zeros) {
  if (got.dtype() != wanted.dtype() || got.shape() != wanted.shape()) {
    return fmt::format("{}{} for {}{}", to_string(got.dtype()), to_string(got.shape()),
                       to_string(wanted.dtype()), to_string(wanted.shape()));
  }
  if (is_integer(got.dtype())) {
    if (got.to_vector<std::int64_t>() == wanted.to_vector<std::int64_t>()) return "";
    return to_string(got) + " for " + to_string(wanted);
  }
  const auto a = got.to_vector<std::complex<double>>();
  const auto b = wanted.to_vector<std::complex<double>>();
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (agree(a[i].real(), b[i].real(), tolerance, signed_zeros) &&
        agree(a[i].imag(), b[i].imag(), tolerance, signed_zeros))
      continue;
    return fmt::format("element {} of {}{} is {}{:+}i for {}{:+}i", i, to_string(got.dtype()),
                       to_string(got.shape()), a[i].real(), a[i].imag(), b[i].real(), b[i].imag());
  }
  return "";
}

Tensor random_tensor(const Shape& shape, unsigned seed, DType dtype) {
  std::mt19937 engine(seed);
  const auto part = [&] {
    Doubles values(element_count(shape));
    for (double& value : values) value = std::uniform_real_distribution(-2.0, 2.0)(engine);
    return copy_from(values.data(), shape, float64);
  };
  const Tensor real = part();
  Tensor result = astype(is_complex(dtype) ? make_complex(real, part()) : real, dtype);
  eval(result);
  return result;
}

Tensor finite_differences(const Function& f, const Tensor& x) {
  constexpr double step = 1e-6;
  const Doubles centre = doubles(x);
  const Tensor y = f(x);
  Doubles jacobian(y.size() * centre.size());
  for (std::size_t column = 0; column < centre.size(); ++column) {
    const auto at = [&](double offset) {
      Doubles point = centre;
      point[column] += offset;
      return doubles(f(copy_from(point.data(), x.shape(), float64)));
    };
    const Doubles above = at(step);
    const Doubles below = at(-step);
    for (std::size_t row = 0; row < above.size(); ++row) {
      jacobian[(row * centre.size()) + column] = (above[row] - below[row]) / (2 * step);
    }
  }
  Shape shape = y.shape();
  shape.insert(shape.end(), x.shape().begin(), x.shape().end());
  return copy_from(jacobian.data(), shape, float64);
}

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const ir::Isa isa : {ir::Isa::avx512, ir::Isa::avx2, ir::Isa::neon, ir::Isa::portable}) {
    if (ir::can_run(isa)) names.emplace_back(to_string(isa));
  }
  return names;
}

SavedSettings::~SavedSettings() {
  config::set_isa(isa_);
  config::set_threads(threads_);
  config::set_memory_limit(memory_limit_);
  base::set_tile_bytes(tile_bytes_);
  base::set_fusion_enabled(true);
  base::set_guard_pages_enabled(false);
}

Stats measured(const std::function<Tensor()>& compute) {
  reset_stats();
  eval(compute());
  return stats();
}

}  // namespace jacana::testing
