#include <set>

#include "jit/cuda/nvrtc.hpp"
#include "jit/lazy/evaluate.hpp"
#include "runtime/core/context.hpp"
#include "runtime/core/tensor_data.hpp"
#include "tests/random/program.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/tensors.hpp"

namespace jacana::testing {
namespace {

// Few, because NVRTC takes about a second over each.
constexpr unsigned exact_programs = 48;
constexpr unsigned smooth_programs = 12;

RandomProgram exact_program(unsigned seed) { return random_program(seed, Kind::exact); }
RandomProgram smooth_program(unsigned seed) { return random_program(seed, Kind::smooth, reverse_only); }

JacobianOptions options_for(unsigned seed) {
  return {.mode = seed % 2 == 0 ? Mode::forward : Mode::reverse,
          .vectorize = seed % 4 < 2 ? Vectorize::automatic : Vectorize::off};
}

/// Some steps make constants with no device.
Function on_any_device(const RandomProgram& program) {
  return [program](const Tensors& inputs) {
    const trace::Within within(trace::mixing_devices);
    return program(inputs);
  };
}

Tensors inputs_on_gpu(const RandomProgram& program) {
  Tensors inputs = program.inputs();
  for (Tensor& input : inputs) input = input.to_device("cuda");
  eval(inputs);
  return inputs;
}

std::set<std::string> sources_of(const Tensors& results) {
  ir::Values values;
  for (const Tensor& result : results) values.push_back(value_of(result));
  const std::string text = lazy::explain(values, "cuda");
  std::set<std::string> sources;
  for (std::size_t start = text.find("typedef int"); start != std::string::npos;) {
    const std::size_t end = text.find("\n}\n", text.find("__global__", start)) + 3;
    sources.insert(text.substr(start, end - start));
    start = text.find("typedef int", end);
  }
  return sources;
}

void check_compiles(const std::string& source) {
  INFO(source);
  const std::string ptx = cuda::build(source, {.capability = 80, .portable = true});
  CHECK(ptx.find(".approx") == std::string::npos);
  CHECK(ptx.find(".ftz") == std::string::npos);
  for (const int capability : {80, 90}) CHECK(cuda::build(source, {capability}).starts_with("\177ELF"));
}

TEST_CASE("random programs give the CPU's bits on a GPU", "[gpu][differential]") {
  const SavedSettings saved;
  base::set_guard_pages_enabled(true);
  for (const unsigned seed : seeds(exact_programs)) {
    const RandomProgram program = exact_program(seed);
    INFO(program.source());
    const Tensors wanted = program(program.inputs());
    const Tensors inputs = inputs_on_gpu(program);
    reset_stats();
    const Tensors got = on_any_device(program)(inputs);
    eval(got);
    if ((program.traits() & on_host) == 0) CHECK(stats().host_fallbacks == 0);
    for (std::size_t i = 0; i < wanted.size(); ++i) CHECK(difference(got[i], wanted[i], 0, true) == "");
  }
}

TEST_CASE("the Jacobians of random programs on a GPU agree with the CPU's", "[gpu][differential]") {
  const SavedSettings saved;
  base::set_guard_pages_enabled(true);
  for (const unsigned seed : seeds(smooth_programs)) {
    const RandomProgram program = smooth_program(seed);
    INFO(program.source());
    const Tensor got = jacobian(on_any_device(program), options_for(seed))(inputs_on_gpu(program)[0]);
    CHECK(got.device() == "cuda");
    CHECK(difference(got, jacobian(program, {.mode = Mode::reverse})(program.inputs()[0]), 1e-11) == "");
  }
}

TEST_CASE("the kernels of random programs compile to cubins, with no approximate instruction", "[nvrtc]") {
  std::set<std::string> sources;
  for (const unsigned seed : seeds(exact_programs)) {
    const RandomProgram program = exact_program(seed);
    sources.merge(sources_of(program(program.inputs())));
  }
  for (const unsigned seed : seeds(smooth_programs)) {
    const RandomProgram program = smooth_program(seed);
    sources.merge(sources_of(jacobian(program, options_for(seed))(program.inputs())));
  }
  REQUIRE(!sources.empty());
  for (const std::string& source : sources) check_compiles(source);
}

TEST_CASE("a failed compilation gives the compiler's log, and the next one works", "[nvrtc]") {
  CHECK_THROWS_AS(cuda::build("no such type", {}), Error);
  CHECK_THROWS_WITH(cuda::build("__global__ void f() { missing(); }", {}),
                    Catch::Matchers::Predicate<std::string>([](const std::string& log) {
                      return log.find("\"missing\" is undefined") != log.npos;
                    }));
  CHECK_FALSE(cuda::build("__global__ void f() {}", {}).empty());
}

}  // namespace
}  // namespace jacana::testing
