#include <algorithm>

#include "tests/random/shrink.hpp"
#include "tests/support/catch.hpp"

namespace jacana::testing {
namespace {

void check_slice(std::string_view name, unsigned count) {
  const Property& checked = property(name);
  for (const unsigned seed : seeds(count)) {
    INFO("To shrink it: search_programs " << name << " " << seed << " 1");
    CHECK(checked.failure(checked.program(seed)) == "");
  }
}

TEST_CASE("random programs give the same bits on every back end, fused or not", "[differential]") {
  check_slice("same_bits", 300);
  check_slice("interpreted", 50);
}

TEST_CASE("a choice among many others is not skipped before its mask exists", "[differential]") {
  const auto program = RandomProgram{Kind::exact,
                                     700017369,
                                     {{float64, {10, 7}}},
                                     {{"custom_vjp", 0, {}}, {"pool", 0, {1, 1, 2, 1, 1}}},
                                     {0}};
  CHECK(property("interpreted").failure(program) == "");
}

TEST_CASE("a padded lookup in a reshaped tensor reads nothing past its end", "[differential]") {
  const auto program = RandomProgram{
      Kind::exact,
      700124870,
      {{float64, {70}}},
      {{"reshape", 0, {1, 0, 1}}, {"take", 0, {0, 0, 2}}, {"conv2d", 0, {0, 0, 0, 0, 0, 0, 0, 1}}},
      {0}};
  // Buffers take turns at which end touches a guard page.
  for (int turn = 0; turn < 3; ++turn) CHECK(property("interpreted").failure(program) == "");
}

TEST_CASE("the sign of a NaN does not reach a complex result", "[differential]") {
  const auto program =
      RandomProgram{Kind::exact, 700103187, {{complex64, {17, 17}}}, {{"smooth unary", 0, {0, 4}}}, {0}};
  CHECK(property("interpreted").failure(program) == "");
}

// It runs the compiler of the host.
#ifndef JACANA_CROSS_COMPILED
TEST_CASE("random programs give the same results as exported C", "[export][differential]") {
  check_slice("exported", 20);
  check_slice("exported_jacobians", 6);
}
#endif

TEST_CASE("random programs give the same bits in a batch", "[differential]") { check_slice("batches", 150); }

TEST_CASE("the Jacobians of random programs agree on every path", "[differential]") {
  check_slice("jacobians", 150);
}

TEST_CASE("sparse Jacobians of random programs equal the dense ones", "[sparse][differential]") {
  check_slice("sparse_jacobians", 200);
}

TEST_CASE("dense Jacobians of many copies of random programs are block diagonal", "[sparse][differential]") {
  check_slice("blocks", 60);
}

TEST_CASE("random programs have second derivatives", "[differential]") { check_slice("hessians", 160); }

TEST_CASE("the Jacobians of random programs have their sources' dtypes", "[differential]") {
  check_slice("sources", 100);
}

// A step that throws is drawn again, so one that always did would go unnoticed.
TEST_CASE("every step occurs in some random program", "[differential]") {
  std::vector<std::string_view> unused = step_names();
  for (unsigned seed = 0; seed < 500 && !unused.empty(); ++seed) {
    for (const auto& step : random_program(seed, seed % 2 == 0 ? Kind::exact : Kind::smooth).steps)
      std::erase(unused, step.name);
  }
  CAPTURE(unused);
  CHECK(unused.empty());
}

TEST_CASE("the shrinker leaves only what a failure needs", "[differential]") {
  // A planted fault: a sum whose operand has more than four elements, wherever it stands.
  const auto fails = [](const RandomProgram& program) {
    const std::vector<RandomProgram::Type> types = program.types();
    auto latest = static_cast<int>(program.input_types.size()) - 1;
    return std::ranges::any_of(program.steps, [&](const RandomProgram::Step& step) {
      const Shape& operand = types[std::max(0, latest++ - step.back)].shape;
      return step.name == "sum" && element_count(operand) > 4;
    });
  };
  int shrunk_count = 0;
  for (const unsigned seed : seeds(40)) {
    const RandomProgram program = random_program(seed, Kind::exact);
    if (!fails(program)) continue;
    const RandomProgram small = shrunk(program, fails);
    INFO(small.source());
    CHECK(fails(small));
    CHECK(small.steps.size() == 1);
    REQUIRE(small.input_types.size() == 1);
    CHECK(small.input_types[0].dtype == float64);
    CHECK(element_count(small.input_types[0].shape) <= 8);
    ++shrunk_count;
  }
  CHECK(shrunk_count > 0);
}

TEST_CASE("a program is printed as the C++ that makes it", "[differential]") {
  const auto program = RandomProgram{Kind::exact, 7, {{bool_, {2, 3}}}, {{"sum", 0, {1}}}, {0}};
  CHECK(program.source() ==
        "RandomProgram{Kind::exact, 7, {{bool_, {2, 3}}}, {\n    {\"sum\", 0, {1}},  // {int64, {3}}\n  }, "
        "{0}}");
}

}  // namespace
}  // namespace jacana::testing
