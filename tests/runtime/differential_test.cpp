#include "jit/exec/settings.hpp"
#include "tests/runtime/random_program.hpp"
#include "tests/runtime/support.hpp"
#include "tests/support/catch.hpp"

namespace jacana::testing {
namespace {

Tensors evaluated(Tensors tensors) {
  eval(tensors);
  return tensors;
}

void check_same(const Tensors& got, const Tensors& wanted) {
  for (std::size_t i = 0; i < wanted.size(); ++i) REQUIRE(difference(got[i], wanted[i], 0, true) == "");
}

TEST_CASE("random programs give the same bits on every back end, fused or not", "[differential]") {
  const SavedSettings saved;
  exec::set_guard_pages_enabled(true);
  for (const unsigned seed : seeds(300)) {
    const RandomProgram program(seed, RandomProgram::Kind::exact);
    INFO(program.describe());
    const Tensors inputs = program.inputs();
    config::set_isa("portable");
    exec::set_fusion_enabled(false);
    const Tensors wanted = evaluated(program(inputs));
    for (const std::string& isa : available_isas()) {
      for (const bool fused : {true, false}) {
        if (isa == "portable" && !fused) continue;
        CAPTURE(isa, fused);
        config::set_isa(isa);
        exec::set_fusion_enabled(fused);
        reset_stats();
        check_same(evaluated(program(inputs)), wanted);
        // Tiny tiles make bands of small tensors.
        const std::int64_t usual_tile = exec::tile_bytes();
        exec::set_tile_bytes(64 << (seed % 5));
        if (fused) check_same(jit(program)(inputs), wanted);
        exec::set_tile_bytes(usual_tile);
        if (isa != "portable") CHECK(stats().interpreted_launches == 0);
      }
    }
  }
}

TEST_CASE("the Jacobians of random programs agree on every path", "[differential]") {
  const SavedSettings saved;
  exec::set_guard_pages_enabled(true);
  const std::vector<std::string> isas = available_isas();
  for (const unsigned seed : seeds(150)) {
    const RandomProgram program(seed, RandomProgram::Kind::smooth);
    config::set_isa(isas[seed % isas.size()]);
    exec::set_tile_bytes(16 << (seed % 13));
    INFO(program.describe());
    const Tensor x = program.inputs()[0];
    const Tensor wanted = jacobian(program, {.mode = Mode::reverse})(x);
    CHECK(difference(wanted, finite_differences(jit(program), x), 1e-5) == "");
    for (const JacobianOptions& options : std::initializer_list<JacobianOptions>{
             {.mode = Mode::forward},
             {.mode = Mode::forward, .vectorize = Vectorize::off},
             {.mode = Mode::reverse, .vectorize = Vectorize::off},
             {.mode = seed % 2 == 0 ? Mode::forward : Mode::reverse, .chunk_size = 3},
         }) {
      CAPTURE(options.mode, options.vectorize, options.chunk_size.value_or(0));
      const Function f = jacobian(program, options);
      CHECK(difference(seed % 4 < 2 ? f(x) : jit(f)(x), wanted, 1e-11) == "");
    }
  }
}

TEST_CASE("random programs have second derivatives, and batch", "[differential]") {
  for (const unsigned seed : seeds(100)) {
    const RandomProgram program(seed + 1000, RandomProgram::Kind::smooth);
    INFO(program.describe());
    const Tensor x = program.inputs()[0];
    const Function gradient = grad([&](const Tensor& u) { return sum(sin(program({u})[0])); });
    const Tensor wanted = finite_differences(jit(gradient), x);
    for (const Mode mode : {Mode::forward, Mode::reverse}) {
      CHECK(difference(jacobian(gradient, {.mode = mode})(x), wanted, 1e-4) == "");
    }

    const Tensor batch = stack({x, 0.5 * x, -x}, {-1});
    const Tensor one_by_one = stack({gradient(x), gradient(0.5 * x), gradient(-x)});
    CHECK(difference(vmap(gradient, {.in_axes = {-1}})(batch), one_by_one, 1e-11) == "");
  }
}

}  // namespace
}  // namespace jacana::testing
