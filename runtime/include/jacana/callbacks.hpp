#pragma once

#include <cstdio>

#include <string_view>

#include "jacana/function.hpp"

/// The ways out of a traced function while it runs.
namespace jacana {

/// Calls `f` on tensors that it can read, also under `jit`. Its results must have the
/// shapes and dtypes of `like`. It must be pure, since it may run more than once, or never if no result is
/// used. It runs on the thread that evaluates, and what it throws comes through. `vmap` calls it for each
/// member. It has no derivative but what `custom_jvp` or `custom_vjp` gives it.
Results pure_callback(Function f, const Tensors& like, const Tensors& arguments);

/// Takes a line that has no line end.
using LineWriter = void (*)(const std::string& line);

/// It is compiled into the caller's program, since the library itself never prints.
inline void write_to_standard_output(const std::string& line) { std::puts(line.c_str()); }

/// Writes a line each time that the program gets here, with a value for each `{}` in
/// `format`. `{{` and `}}` stand for braces. Under `vmap`, mapped values give a line for each member.
void debug_print(std::string_view format, const Tensors& values = {},
                 LineWriter write = write_to_standard_output);

}  // namespace jacana
