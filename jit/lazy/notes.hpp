#pragma once

#include "jit/lazy/value.hpp"

/// What the layers above decided about a value, kept for `explain`. Threads may share it.
namespace jacana::lazy {

/// The note is forgotten with the value.
void attach_note(const ir::Value& value, std::shared_ptr<const std::string> note);

/// The notes of these values and of all that they depend on, a line for each.
std::string notes_behind(const ir::Values& values);

}  // namespace jacana::lazy
