#include "jit/structure/structure.hpp"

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

}  // namespace jacana::test
