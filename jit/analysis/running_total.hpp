#pragma once

#include "jit/graph/graph.hpp"
#include "jit/kernel/element.hpp"

namespace jacana::passes {

/// A real sum that fusion always stores. The terms of a chain of these are computed one after another. Those
/// of a fused sum are computed side by side, and hold all their intermediates at once.
inline constexpr ir::ScalarFunction running_total{
    "running_total", 1,
    [](std::span<const ir::Element> x, DType result) { return ir::Element{result, x[0].real + x[1].real}; }};

inline bool is_running_total(const ir::Node& node) {
  return node.is<ir::Elementwise>() && node.as<ir::Elementwise>()->function == &running_total;
}

}  // namespace jacana::passes
