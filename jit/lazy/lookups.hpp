#pragma once

#include "jit/lazy/value.hpp"

/// A deferred lookup keeps its whole table alive, and so stops a few rows of it from changing in place.
namespace jacana::lazy {

/// Remembers, for this thread, a gather of a small part of a large tensor. It does not keep the value alive.
void note_lookup(const ir::Value& value);
/// Evaluates the latest of those that are still deferred, which lets go of their tables.
void evaluate_lookups();

}  // namespace jacana::lazy
