#pragma once

#include "jit/kernel/kernel.hpp"

/// The operations of the kernel IR in what C99 and CUDA C++ have in common.
namespace jacana::source {

/// Integers are unsigned, so that they wrap; an index is signed.
std::string_view type_name(ir::Type type);
std::string_view type_name(ir::Storage storage);

std::string from_bits(ir::Type type, std::string_view bits);
std::string constant_text(ir::Type type, std::uint64_t bits);

/// A lanewise operation on the named values. `operand_type` is the type of `a`.
std::string expression(ir::Op op, ir::Type type, ir::Type operand_type, std::string_view a,
                       std::string_view b = "", std::string_view c = "");

/// From what memory holds to what a register does, and back.
std::string widened(ir::Storage storage, std::string_view stored);
std::string narrowed(ir::Storage storage, std::string_view value);

}  // namespace jacana::source
