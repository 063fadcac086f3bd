#include "tests/support/catch.hpp"
#include "tests/support/tensors.hpp"

namespace jacana::testing {
namespace {

Tensor conflicting_rows() { return reshape(asarray({1.0, 0.0, -1.0, 1.0}), {2, 2}); }

void record_and_pull_back(const Variable& x) {
  Tape tape;
  const Tensor losses = matmul(conflicting_rows(), x);
  tape.stop();
  jd::backward(tape, {losses});
}

TEST_CASE("UPGrad takes from each of two rows its conflict with the other", "[descent]") {
  const Variable x(ones({2}));
  record_and_pull_back(x);
  CHECK(difference(x.jac().value(), conflicting_rows()) == "");

  const jd::UPGrad upgrad({.projector = jd::QuadprogProjector({.reg_eps = 0})});
  CHECK(difference(jd::jac_to_grad({x, x}, upgrad).value(), asarray({1.0, 0.75}), 1e-14) == "");
  CHECK(difference(x.grad().value(), asarray({0.25, 0.75}), 1e-14) == "");
  CHECK_FALSE(x.jac().has_value());
}

TEST_CASE("any function is an aggregator or a weighting", "[descent]") {
  const Variable x(ones({2}));
  record_and_pull_back(x);
  const auto last_row = [](const Tensor& matrix) { return matrix[-1]; };
  CHECK_FALSE(jd::jac_to_grad({x}, last_row, {.retain_jac = true}).has_value());
  CHECK(doubles(x.grad().value()) == Doubles{-1, 1});
  // The Gramian's last row is (-1, 2).
  CHECK(doubles(jd::GramianWeightedAggregator(last_row)(conflicting_rows())) == Doubles{-3, 2});

  const auto faulty = [&](const Tensor& /*matrix*/) -> Tensor {
    x.assign(0);
    throw std::domain_error("no direction");
  };
  CHECK_THROWS_AS(jd::jac_to_grad({x}, faulty), std::domain_error);
  CHECK(doubles(x) == Doubles{1, 1});
  CHECK(doubles(x.grad().value()) == Doubles{-1, 1});
  CHECK(x.jac().has_value());
}

TEST_CASE("a copy of an aggregator shares its state, which stays live under jit", "[descent]") {
  const jd::Aggregator eager = jd::GradVac({.seed = 7});
  const jd::GradVac traced({.seed = 7});
  const Function jitted = jit([traced](const Tensor& matrix) { return traced(matrix); });
  for (unsigned seed = 0; seed < 4; ++seed) {
    const Tensor matrix = random_tensor({4, 6}, seed);
    CHECK(difference(jitted(matrix), eager(matrix), 1e-12) == "");
  }
  CHECK(traced.state_dict().at("draws").item() == 4);
}

TEST_CASE("mtl_backward gives the heads gradients and the trunk a Jacobian", "[descent]") {
  const Variable trunk(asarray({1.0, 2.0}));
  const Variable head(asarray({3.0, 5.0}));
  Tape tape;
  const Tensor features = square(trunk);
  const Tensors losses = {sum(features * head), sum(features)};
  tape.stop();
  jd::mtl_backward(tape, losses, {features});
  CHECK(doubles(trunk.jac().value()) == Doubles{6, 20, 2, 4});
  CHECK(doubles(head.grad().value()) == Doubles{1, 4});
  CHECK(jd::scalarize::Constant(asarray({1.0, -1.0}))(stack(losses)).item() == 18);
}

}  // namespace
}  // namespace jacana::testing
