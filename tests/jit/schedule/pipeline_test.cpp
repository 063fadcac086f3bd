#include "jit/schedule/pipeline.hpp"

#include "tests/support/graphs.hpp"

namespace jacana::test {
namespace {

/// Each row times its own sum.
ir::Graph scaled_rows(std::int64_t rows) {
  Sketch s;
  const auto x = s.apply(costly, {s.input({rows, 100})});
  return s.returning({s.apply(times, {x, s.broadcast(s.sum(x, 1), {rows, 100})})});
}

}  // namespace

TEST_CASE("fusion inlines a chain, unless it is off", "[fuse]") {
  Sketch s;
  const auto x = s.input({100});
  const ir::Graph& graph = s.returning({s.apply(times, {x, s.apply(costly, {x})})});
  CHECK(passes::dump_after("fuse", graph, {}) == lines(R"(
    group 1: loops (100)
      loads %0
      computes %1, %2
      stores %2
  )"));
  CHECK(passes::dump_after("fuse", graph, {.inlining = false}) == lines(R"(
    group 1: loops (100)
      loads %0
      computes %1
      stores %1
    group 2: loops (100)
      loads %0, %1
      computes %2
      stores %2
  )"));
}

TEST_CASE("a costly node with two readers is stored by the first", "[fuse]") {
  CHECK(passes::dump_after("fuse", scaled_rows(1000), {}) == lines(R"(
    group 1: loops (1000, 100)
      loads %0
      computes %1
      stores %1, %2
    group 2: loops (1000, 100)
      loads %1, %2
      computes %4
      stores %4
  )"));
}

TEST_CASE("a kernel is no longer than the machine allows", "[fuse]") {
  Sketch s;
  auto x = s.input({100});
  for (int i = 0; i < 10; ++i) x = s.apply(costly, {x});
  const auto kernels = [&](std::int64_t largest) {
    return passes::make_schedule(s.returning({x}), {{.largest_kernel = largest}}).steps.size();
  };
  CHECK(kernels(1000) == 1);
  CHECK(kernels(100) == 5);
}

TEST_CASE("a call falls back to the host only if the machine has its own memory", "[lower]") {
  struct Nothing final : ir::Routine {
    std::string name() const override { return "nothing"; }
    void run(std::span<const void* const> /*inputs*/, std::span<void* const> /*outputs*/) const override {}
  };
  Sketch s;
  const auto call =
      s.add(ir::Procedure{ir::Call{std::make_shared<Nothing>()}, {{float64, {2}}}}, {}, {s.input({3})});
  const ir::Graph& graph = s.returning({s.add(ir::Result{0}, {float64, {2}}, {call})});
  CHECK(passes::dump_after("lower", graph, {}) == lines(R"(
    host step 1: call nothing
      reads slot 0
      writes slot 1
    slot 0: 24 bytes, a parameter
    slot 1: 16 bytes, an output
  )"));
  const passes::Schedule apart = passes::make_schedule(graph, {{.shares_host_memory = false}});
  CHECK(std::get<passes::ProcedureStep>(apart.steps.at(0)).host_fallback);
}

TEST_CASE("row-wise steps run in tiles, which need no arena, if the machine has a cache", "[tile]") {
  const ir::Graph graph = scaled_rows(10'000);
  const passes::Schedule tiled = passes::make_schedule(graph, {{.tile_bytes = 64 << 10}});
  REQUIRE(tiled.steps.size() == 1);
  const auto& launch = std::get<passes::Launch>(tiled.steps[0]);
  CHECK(launch.local_bytes > 0);
  CHECK(launch.local_bytes < 64 << 10);
  CHECK(tiled.arena_bytes == 0);
  const passes::Schedule whole = passes::make_schedule(graph, {});
  CHECK(whole.steps.size() == 2);
  CHECK(whole.arena_bytes >= 10'000 * 101 * 8);
}

TEST_CASE("intermediates that are not live together share memory", "[plan_memory]") {
  Sketch s;
  auto x = s.input({1024});
  for (int i = 0; i < 10; ++i) x = s.apply(costly, {x});
  const passes::Schedule schedule = passes::make_schedule(s.returning({x}), {.inlining = false});
  CHECK(schedule.steps.size() == 10);
  // A step needs its operand and its result, and a little padding.
  CHECK(schedule.arena_bytes / (1024 * 8) == 2);
}

}  // namespace jacana::test
