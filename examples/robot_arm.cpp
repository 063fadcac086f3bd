// Inverse kinematics in a control loop: a six-joint arm's tip follows a circle. Each tick is one call of
// compiled code, which allocates nothing.
#include <array>
#include <cmath>
#include <iostream>
#include <jacana/jacana.hpp>
#include <numbers>

namespace jc = jacana;
using jc::Tensor;

namespace {

constexpr double quarter = std::numbers::pi / 2;

/// Denavit-Hartenberg parameters, in metres and radians.
struct Link {
  double offset;
  double length;
  double twist;
};
constexpr std::array<Link, 6> links = {
    {{0.15, 0, quarter}, {0, 0.4, 0}, {0, 0.35, 0}, {0.1, 0, quarter}, {0.1, 0, -quarter}, {0.08, 0.02, 0}}};

/// Carries the tip from the last link's frame to the base's.
Tensor tip(const Tensor& angles) {
  Tensor point = jc::zeros({3});
  for (int joint = links.size() - 1; joint >= 0; --joint) {
    const auto [offset, length, twist] = links[joint];
    const Tensor x = point[0] + length;
    const Tensor y = std::cos(twist) * point[1] - std::sin(twist) * point[2];
    const Tensor z = std::sin(twist) * point[1] + std::cos(twist) * point[2] + offset;
    const Tensor angle = angles[joint];
    point = jc::stack({cos(angle) * x - sin(angle) * y, sin(angle) * x + cos(angle) * y, z});
  }
  return point;
}

/// Three steps of damped least squares. Returns the new angles, and how far the tip is then from the goal.
jc::Tensors track(Tensor angles, const Tensor& goal) {
  constexpr double damping = 1e-4;
  for (int step = 0; step < 3; ++step) {
    const jc::Tensors both = jc::value_and_jacobian(tip)(angles);
    const Tensor& slopes = both[1];
    const Tensor normal = matmul(slopes, transpose(slopes)) + damping * jc::eye(3);
    angles = angles + matmul(jc::linalg::solve(normal, goal - both[0]), slopes);
  }
  return {angles, sqrt(sum(square(goal - tip(angles))))};
}

}  // namespace

int main() {
  jc::CompiledFunction controller(track, {jc::zeros({6}), jc::zeros({3})});

  std::array<double, 6> angles = {0.3, 0.8, -1.2, 0.4, 0.9, 0};
  const auto start = tip(jc::copy_from(angles.data(), {6}, jc::float64)).to_vector<double>();
  constexpr int ticks = 1000;
  double worst = 0;
  for (int tick = 0; tick < ticks; ++tick) {
    const double phase = 4 * quarter * tick / ticks;
    const std::array goal = {start[0] + 0.1 * (std::cos(phase) - 1), start[1] + 0.1 * std::sin(phase),
                             start[2]};
    std::array<double, 6> next{};
    double miss = 0;
    controller.run({angles, goal}, {next, {&miss, 1}});
    angles = next;
    if (!(miss <= worst)) worst = miss;
  }
  std::cout << "In " << ticks << " ticks the tip missed the circle by at most " << worst << " m.\n";
  return worst < 1e-9 && controller.allocating_routines().empty() ? 0 : 1;
}
