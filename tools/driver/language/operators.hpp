#pragma once

#include "tools/table/value.hpp"

/// Plain numbers behave as in Python, and give plain numbers. Anything else is the library's business.
namespace jacana::driver {

using tools::Value;

Value apply_binary(std::string_view symbol, const Value& left, const Value& right);
Value apply_unary(std::string_view symbol, const Value& operand);
/// Reads a tensor of one element.
bool is_true(const Value& value);

}  // namespace jacana::driver
