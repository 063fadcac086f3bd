#include "jit/structure/structure.hpp"

#include "jit/structure/elementwise_loops.hpp"
#include "tests/support/graphs.hpp"

namespace jacana::test {
namespace {

using Role = ir::ScalarFunction::Role;

constexpr ir::ScalarFunction seed{
    "seed", 1, [](Elements x, DType to) { return ir::Element{to, x[0].real == x[1].real}; }, Role::seed};
constexpr ir::ScalarFunction to_float{"to_float", 1,
                                      [](Elements x, DType to) {
                                        const ir::Scalar one = x[0].real.builder->constant(ir::Type::f64, 1);
                                        return ir::Element{to, select(x[0].real, one, 0)};
                                      },
                                      Role::cast};
constexpr ir::ScalarFunction scaled{"scaled", 1, [](Elements x, DType to) {
                                      return ir::Element{to, derivative_product(x[0].real, x[1].real)};
                                    }};

}  // namespace

TEST_CASE("work on a seed is done on its diagonal alone", "[structure]") {
  const Shape square = {100, 100};
  Sketch s;
  const auto columns = s.broadcast(s.add(ir::Iota{}, {int32, {100}}), square);
  const auto mask = s.add(ir::Elementwise{&seed}, {bool_, square}, {columns, s.transpose(columns)});
  const auto identity = s.add(ir::Elementwise{&to_float}, {float64, square}, {mask});
  const auto jacobian = s.apply(scaled, {identity, s.broadcast(s.input({100}), square)});
  const std::optional<ir::Graph> result = passes::with_structure(s.returning({jacobian}));
  REQUIRE(result);
  std::vector<std::int64_t> products;
  for (const ir::Node& node : result->nodes) {
    if (node.is<ir::Elementwise>() && node.as<ir::Elementwise>()->function == &scaled)
      products.push_back(node.type.size());
  }
  CHECK(products == std::vector<std::int64_t>{100});
  CHECK((*result)[result->outputs[0]].type.shape == square);
}

TEST_CASE("a graph with no seed and no Gramian is left alone", "[structure]") {
  Sketch s;
  CHECK_FALSE(passes::with_structure(s.returning({s.apply(costly, {s.input({100, 100})})})));
}

TEST_CASE("a loop of independent elementwise steps is batched, and one with a carry is not", "[structure]") {
  const auto batched = [](int carries) {
    Sketch body;
    const auto x = body.input({3});
    const auto graph = std::make_shared<const ir::Graph>(body.returning({body.apply(times, {x, x})}));
    const ir::TensorType type{float64, carries == 0 ? Shape{10, 3} : Shape{3}};
    Sketch s;
    const auto loop =
        s.add(ir::Procedure{ir::Loop{graph, carries, 1 - carries, 10}, {type}}, {}, {s.input(type.shape)});
    return passes::batch_loops(s.returning({s.add(ir::Result{0}, type, {loop})}));
  };
  CHECK(to_string(batched(0).value()) == lines(R"(
    %0: float64(10, 3) = input 0
    %1: float64(10, 3) = times %0 %0
    return %1
  )"));
  CHECK_FALSE(batched(1));
}

}  // namespace jacana::test
