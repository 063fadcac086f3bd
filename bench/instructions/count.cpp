// Counts the instructions that the main loop of y = f(x) takes for each element, for each instruction set. It
// only generates the code, so any machine gives the same table.

#include <fmt/core.h>

#include <sstream>

#include "jit/cpu/generate/compile.hpp"
#include "jit/cpu/native/plan.hpp"
#include "jit/kernel/scalar.hpp"
#include "kernels/math/elementary/exponential.hpp"
#include "kernels/math/elementary/logarithm.hpp"
#include "kernels/math/elementary/trigonometric.hpp"

namespace {

using namespace jacana;
using namespace jacana::ir;

Kernel kernel_of(Scalar (*f)(Scalar), Storage storage) {
  ScalarBuilder b;
  const Scalar begin = b.emit(Op::range_begin, Type::index);
  const Scalar i = b.begin_loop(Op::vector_loop, begin, b.emit(Op::range_end, Type::index));
  const Scalar x = b.load({.buffer = 0, .storage = storage, .offset = i.id, .constant_stride = 1});
  b.store({.buffer = 1, .storage = storage, .offset = i.id, .constant_stride = 1}, f(x));
  b.end_loop();
  return b.finish();
}

/// From the first label that a jump goes back to, up to that jump, and without the code for rare arguments.
int loop_length(const std::string& assembly) {
  std::map<std::string, int> labels;
  std::istringstream lines(assembly);
  int count = 0;
  bool is_rare = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(".section")) is_rare = line.find(".rare") != std::string::npos;
    if (is_rare || line.empty() || line.starts_with('.') || line.starts_with("align")) continue;
    if (line.ends_with(':')) {
      labels[line.substr(0, line.size() - 1)] = count;
      continue;
    }
    ++count;
    if (const auto start = labels.find(line.substr(line.rfind(' ') + 1)); start != labels.end())
      return count - start->second;
  }
  return 0;
}

double per_element(const Kernel& kernel, Isa isa) {
  const native::Plan plan(kernel, isa);
  const int elements = plan.layout.lanes * plan.vector_loops.begin()->second.units;
  return static_cast<double>(loop_length(native::disassemble(kernel, isa))) / elements;
}

}  // namespace

int main() {
  const std::array<std::pair<const char*, Scalar (*)(Scalar)>, 5> functions = {{
      {"x * x + 1", [](Scalar x) { return (x * x) + 1; }},
      {"exp", kernels::exp},
      {"log", kernels::log},
      {"sin", kernels::sin},
      {"tanh", kernels::tanh},
  }};
  fmt::print(
      "| Function | NEON, float32 | AVX2, float32 | NEON, float64 | AVX2, float64 "
      "|\n|---|---|---|---|---|\n");
  for (const auto& [name, f] : functions) {
    fmt::print("| `{}` |", name);
    for (const Storage storage : {Storage::f32, Storage::f64}) {
      for (const Isa isa : {Isa::neon, Isa::avx2})
        fmt::print(" {:.1f} |", per_element(kernel_of(f, storage), isa));
    }
    fmt::print("\n");
  }
}
