// Three of the programs, with derivatives worked out by hand. Each runs on one thread, and keeps its history
// between calls. adapters.py compiles this for the machine it runs on.
#include <Eigen/Dense>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <vector>

namespace {

using Eigen::Map;
using Eigen::Matrix3d;
using Eigen::Vector3d;
using Vector6d = Eigen::Matrix<double, 6, 1>;
using Matrix6d = Eigen::Matrix<double, 6, 6>;
using Matrix63d = Eigen::Matrix<double, 6, 3>;

/// What the adjoint needs of one step of the filter. The sensors see only the first three states.
struct FilterStep {
  Matrix3d h;
  Matrix3d precision;  ///< The inverse of the error's covariance.
  Matrix63d seen_covariance;
  Matrix63d cross;  ///< The covariance of the state and the error.
  Matrix63d gain;
  Vector3d weighted_error;
  double range = 0;
  double bearing = 0;
  double sine = 0;
};

constexpr int cells = 256;
/// The last element repeats the first, so that the loops need not wrap.
using Ring = std::array<double, cells + 1>;

}  // namespace

extern "C" void kalman(std::int64_t count, double* value, double* gradient, const double* p,
                       const double* transition, const double* eye, const double* seen) {
  static std::vector<FilterStep> history;
  history.resize(count);
  const Matrix6d a = Map<const Matrix6d>(transition).transpose();
  const Vector6d process = Map<const Vector6d>(p).array().exp();
  const Vector3d noise = Map<const Vector3d>(p + 6).array().exp();
  Vector6d s = Map<const Vector6d>(eye);
  Matrix6d covariance = Map<const Matrix6d>(eye);
  double total = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    FilterStep& t = history[i];
    s = a * s;
    covariance = a * covariance * a.transpose();
    covariance.diagonal() += process;
    t.range = std::sqrt(1 + s.head<3>().squaredNorm());
    t.bearing = std::tanh(s[1]);
    t.sine = std::sin(s[0]);
    t.h << s.head<3>().transpose() / t.range, 0, 1 - (t.bearing * t.bearing), 0, 0.1 * std::cos(s[0]), 0, 1;
    const Vector3d error =
        Map<const Vector3d>(seen + (3 * i)) - Vector3d(t.range, t.bearing, s[2] + (0.1 * t.sine));
    t.seen_covariance = covariance.leftCols<3>();
    t.cross.noalias() = t.seen_covariance * t.h.transpose();
    Matrix3d spread = t.h * t.cross.topRows<3>();
    spread.diagonal() += noise;
    t.precision = spread.inverse();
    t.gain.noalias() = t.cross * t.precision;
    t.weighted_error.noalias() = t.precision * error;
    total += error.dot(t.weighted_error) + std::log(spread.determinant());
    s.noalias() += t.gain * error;
    covariance.noalias() -= t.gain * t.cross.transpose();
    // Otherwise rounding errors that are not symmetric could grow.
    covariance.triangularView<Eigen::StrictlyUpper>() = covariance.transpose();
  }
  *value = total;

  Vector6d ds = Vector6d::Zero();
  Matrix6d dcovariance = Matrix6d::Zero();
  Vector6d dprocess = Vector6d::Zero();
  Vector3d dnoise = Vector3d::Zero();
  for (std::int64_t i = count - 1; i >= 0; --i) {
    const FilterStep& t = history[i];
    const Vector3d& v = t.weighted_error;
    const Vector3d w = t.gain.transpose() * ds;
    const Matrix63d g = dcovariance * t.gain;
    const Matrix63d dcross = (ds * v.transpose()) - (2 * g);
    const Matrix3d mixed = (v + w) * v.transpose();
    const Matrix3d dspread = t.precision - (0.5 * (mixed + mixed.transpose())) + (t.gain.transpose() * g);
    const Matrix3d dh =
        (2 * dspread * t.cross.topRows<3>().transpose()) + (dcross.transpose() * t.seen_covariance);
    Matrix63d half = 0.5 * dcross * t.h;
    half.topRows<3>().noalias() += 0.5 * t.h.transpose() * dspread * t.h;
    dcovariance.leftCols<3>() += half;
    dcovariance.topRows<3>() += half.transpose();
    ds.head<3>() += (dh.row(0) - (dh.row(0).dot(t.h.row(0)) * t.h.row(0))).transpose() / t.range;
    ds.head<3>().noalias() -= t.h.transpose() * ((2 * v) + w);
    ds[1] -= 2 * t.bearing * t.h(1, 1) * dh(1, 1);
    ds[0] -= 0.1 * t.sine * dh(2, 0);
    dnoise += dspread.diagonal();
    dprocess += dcovariance.diagonal();
    ds = a.transpose() * ds;
    dcovariance = a.transpose() * dcovariance * a;
    dcovariance.triangularView<Eigen::StrictlyUpper>() = dcovariance.transpose();
  }
  Map<Vector6d>{gradient} = dprocess.cwiseProduct(process);
  Map<Vector3d>{gradient + 6} = dnoise.cwiseProduct(noise);
}

