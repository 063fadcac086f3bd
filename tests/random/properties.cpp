#include "tests/random/properties.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jit/base/settings.hpp"
#include "tests/random/exported.hpp"
#include "tests/support/tensors.hpp"

namespace jacana::testing {
namespace {

/// Keeps the first difference.
class Outcome {
 public:
  void same_bits(std::string_view path, const Tensors& got, const Tensors& wanted) {
    eval(got);
    for (std::size_t i = 0; i < wanted.size(); ++i) note(path, difference(got[i], wanted[i], 0, true));
  }

  void close(std::string_view path, const Tensor& got, const Tensor& wanted, double tolerance = 1e-11) {
    note(path, difference(got, wanted, tolerance));
  }

  void note(std::string_view path, std::string_view problem) {
    if (text_.empty() && !problem.empty()) text_ = fmt::format("{}, {}: {}", config::isa(), path, problem);
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// Tiny tiles make tiled loops of small tensors.
void vary_settings(unsigned seed) {
  const std::vector<std::string> isas = available_isas();
  config::set_isa(isas[seed % isas.size()]);
  base::set_tile_bytes(16 << (seed % 13));
}

Tensor as_matrix(const Tensor& jacobian, const Tensor& x) {
  return reshape(jacobian, {x.size() == 0 ? 0 : jacobian.size() / x.size(), x.size()});
}

/// Knows nothing of batching, ties or patterns.
Tensor one_at_a_time(const Function& f, const Tensor& x, Mode mode) {
  return jacobian(f, {.mode = mode, .vectorize = Vectorize::off})(x);
}

/// Compares a Jacobian with central differences along a random direction. A kink nearby or a steep curve
/// spoils one step, but a wrong derivative disagrees with all of them.
std::string against_differences(const Function& f, const Tensor& x, const Tensor& jacobian, unsigned seed) {
  const Tensor direction = random_tensor(x.shape(), seed);
  const Tensor slope = tensordot(jacobian, direction, x.ndim());
  std::string problem;
  for (const double step : {1e-6, 3e-8, 3e-5}) {
    const Tensor rise = Tensor(f(x + (step * direction))) - f(x - (step * direction));
    problem = difference(slope, rise / (2 * step), 1e-5);
    if (problem.empty()) break;
  }
  return problem;
}

std::string same_bits(const RandomProgram& program) {
  Outcome outcome;
  const Tensors inputs = program.inputs();
  config::set_isa("portable");
  base::set_fusion_enabled(false);
  const Tensors wanted = program.run_step_by_step(inputs);
  const std::int64_t usual_tile = base::tile_bytes();
  const bool traceable = (program.traits() & untraceable) == 0;
  unsigned turn = program.seed;
  for (const std::string& isa : available_isas()) {
    config::set_isa(isa);
    reset_stats();
    base::set_fusion_enabled(true);
    base::set_tile_bytes(usual_tile);
    outcome.same_bits("fused", program(inputs), wanted);
    if (++turn % 3 == 0) {
      base::set_fusion_enabled(false);
      outcome.same_bits("unfused", program(inputs), wanted);
    } else if (traceable) {
      base::set_tile_bytes(64 << (turn % 5));
      outcome.same_bits("jit, in tiny tiles", jit(program)(inputs), wanted);
    }
    if (isa != "portable" && stats().interpreted_launches != 0) outcome.note("stats", "it was interpreted");
  }
  return outcome.text();
}

/// The core of `same_bits`, at under half its cost, for very long searches.
std::string interpreted(const RandomProgram& program) {
  Outcome outcome;
  const Tensors inputs = program.inputs();
  const std::string best = available_isas().front();
  config::set_isa("portable");
  base::set_fusion_enabled(false);
  const Tensors wanted = program.run_step_by_step(inputs);
  config::set_isa(best);
  base::set_fusion_enabled(true);
  if (program.seed % 2 == 0) base::set_tile_bytes(64 << (program.seed % 5));
  outcome.same_bits("fused", program(inputs), wanted);
  return outcome.text();
}

std::string exported(const RandomProgram& program) {
  Outcome outcome;
  const Tensors inputs = program.inputs();
  const Tensors wanted = program.run_step_by_step(inputs);
  if (const auto got = run_exported(program, inputs, wanted)) outcome.same_bits("as C", *got, wanted);
  return outcome.text();
}

/// Derivatives bring speculation, and loops that run backwards.
std::string exported_jacobians(const RandomProgram& program) {
  Outcome outcome;
  const Function slopes = jacobian(
      program, {.mode = (program.traits() & reverse_only) != 0 || program.seed % 2 == 0 ? Mode::reverse
                                                                                        : Mode::forward});
  const Tensors inputs = program.inputs();
  const Tensors wanted = slopes(inputs);
  const auto got = run_exported(slopes, inputs, wanted);
  for (std::size_t i = 0; got && i < wanted.size(); ++i) outcome.close("as C", (*got)[i], wanted[i]);
  return outcome.text();
}

std::string batches(const RandomProgram& program) {
  vary_settings(program.seed);
  // Short batches are unrolled, and long ones fill the lanes.
  const int members = program.seed % 4 == 0 ? 19 : 3;
  constexpr int distinct = 3;
  const Tensors shared = program.inputs();
  VmapOptions options{.in_axes = {}};
  for (std::size_t i = 0; i < shared.size(); ++i) {
    const unsigned choice = (program.seed >> (2 + (2 * i))) % 4;
    options.in_axes.push_back(i > 0 && choice == 0 ? std::optional<int>() : choice % (shared[i].ndim() + 1));
  }

  std::vector<Tensors> inputs;
  std::vector<Tensors> results;
  for (int member = 0; member < distinct; ++member) {
    Tensors& own = inputs.emplace_back(program.inputs(member));
    for (std::size_t i = 0; i < own.size(); ++i) own[i] = options.in_axes[i] ? own[i] : shared[i];
    eval(results.emplace_back(program(own)));
  }
  const auto stacked = [&](const std::vector<Tensors>& lists, std::size_t position, int axis) {
    Tensors parts;
    for (int member = 0; member < members; ++member) parts.push_back(lists[member % distinct][position]);
    Tensor whole = stack(parts, {axis});
    eval(whole);
    return whole;
  };
  Tensors batch;
  for (std::size_t i = 0; i < shared.size(); ++i)
    batch.push_back(options.in_axes[i] ? stacked(inputs, i, *options.in_axes[i]) : shared[i]);
  Tensors wanted;
  for (std::size_t i = 0; i < program.outputs.size(); ++i) wanted.push_back(stacked(results, i, 0));

  Outcome outcome;
  outcome.same_bits("vmap", vmap(program, options)(batch), wanted);
  return outcome.text();
}

void check_forward_paths(const RandomProgram& program, const Tensor& x, const Tensor& wanted,
                         Outcome& outcome) {
  const Tensor tangent = random_tensor(x.shape(), program.seed);
  const Tensor got = program.seed % 2 == 0 ? jvp(program, {x}, {tangent}).tangents
                                           : linearize(program, {x}).pushforward(tangent);
  outcome.close("jvp", got, tensordot(wanted, tangent, x.ndim()));
}

void check_reverse_paths(const RandomProgram& program, const Tensor& x, const Tensor& wanted,
                         Outcome& outcome) {
  Tape tape({.persistent = true});
  tape.watch(x);
  const Tensor y = program({x})[0];
  tape.stop();
  const Tensor weights = random_tensor(y.shape(), program.seed);
  const Tensor gradient = program.seed % 2 == 0 ? *tape.gradient(y, x, {weights, Unconnected::zero})
                                                : Tensor(vjp(program, {x}).pullback(weights));
  outcome.close("vjp", gradient, tensordot(weights, wanted, y.ndim()));
  outcome.close("tape", *tape.jacobian(y, x, {.unconnected = Unconnected::zero}), wanted);
}

std::string jacobians(const RandomProgram& program) {
  vary_settings(program.seed);
  Outcome outcome;
  const Tensor x = program.inputs()[0];
  const unsigned traits = program.traits();
  const Mode first = Mode::reverse;
  const Mode second = (traits & reverse_only) != 0 ? Mode::reverse : Mode::forward;
  const Tensor wanted = one_at_a_time(program, x, program.seed % 2 == 0 ? first : second);
  outcome.note("differences", against_differences(jit(program), x, wanted, program.seed));
  for (const JacobianOptions& options : std::initializer_list<JacobianOptions>{
           {.mode = first},
           {.mode = second},
           {.mode = program.seed % 4 < 2 ? first : second, .chunk_size = 3}}) {
    const Function f = jacobian(program, options);
    const std::string path =
        fmt::format("{}, chunks of {}", options.mode == Mode::forward ? "forward" : "reverse",
                    options.chunk_size.value_or(x.size()));
    outcome.close(path, program.seed % 8 < 4 ? f(x) : jit(f)(x), wanted);
  }
  if (second == Mode::forward) check_forward_paths(program, x, wanted, outcome);
  if (first == Mode::reverse) check_reverse_paths(program, x, wanted, outcome);
  return outcome.text();
}

std::string sparse_jacobians(const RandomProgram& program) {
  vary_settings(program.seed);
  Outcome outcome;
  // The second point finds the pattern of the first in the cache.
  for (const Tensor& x : {program.inputs(0)[0], program.inputs(1)[0]}) {
    const SparseMatrix found = sparse_jacobian(program)(x);
    const Tensor wanted = one_at_a_time(program, x, Mode::reverse);
    outcome.close("sparse", found.todense(), reshape(wanted, found.shape()));
  }
  return outcome.text();
}

/// Many copies of a program have a block diagonal Jacobian, which the compiler finds by ties or by colouring.
std::string blocks(const RandomProgram& program) {
  vary_settings(program.seed);
  const Tensor x = program.inputs()[0];
  const Tensor block = as_matrix(one_at_a_time(program, x, Mode::reverse), x);
  const std::int64_t copies = block.size() > 200 ? 2 : std::array{17, 64, 70}[program.seed / 3 % 3];
  const Tensor batch = stack(Tensors(copies, x));
  Outcome outcome;
  const Tensor wanted = reshape(eye(copies), {copies, 1, copies, 1}) * expand_dims(block, {1});
  outcome.close("jacobian of vmap", reshape(jit(jacobian(vmap(program)))(batch), wanted.shape()), wanted);
  Tape tape;
  tape.watch(batch);
  const Tensor got = tape.batch_jacobian(vmap(program)(batch), batch);
  const Tensor repeated = stack(Tensors(copies, block));
  outcome.close("batch_jacobian", reshape(got, repeated.shape()), repeated);
  return outcome.text();
}

std::string hessians(const RandomProgram& program) {
  vary_settings(program.seed);
  Outcome outcome;
  const Tensor x = program.inputs()[0];
  const Function f = [&](const Tensor& u) { return sum(sin(program({u})[0])); };
  const Function gradient = grad(f);
  const Tensor wanted = one_at_a_time(gradient, x, Mode::reverse);
  outcome.note("differences", against_differences(jit(gradient), x, wanted, program.seed));
  switch (program.seed / 3 % 4) {
    case 0: outcome.close("hessian", hessian(f)(x), wanted, 1e-10); break;
    case 1: outcome.close("reverse", jacobian(gradient, {.mode = Mode::reverse})(x), wanted, 1e-10); break;
    case 2: outcome.close("sparse", sparse_hessian(f)(x)[0].todense(), as_matrix(wanted, x), 1e-10); break;
    default:
      outcome.close("vmap of grad", vmap(gradient, {.in_axes = {-1}})(stack({x, 0.5 * x, -x}, {-1})),
                    stack({gradient(x), gradient(0.5 * x), gradient(-x)}));
  }
  return outcome.text();
}

/// The source is a Variable of a narrower dtype, or two tensors. The program itself stays in float64.
std::string sources(const RandomProgram& program) {
  vary_settings(program.seed);
  const DType dtype = std::array{float32, float16, bfloat16}[program.seed / 3 % 3];
  const Tensor narrow = astype(program.inputs()[0], dtype);
  const Tensor x = astype(narrow, float64);
  const Mode mode = Mode::reverse;
  const Tensor wanted = one_at_a_time(program, x, mode);
  const Function of_two = [&](const Tensor& u, const Tensor& v) { return program({astype(u, float64) - v}); };
  const Tensors got = jacobian(of_two, {.argnums = {0, 1}, .mode = mode})(narrow, zeros_like(x));
  Outcome outcome;
  outcome.close("the wide source", got[1], -wanted);
  const auto check_narrow = [&](std::string_view path, const Tensor& found) {
    if (found.dtype() != dtype) outcome.note(path, "it has not its source's dtype");
    // Two float64 results that nearly agree may round to neighbours.
    outcome.close(path, astype(found, float64), astype(astype(wanted, dtype), float64), finfo(dtype).eps);
  };
  check_narrow("the narrow source", got[0]);
  if (mode == Mode::reverse) {
    const Variable variable(narrow);
    Tape tape;
    const Tensor y = program({astype(variable, float64)})[0];
    check_narrow("a Variable", *tape.jacobian(y, variable, {.unconnected = Unconnected::zero}));
  }
  return outcome.text();
}

constexpr std::array all_properties{
    Property{"same_bits", Kind::exact, 0, same_bits},
    Property{"batches", Kind::exact, untraceable, batches},
    Property{"jacobians", Kind::smooth, 0, jacobians},
    Property{"sparse_jacobians", Kind::smooth, 0, sparse_jacobians},
    Property{"blocks", Kind::smooth, 0, blocks},
    Property{"hessians", Kind::smooth, reverse_only, hessians},
    Property{"sources", Kind::smooth, 0, sources},
    Property{"interpreted", Kind::exact, 0, interpreted},
    Property{"exported", Kind::exact, untraceable, exported},
    Property{"exported_jacobians", Kind::smooth, untraceable, exported_jacobians},
};

}  // namespace

RandomProgram Property::program(unsigned seed) const {
  // So that no two properties see the same program.
  const auto position = static_cast<unsigned>(this - all_properties.data());
  return random_program(seed + (position * 100'000'000), kind, excluded);
}

std::string Property::failure(const RandomProgram& program) const {
  const SavedSettings saved;
  base::set_guard_pages_enabled(true);
  try {
    return check(program);
  } catch (const std::exception& error) {
    return fmt::format("it threw: {}", error.what());
  }
}

std::span<const Property> properties() { return all_properties; }

const Property& property(std::string_view name) {
  const auto found = std::ranges::find(all_properties, name, &Property::name);
  if (found == all_properties.end())
    throw std::invalid_argument(fmt::format("there is no property {}", name));
  return *found;
}

}  // namespace jacana::testing
