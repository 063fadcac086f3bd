#pragma once

#include "jit/graph/graph.hpp"
#include "jit/kernel/element.hpp"
#include "tests/support/catch.hpp"

/// For the tests of single passes, which write a small graph and compare what the pass prints.
namespace jacana::test {

using Elements = std::span<const ir::Element>;

inline constexpr ir::ScalarFunction times{
    "times", 1, [](Elements x, DType result) { return ir::Element{result, x[0].real * x[1].real}; }};
/// Too dear to compute twice.
inline constexpr ir::ScalarFunction costly{"costly", 40, [](Elements x, DType) { return x[0]; }};

/// Keeps every node just as it is given.
struct Sketch {
  ir::Graph graph;

  ir::NodeId add(ir::Operation operation, ir::TensorType type, std::vector<ir::NodeId> inputs = {}) {
    graph.nodes.push_back({std::move(operation), std::move(type), std::move(inputs)});
    return graph.size() - 1;
  }
  ir::NodeId input(Shape shape, DType dtype = float64) {
    return add(ir::Parameter{graph.parameter_count++}, {dtype, std::move(shape)});
  }
  ir::NodeId apply(const ir::ScalarFunction& function, const std::vector<ir::NodeId>& inputs) {
    return add(ir::Elementwise{&function}, graph[inputs[0]].type, inputs);
  }
  ir::NodeId broadcast(ir::NodeId x, const Shape& shape) {
    const ir::TensorType type = graph[x].type;
    return add(ir::View{ir::IndexMap::broadcast(type.shape, static_cast<int>(shape.size()))},
               {type.dtype, shape}, {x});
  }
  ir::NodeId transpose(ir::NodeId x) {
    const ir::TensorType type = graph[x].type;
    ir::IndexMap map(2, 2);
    map.coefficient(0, 1) = map.coefficient(1, 0) = 1;
    return add(ir::View{map}, {type.dtype, {type.shape[1], type.shape[0]}}, {x});
  }
  ir::NodeId sum(ir::NodeId x, int axis) {
    ir::TensorType type = graph[x].type;
    type.shape[axis] = 1;
    return add(ir::Reduce{ir::Reducer::sum, {axis}}, type, {x});
  }
  const ir::Graph& returning(std::vector<ir::NodeId> outputs) {
    graph.outputs = std::move(outputs);
    return graph;
  }
};

/// The expected text, from a raw string that opens with a line break and is indented by four spaces.
inline std::string lines(std::string_view text) {
  std::string result;
  for (std::size_t start = 1, end = 0; (end = text.find('\n', start)) != text.npos; start = end + 1)
    result += text.substr(start + 4, end - start - 3);
  return result;
}

}  // namespace jacana::test