/// By the implicit function theorem, the step's Jacobian is the inverse of the residual's at the solution.
/// Cells go in groups, so that the compiler can give each a lane.
extern "C" void newton_cells(std::int64_t count, double* result, const double* concentrations) {
  constexpr int group = 16;
  using Lanes = std::array<double, group>;
  for (std::int64_t first = 0; first < count; first += group) {
    const std::int64_t size = std::min<std::int64_t>(group, count - first);
    std::array<Lanes, 3> old{};
    for (int i = 0; i < size; ++i) {
      for (int k = 0; k < 3; ++k) old[k][i] = concentrations[(3 * (first + i)) + k];
    }
    std::array<Lanes, 3> c = old;
    std::array<Lanes, 9> inverse;
    Lanes errors;
    do {
      for (int i = 0; i < group; ++i) {
        const double x = 2 * c[0][i];
        const double y = 2 * c[1][i];
        const double z = 2 * c[2][i];
        const double net = (0.25 * z * z) - (0.5 * x * y);
        const std::array r = {c[0][i] - old[0][i] - net, c[1][i] - old[1][i] - net,
                              c[2][i] - old[2][i] + net + (0.25 * z * z)};
        // The residual's Jacobian is {{1 + y, x, -z}, {y, 1 + x, -z}, {-y, -x, 1 + 2 z}}.
        const double p = x * (1 + z);
        const double q = y * (1 + z);
        const double w = 1 + (2 * z);
        const double scale = 1 / (w + p + q);
        const std::array adjugate = {w + p, -p, z, -q, w + q, z, y, x, 1 + x + y};
        for (int k = 0; k < 9; ++k) inverse[k][i] = adjugate[k] * scale;
        for (int k = 0; k < 3; ++k)
          c[k][i] -= (inverse[3 * k][i] * r[0]) + (inverse[(3 * k) + 1][i] * r[1]) +
                     (inverse[(3 * k) + 2][i] * r[2]);
        errors[i] = (r[0] * r[0]) + (r[1] * r[1]) + (r[2] * r[2]);
      }
    } while (std::ranges::any_of(errors, [](double error) { return error > 1e-26; }));
    for (int i = 0; i < size; ++i) {
      for (int k = 0; k < 9; ++k) result[(9 * (first + i)) + k] = inverse[k][i];
    }
  }
}

extern "C" void heat_adjoint(std::int64_t count, double* value, double* __restrict gradient,
                             const double* __restrict conductivity, const double* start,
                             const double* steps) {
  static std::vector<Ring> history;
  history.resize(count + 1);
  std::copy_n(start, cells, history[0].begin());
  Ring flux;  // Element i + 1 goes from cell i to the next.
  for (std::int64_t t = 0; t < count; ++t) {
    Ring& u = history[t];
    Ring& next = history[t + 1];
    const double h = steps[t];
    u[cells] = u[0];
    for (int i = 0; i < cells; ++i) flux[i + 1] = conductivity[i] * (1 + (u[i] * u[i])) * (u[i + 1] - u[i]);
    flux[0] = flux[cells];
    for (int i = 0; i < cells; ++i) next[i] = u[i] + (h * (flux[i + 1] - flux[i]));
  }

  Ring du;
  *value = 0;
  for (int i = 0; i < cells; ++i) {
    *value += history[count][i] * history[count][i];
    du[i] = 2 * history[count][i];
    gradient[i] = 0;
  }
  Ring own;
  Ring from_left;
  for (std::int64_t t = count - 1; t >= 0; --t) {
    const Ring& u = history[t];
    const double h = steps[t];
    du[cells] = du[0];
    for (int i = 0; i < cells; ++i) {
      const double dflux = h * (du[i] - du[i + 1]);
      const double gap = u[i + 1] - u[i];
      const double weighted = dflux * (1 + (u[i] * u[i]));
      gradient[i] += weighted * gap;
      from_left[i + 1] = weighted * conductivity[i];
      own[i] = du[i] + (conductivity[i] * ((2 * dflux * u[i] * gap) - weighted));
    }
    from_left[0] = from_left[cells];
    for (int i = 0; i < cells; ++i) du[i] = own[i] + from_left[i];
  }
}
