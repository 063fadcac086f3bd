// Three of the workloads by hand, with Ceres' Jets. adapters.py compiles this for the machine it runs on.
#include <ceres/jet.h>

#include <array>
#include <cstdint>

namespace {

template <int count>
using Jet = ceres::Jet<double, count>;

template <int count>
void write_slopes(const Jet<count>& y, double* row) {
  Eigen::Map<Eigen::Matrix<double, count, 1>>{row} = y.v;
}

template <int count>
std::array<Jet<count>, count> unknowns(const double* values) {
  std::array<Jet<count>, count> jets;
  for (int i = 0; i < count; ++i) jets[i] = Jet<count>(values[i], i);
  return jets;
}

std::array<Jet<12>, 2> reprojection(const std::array<Jet<12>, 12>& z) {
  const Jet<12> angle = sqrt((z[0] * z[0]) + (z[1] * z[1]) + (z[2] * z[2]));
  const Jet<12> cosine = cos(angle);
  const Jet<12> sine = sin(angle);
  const Jet<12> inverse = 1.0 / angle;
  const std::array axis = {z[0] * inverse, z[1] * inverse, z[2] * inverse};
  const Jet<12> along = ((axis[0] * z[9]) + (axis[1] * z[10]) + (axis[2] * z[11])) * (1.0 - cosine);
  std::array<Jet<12>, 3> p;
  for (int k = 0; k < 3; ++k) {
    const int i = (k + 1) % 3;
    const int j = (k + 2) % 3;
    const Jet<12> cross = (axis[i] * z[9 + j]) - (axis[j] * z[9 + i]);
    p[k] = (z[9 + k] * cosine) + (cross * sine) + (axis[k] * along) + z[3 + k];
  }
  const Jet<12> u = -p[0] / p[2];
  const Jet<12> v = -p[1] / p[2];
  const Jet<12> r2 = (u * u) + (v * v);
  const Jet<12> scale = z[6] * (1.0 + (r2 * (z[7] + (r2 * z[8]))));
  return {scale * u, scale * v};
}

}  // namespace

extern "C" void curve_fit(std::int64_t count, double* result, const double* parameters, const double* x,
                          const double* y) {
  const auto b = unknowns<8>(parameters);
  for (std::int64_t i = 0; i < count; ++i) {
    const Jet<8> u = (x[i] - b[3]) / b[4];
    const Jet<8> v = (x[i] - b[6]) / b[7];
    write_slopes<8>((b[0] * exp(-b[1] * x[i])) + (b[2] * exp(-u * u)) + (b[5] * exp(-v * v)) - y[i],
                    result + (8 * i));
  }
}

extern "C" void bundle_adjustment(std::int64_t count, double* result, const double* cameras,
                                  const double* points, const std::int64_t* camera_of,
                                  const std::int64_t* point_of, const double* seen) {
  for (std::int64_t i = 0; i < count; ++i) {
    std::array<double, 12> z{};
    std::copy_n(cameras + (9 * camera_of[i]), 9, z.begin());
    std::copy_n(points + (3 * point_of[i]), 3, z.begin() + 9);
    const auto image = reprojection(unknowns<12>(z.data()));
    for (int k = 0; k < 2; ++k) write_slopes<12>(image[k] - seen[(2 * i) + k], result + (12 * ((2 * i) + k)));
  }
}

extern "C" void ode_sensitivity(std::int64_t count, double* result, const double* rates, const double* start,
                                const double* steps) {
  using State = std::array<Jet<4>, 2>;
  const auto p = unknowns<4>(rates);
  const auto rate = [&](const State& s) {
    return State{s[0] * (p[0] - (p[1] * s[1])), s[1] * ((p[2] * s[0]) - p[3])};
  };
  State s = {Jet<4>(start[0]), Jet<4>(start[1])};
  const auto ahead = [&](double h, const State& k) { return State{s[0] + (h * k[0]), s[1] + (h * k[1])}; };
  for (std::int64_t i = 0; i < count; ++i) {
    const double h = steps[i];
    const State k1 = rate(s);
    const State k2 = rate(ahead(0.5 * h, k1));
    const State k3 = rate(ahead(0.5 * h, k2));
    const State k4 = rate(ahead(h, k3));
    for (int k = 0; k < 2; ++k) s[k] += h / 6 * (k1[k] + (2.0 * (k2[k] + k3[k])) + k4[k]);
  }
  write_slopes(s[0], result);
  write_slopes(s[1], result + 4);
}
