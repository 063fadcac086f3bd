#include "jit/rewrite/loops.hpp"

#include "jit/graph/effects.hpp"
#include "tests/support/graphs.hpp"

namespace jacana::test {
namespace {

using Nodes = std::vector<ir::NodeId>;

std::shared_ptr<const ir::Graph> shared(const ir::Graph& graph) {
  return std::make_shared<const ir::Graph>(graph);
}

Nodes add_procedure(Sketch& s, const ir::Procedure& procedure, const Nodes& inputs) {
  const ir::NodeId id = s.add(procedure, {}, inputs);
  Nodes results;
  for (const ir::TensorType& type : procedure.results)
    results.push_back(s.add(ir::Result{static_cast<int>(results.size())}, type, {id}));
  return results;
}

/// It has no sequences.
Nodes add_loop(Sketch& s, const ir::Graph& body, int carries, const Nodes& inputs, std::int64_t length = 10) {
  ir::Procedure procedure{ir::Loop{shared(body), carries, 0, length}, {}};
  for (const ir::NodeId output : body.outputs) {
    Shape& shape = procedure.results.emplace_back(body[output].type).shape;
    if (std::ssize(procedure.results) > carries) shape.insert(shape.begin(), length);
  }
  return add_procedure(s, procedure, inputs);
}

std::vector<ir::Node> procedures_in(const ir::Graph& graph) {
  std::vector<ir::Node> found;
  std::ranges::copy_if(graph.nodes, std::back_inserter(found), &ir::Node::is<ir::Procedure>);
  return found;
}

const ir::Graph& body_of(const ir::Node& node) { return *bodies_of(*node.as<ir::Procedure>()).back(); }

/// (x, c) -> x c
ir::Graph scaling() {
  Sketch body;
  const auto x = body.input({3});
  return body.returning({body.apply(times, {x, body.input({3})})});
}

/// (x, y, c) -> (x c, y x)
ir::Graph scaling_with_follower() {
  Sketch body;
  const auto x = body.input({3});
  const auto y = body.input({3});
  const auto next = body.apply(times, {x, body.input({3})});
  return body.returning({next, body.apply(times, {y, x})});
}

}  // namespace

TEST_CASE("a loop loses the carries that nothing needs, and keeps those that feed others", "[loops]") {
  const int wanted = GENERATE(0, 1);
  Sketch s;
  const Nodes results = add_loop(s, scaling_with_follower(), 2, {s.input({3}), s.input({3}), s.input({3})});
  const auto loops = procedures_in(passes::trim_loops(s.returning({results[wanted]})).value());
  CHECK(loops.at(0).inputs == (wanted == 0 ? Nodes{0, 2} : Nodes{0, 1, 2}));
  CHECK(std::ssize(body_of(loops[0]).outputs) == wanted + 1);
}

TEST_CASE("what only an unused result of an inner loop needs leaves the outer loop too", "[loops]") {
  Sketch body;
  const Nodes inner =
      add_loop(body, scaling_with_follower(), 2, {body.input({3}), body.input({3}), body.input({3})});
  Sketch s;
  const Nodes results = add_loop(s, body.returning(inner), 2, {s.input({3}), s.input({3}), s.input({3})});
  const auto loops = procedures_in(passes::trim_loops(s.returning({results[0]})).value());
  CHECK(loops.at(0).inputs == Nodes{0, 2});
  CHECK(to_string(body_of(procedures_in(body_of(loops[0])).at(0))) == to_string(scaling()));
}

TEST_CASE("loops merge only if they run the same carry for the same steps", "[loops]") {
  enum Difference : std::uint8_t { none, start, constant, length, dependence };
  const Difference difference = GENERATE(none, start, constant, length, dependence);
  CAPTURE(difference);
  Sketch s;
  const auto x = s.input({3});
  const auto c = s.input({3});
  const auto other = s.input({3});
  const auto value = add_loop(s, scaling(), 1, {x, c})[0];
  const auto y = s.apply(costly, {difference == dependence ? value : other});
  const Nodes both = add_loop(s, scaling_with_follower(), 2,
                              {difference == start ? other : x, y, difference == constant ? other : c},
                              difference == length ? 11 : 10);
  const auto loops = procedures_in(passes::trim_loops(s.returning({value, both[1]})).value());
  REQUIRE(loops.size() == (difference == none ? 1 : 2));
  CHECK(body_of(loops.back()).outputs.size() == 2);
}

TEST_CASE("carries that start equal stay apart if a later step parts them", "[loops]") {
  // (a, b, c, d) -> (b, costly(b), d, d d): a and c agree for one step only.
  Sketch body;
  const Nodes x = {body.input({3}), body.input({3}), body.input({3}), body.input({3})};
  body.returning({x[1], body.apply(costly, {x[1]}), x[3], body.apply(times, {x[3], x[3]})});
  Sketch s;
  const Nodes results = add_loop(s, body.graph, 4, Nodes(4, s.input({3})));
  const auto loops = procedures_in(passes::trim_loops(s.returning({results[0], results[2]})).value());
  CHECK(body_of(loops.at(0)).outputs.size() == 4);
}

TEST_CASE("a carry that never changes becomes a constant, and costly work on it moves out", "[loops]") {
  Sketch body;
  const auto x = body.input({3});
  const auto fixed = body.input({3});
  body.returning({body.apply(times, {x, body.apply(costly, {fixed})}), fixed});
  Sketch condition;
  const auto tested = condition.input({3});
  condition.input({3});
  condition.returning({condition.add(ir::Elementwise{&costly}, {bool_, {3}}, {tested})});
  const ir::TensorType type{float64, {3}};
  const bool is_while = GENERATE(false, true);
  ir::Procedure procedure{ir::Loop{shared(body.graph), 2, 0, 10}, {type, type}};
  if (is_while) procedure.kind = ir::While{shared(condition.graph), shared(body.graph)};
  Sketch s;
  const ir::Graph result =
      passes::trim_loops(s.returning(add_procedure(s, procedure, {s.input({3}), s.input({3})}))).value();
  CHECK(result.outputs[1] == 1);
  CHECK(to_string(body_of(procedures_in(result).at(0))) == to_string(scaling()));
}

TEST_CASE("work on a seed stays in the loop, and so does that of a loop of one step", "[loops]") {
  const bool seeded = GENERATE(false, true);
  Sketch body;
  const auto x = body.input({3});
  body.returning({body.apply(times, {x, body.apply(costly, {body.input({3})})})});
  Sketch s;
  const auto start = s.input({3});
  const auto constant =
      seeded ? s.add(ir::Elementwise{&costly}, {float64, {3}}, {s.add(ir::Iota{}, {int64, {3}})})
             : s.input({3});
  const Nodes results = add_loop(s, body.graph, 1, {start, constant}, seeded ? 10 : 1);
  const auto loops = procedures_in(passes::trim_loops(s.returning(results)).value());
  CHECK(to_string(body_of(loops.at(0))) == to_string(body.graph));
}

TEST_CASE("a loop with an effect stays whole, though nothing reads it", "[loops]") {
  struct Noise : ir::Effect {
    std::string name() const override { return "noise"; }
    void run(std::span<const void* const> /*inputs*/, std::span<void* const> /*outputs*/) const override {}
  };
  Sketch body;
  const auto x = body.input({3});
  add_procedure(body, {ir::Call{std::make_shared<const Noise>()}, {{float64, {3}}}}, {x});
  Sketch s;
  const Nodes inputs = {s.input({3}), s.input({3})};
  add_loop(s, body.returning({x}), 1, {inputs[0]});
  const auto loops =
      procedures_in(passes::trim_loops(s.returning(add_loop(s, scaling(), 1, inputs))).value());
  REQUIRE(loops.size() == 2);
  CHECK(to_string(body_of(loops[0])) == to_string(body.graph));
}

}  // namespace jacana::test
