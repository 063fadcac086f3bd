#include "tests/random/program.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <sstream>

#include "tests/random/steps/steps.hpp"

namespace jacana::testing {
namespace {

constexpr int most_depth = 2;

const std::vector<RandomStep>& all_steps() {
  static const std::vector<RandomStep> all = [] {
    std::vector<RandomStep> steps;
    for (const auto family :
         {elementwise_steps, layout_steps, sum_steps, library_steps, transform_steps, loop_steps})
      std::ranges::copy(family(), std::back_inserter(steps));
    return steps;
  }();
  return all;
}

/// The inputs and results of a program so far.
struct Run {
  Tensors pool;
  unsigned traits = 0;

  const Tensor& at(int back) const { return pool[std::max<std::int64_t>(0, std::ssize(pool) - 1 - back)]; }

  void take(const RandomProgram& program, const RandomStep& step, int back, Draw& draw) {
    const Tensor y = step.apply(draw, at(back));
    const std::int64_t usual_most = draw.smooth() ? 150 : 20000;
    // A body runs many times over.
    const std::int64_t most = program.depth == 0 ? usual_most : 20 + (3 * pool[0].size());
    if (y.size() > most || y.ndim() > 5) throw ValueError("too large a result");
    pool.push_back(y);
    traits |= step.traits | draw.inner_traits();
  }

  Tensors outputs(const RandomProgram& program) const {
    Tensors chosen;
    for (const int back : program.outputs) chosen.push_back(at(back));
    return chosen;
  }
};

Run run(const RandomProgram& program, const Tensors& inputs, bool step_by_step = false) {
  Run state{inputs};
  for (const auto& [name, back, choices] : program.steps) {
    const auto step = std::ranges::find(all_steps(), name, &RandomStep::name);
    if (step == all_steps().end()) throw std::invalid_argument("there is no random step called " + name);
    Draw draw(program.kind, program.depth, state.pool, choices);
    state.take(program, *step, back, draw);
    if (step_by_step) eval(state.pool.back());
  }
  return state;
}

/// Enough to find the types, unless they depend on values.
Tensors examples_for(const RandomProgram& program) {
  if (program.depth == 0) return program.inputs();
  Tensors examples;
  for (const auto& [dtype, shape] : program.input_types) examples.push_back(zeros(shape, {dtype}));
  return examples;
}

const RandomStep& weighted_step(std::mt19937& engine) {
  static const int total = std::accumulate(all_steps().begin(), all_steps().end(), 0,
                                           [](int sum, const RandomStep& step) { return sum + step.weight; });
  auto step = all_steps().begin();
  for (auto left = static_cast<int>(engine() % total); left >= step->weight; ++step) left -= step->weight;
  return *step;
}

std::string spelling(const RandomProgram::Type& type) {
  const std::string_view name = type.dtype == bool_ ? "bool_" : to_string(type.dtype);
  return fmt::format("{{{}, {{{}}}}}", name, fmt::join(type.shape, ", "));
}

}  // namespace

Tensors RandomProgram::inputs(unsigned variant) const {
  Tensors inputs;
  for (const auto& [dtype, shape] : input_types)
    inputs.push_back(random_data(kind, (seed * 101) + (variant * 13) + inputs.size(), shape, dtype));
  eval(inputs);
  return inputs;
}

Tensors RandomProgram::operator()(const Tensors& inputs) const { return run(*this, inputs).outputs(*this); }

Tensors RandomProgram::run_step_by_step(const Tensors& inputs) const {
  return run(*this, inputs, true).outputs(*this);
}

std::vector<RandomProgram::Type> RandomProgram::types() const {
  std::vector<Type> types;
  for (const Tensor& x : run(*this, examples_for(*this)).pool) types.push_back({x.dtype(), x.shape()});
  return types;
}

unsigned RandomProgram::traits() const { return run(*this, examples_for(*this)).traits; }

std::string RandomProgram::source() const {
  std::vector<std::string> spelt;
  std::ranges::transform(types(), std::back_inserter(spelt), spelling);
  auto result = spelt.begin() + std::ssize(input_types);
  std::string text =
      fmt::format("RandomProgram{{Kind::{}, {}, {{{}}}, {{\n", kind == Kind::exact ? "exact" : "smooth", seed,
                  fmt::join(spelt.begin(), result, ", "));
  for (const auto& [name, back, choices] : steps)
    text +=
        fmt::format("    {{\"{}\", {}, {{{}}}}},  // {}\n", name, back, fmt::join(choices, ", "), *result++);
  return text + fmt::format("  }}, {{{}}}}}", fmt::join(outputs, ", "));
}

std::vector<std::string_view> step_names() {
  std::vector<std::string_view> names;
  for (const RandomStep& step : all_steps()) names.push_back(step.name);
  return names;
}

RandomProgram random_program(unsigned seed, Kind kind, unsigned excluded) {
  const Tensors none;
  Draw draw(kind, 0, none, {}, ~seed);
  RandomProgram program{kind, seed};
  for (int count = draw.smooth() ? 1 : draw.number(1, 3); count > 0; --count)
    program.input_types.push_back({draw.dtype(), draw.shape()});
  const int length = draw.number(3, 12);
  add_random_steps(program, length, excluded);
  if (!draw.smooth()) program.outputs = {0, draw.number(0, length), length / 2};
  return program;
}

void add_random_steps(RandomProgram& program, int count, unsigned excluded) {
  if (program.kind == Kind::smooth) excluded |= rough;
  if (program.depth == most_depth) excluded |= nesting;
  std::mt19937 engine(program.seed);
  Run state = run(program, examples_for(program));
  while (count > 0) {
    const RandomStep& step = weighted_step(engine);
    if ((step.traits & excluded) != 0) continue;
    const int back = engine() % 3 == 0 ? static_cast<int>(engine() % state.pool.size()) : 0;
    Draw draw(program.kind, program.depth, state.pool, {}, engine());
    try {
      state.take(program, step, back, draw);
    } catch (const Error&) {
      continue;
    }
    program.steps.push_back({std::string(step.name), back, draw.choices()});
    --count;
  }
}

std::vector<unsigned> seeds(unsigned count) {
  unsigned first = 0;
  if (const char* text = std::getenv("JACANA_TEST_SEEDS")) std::istringstream(text) >> first >> count;
  std::vector<unsigned> list(count);
  std::iota(list.begin(), list.end(), first);
  return list;
}

}  // namespace jacana::testing
