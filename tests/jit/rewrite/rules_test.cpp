#include "jit/rewrite/simplify.hpp"
#include "tests/support/graphs.hpp"

namespace jacana::test {

TEST_CASE("two transposes cancel", "[rules]") {
  Sketch s;
  const auto y = s.transpose(s.transpose(s.input({2, 3})));
  CHECK(to_string(passes::simplify(s.returning({y}))) == lines(R"(
    %0: float64(2, 3) = input 0
    %1: float64(3, 2) = view [i1, i0] %0
    return %0
  )"));
}

TEST_CASE("a reshape that splits an axis is a view, and one that merges axes is not", "[rules]") {
  Sketch s;
  const auto x = s.input({4, 6});
  const auto split = s.add(ir::Reshape{}, {float64, {4, 2, 3}}, {x});
  const auto merged = s.add(ir::Reshape{}, {float64, {24}}, {x});
  CHECK(to_string(passes::simplify(s.returning({split, merged}))) == lines(R"(
    %0: float64(4, 6) = input 0
    %1: float64(4, 2, 3) = view [i0, 3 i1 + i2] %0
    %2: float64(24,) = reshape %0
    return %1 %2
  )"));
}

TEST_CASE("an empty tensor depends on nothing", "[rules]") {
  Sketch s;
  const auto y = s.apply(costly, {s.input({0})});
  CHECK(to_string(passes::simplify(s.returning({y}))) == lines(R"(
    %0: float64(0,) = input 0
    %1: float64() = constant 0
    %2: float64(0,) = view [] %1
    return %2
  )"));
}

TEST_CASE("a concatenation loses its empty pieces", "[rules]") {
  Sketch s;
  const auto x = s.input({3});
  const auto empty = s.input({0});
  const auto two = s.add(ir::Concat{0}, {float64, {6}}, {x, empty, x});
  const auto one = s.add(ir::Concat{0}, {float64, {3}}, {empty, x});
  CHECK(to_string(passes::simplify(s.returning({two, one}))) == lines(R"(
    %0: float64(3,) = input 0
    %1: float64(0,) = input 1
    %2: float64(6,) = concat on axis 0 %0 %0
    return %2 %0
  )"));
}

TEST_CASE("operations that change nothing are dropped", "[rules]") {
  Sketch s;
  const auto x = s.input({1, 30});
  const auto padded = s.add(ir::Pad{1, 0}, {float64, {1, 30}}, {x});
  const auto across = s.add(ir::Cumulative{ir::Reducer::sum, 0}, {float64, {1, 30}}, {padded});
  const auto along = s.add(ir::Cumulative{ir::Reducer::sum, 1}, {float64, {1, 30}}, {across});
  CHECK(to_string(passes::simplify(s.returning({along}))) == lines(R"(
    %0: float64(1, 30) = input 0
    %1: float64(1, 30) = cumulative sum %0
    return %1
  )"));
}

TEST_CASE("a short running sum is a sum of each prefix", "[rules]") {
  Sketch s;
  const auto y = s.add(ir::Cumulative{}, {float64, {3}}, {s.input({3})});
  CHECK(to_string(passes::simplify(s.returning({y}))) == lines(R"(
    %0: float64(3,) = input 0
    %1: float64(1,) = view [0] %0
    %2: float64(2,) = view [i0] %0
    %3: float64(1,) = reduce sum %2
    %4: float64(1,) = reduce sum %0
    %5: float64(3,) = concat on axis 0 %1 %3 %4
    return %5
  )"));
}

TEST_CASE("a gather from a count is arithmetic", "[rules]") {
  Sketch s;
  const auto y =
      s.add(ir::Gather{0}, {int64, {2}}, {s.add(ir::Iota{}, {int64, {1000}}), s.input({2}, int64)});
  const ir::Graph result = passes::simplify(s.returning({y}));
  CHECK(name_of(result[result.outputs[0]].operation) == "counted");
}

}  // namespace jacana::test
