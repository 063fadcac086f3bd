#pragma once

#include <functional>

#include "tests/fuzz/target.hpp"

/// What the targets for the driver's language share.
namespace jacana::fuzz {

/// The language's symbols, and all names that it has.
Strings language_words();

/// A call of any function or class that the driver has, with arguments that are often right and often
/// extreme. Its tensors are among `operands`, and more.
std::string random_call(Mutator& mutator, const Strings& operands);

/// Whether `program` ends with none of the errors that the driver reports. Either way, it must leave nothing
/// behind that changes later results.
bool runs_cleanly(const std::string& text, const std::function<void()>& program);

}  // namespace jacana::fuzz
