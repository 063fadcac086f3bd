#include "runtime/optim/hyperparameters.hpp"

#include <fmt/core.h>

#include <cmath>

#include "jacana/error.hpp"

namespace jacana::optim {
namespace {

void check_range(std::string_view owner, std::string_view name, double value, bool holds,
                 std::string_view range) {
  if (holds && std::isfinite(value)) return;
  throw ValueError(fmt::format("{}: {} is {}, but must be {}.", owner, name, value, range));
}

}  // namespace

void check_positive(std::string_view owner, std::string_view name, double value) {
  check_range(owner, name, value, value > 0, "finite and positive");
}

void check_not_negative(std::string_view owner, std::string_view name, double value) {
  check_range(owner, name, value, value >= 0, "finite and not negative");
}

void check_fraction(std::string_view owner, std::string_view name, double value) {
  check_range(owner, name, value, value >= 0 && value <= 1, "between 0 and 1");
}

void check_proper_fraction(std::string_view owner, std::string_view name, double value) {
  check_range(owner, name, value, value >= 0 && value < 1, "at least 0 and less than 1");
}

}  // namespace jacana::optim
