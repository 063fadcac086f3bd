#pragma once

#include <string_view>

/// The ranges of what optimizers and aggregators are tuned by. None has NaN or an infinity in it.
namespace jacana::optim {

void check_positive(std::string_view owner, std::string_view name, double value);
void check_not_negative(std::string_view owner, std::string_view name, double value);
/// In [0, 1].
void check_fraction(std::string_view owner, std::string_view name, double value);
/// In [0, 1).
void check_proper_fraction(std::string_view owner, std::string_view name, double value);

}  // namespace jacana::optim
