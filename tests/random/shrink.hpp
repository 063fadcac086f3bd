#pragma once

#include "tests/random/properties.hpp"

namespace jacana::testing {

using Fails = std::function<bool(const RandomProgram&)>;

/// A program that still fails, and from which no single step, axis or choice can be taken.
RandomProgram shrunk(RandomProgram program, const Fails& fails);

/// The source of a Catch2 test that checks the property for this program.
std::string test_case(const Property& property, const RandomProgram& program);

}  // namespace jacana::testing
