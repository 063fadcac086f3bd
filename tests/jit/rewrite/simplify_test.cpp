#include "jit/rewrite/simplify.hpp"

#include "tests/support/graphs.hpp"

namespace jacana::test {

TEST_CASE("equal nodes are merged", "[simplify]") {
  Sketch s;
  const auto x = s.input({5});
  const auto y = s.apply(times, {s.apply(costly, {x}), s.apply(costly, {x})});
  CHECK(to_string(passes::simplify(s.returning({y}))) == lines(R"(
    %0: float64(5,) = input 0
    %1: float64(5,) = costly %0
    %2: float64(5,) = times %1 %1
    return %2
  )"));
}

TEST_CASE("a long sum goes in blocks of 2048", "[simplify]") {
  Sketch s;
  CHECK(to_string(passes::simplify(s.returning({s.sum(s.input({5000}), 0)}))) == lines(R"(
    %0: float64(5000,) = input 0
    %1: float64(3,) = reduce sum %0
    %2: float64(1,) = reduce sum %1
    return %2
  )"));
}

TEST_CASE("a small contraction becomes a reduction, and a large one stays", "[simplify]") {
  const auto squared = [](std::int64_t n) {
    Sketch s;
    const auto x = s.input({n, n});
    return to_string(passes::simplify(s.returning({s.add(ir::Contract{}, {float64, {n, n}}, {x, x})})));
  };
  CHECK(squared(3) == lines(R"(
    %0: float64(3, 3) = input 0
    %1: float64(3, 3, 3) = view [i0, i1] %0
    %2: float64(3, 3, 3) = view [i1, i2] %0
    %3: float64(3, 1, 3) = reduce dot %1 %2
    %4: float64(3, 3) = view [i0, 0, i1] %3
    return %4
  )"));
  CHECK(squared(100) == lines(R"(
    %0: float64(100, 100) = input 0
    %1: float64(100, 100) = contract %0 %0
    return %1
  )"));
}

TEST_CASE("a broadcast that a loop reads moves into its body", "[simplify]") {
  Sketch body;
  const auto carry = body.input({8});
  const auto next = body.apply(times, {carry, body.input({8})});
  const ir::Loop loop{std::make_shared<const ir::Graph>(body.returning({next})), 1, 0, 10};
  Sketch s;
  const auto start = s.input({8});
  const auto id = s.add(ir::Procedure{loop, {{float64, {8}}}}, {}, {start, s.broadcast(s.input({}), {8})});
  const ir::Graph result = passes::simplify(s.returning({s.add(ir::Result{0}, {float64, {8}}, {id})}));
  CHECK(result[id].inputs == std::vector{0, 1});
  CHECK(to_string(*bodies_of(*result[id].as<ir::Procedure>())[0]) == lines(R"(
    %0: float64(8,) = input 0
    %1: float64() = input 1
    %2: float64(8,) = view [] %1
    %3: float64(8,) = times %0 %2
    return %3
  )"));
}

}  // namespace jacana::test
