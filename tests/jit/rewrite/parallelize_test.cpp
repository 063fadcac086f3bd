#include "jit/rewrite/parallelize.hpp"

#include "tests/support/graphs.hpp"

namespace jacana::test {

TEST_CASE("a long running sum goes in blocks of 1024, and a short one stays", "[parallelize]") {
  const auto lengths = [](std::int64_t n) {
    Sketch s;
    const auto y = s.add(ir::Cumulative{}, {float64, {n}}, {s.input({n})});
    std::vector<Shape> shapes;
    for (const ir::Node& node : passes::parallelize(s.returning({y})).nodes) {
      if (node.is<ir::Cumulative>()) shapes.push_back(node.type.shape);
    }
    return shapes;
  };
  CHECK(lengths(2048) == std::vector<Shape>{{2048}});
  CHECK(lengths(5000) == std::vector<Shape>{{5, 1024}, {4}});
}

TEST_CASE("a long scatter of floats adds only integers, whose order does not matter", "[parallelize]") {
  Sketch s;
  const auto y =
      s.add(ir::Scatter{}, {float64, {10}}, {s.input({10}), s.input({999}, int64), s.input({999})});
  int scatters = 0;
  for (const ir::Node& node : passes::parallelize(s.returning({y})).nodes) {
    if (!node.is<ir::Scatter>()) continue;
    ++scatters;
    CHECK(node.type.dtype == int64);
    CHECK(node.as<ir::Scatter>()->unordered.has_value());
  }
  // One for the scale of each sum, and one for each of its two limbs.
  CHECK(scatters == 3);
}

}  // namespace jacana::test
