#include "kernels/routines/fft/fourier.hpp"

#include <algorithm>
#include <numbers>
#include <unsupported/Eigen/FFT>
#include <vector>

namespace jacana::kernels {
namespace {

using Complex = Fourier::Complex;
using Index = std::int64_t;

/// Eigen takes n p steps for a prime factor p, and cannot take a length of 1.
bool has_only_small_factors(Index length) {
  if (length == 1) return false;
  for (const Index prime : {2, 3, 5, 7, 11, 13, 17, 19, 23}) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

/// The least even length from `least` on that has no factors but 2, 3 and 5.
Index fast_length(Index least) {
  Index best = 2 * least;
  for (Index fives = 2; fives < best; fives *= 5) {
    for (Index threes = fives; threes < best; threes *= 3) {
      Index length = threes;
      while (length < least) length *= 2;
      best = std::min(best, length);
    }
  }
  return best;
}

}  // namespace

/// Other lengths go by Bluestein's method: j k = (j^2 + k^2 - (k - j)^2) / 2 turns the transform into a
/// convolution with a chirp, which may be padded to any length.
struct Fourier::State {
  explicit State(Index length) : length(length), direct(has_only_small_factors(length)) {
    library.SetFlag(Eigen::FFT<double>::Unscaled);
    library.SetFlag(Eigen::FFT<double>::HalfSpectrum);
    if (direct) return;
    const Index padded = fast_length((2 * length) - 1);
    signal.resize(padded);
    spectrum.resize(padded);
    response.resize(padded);
    chirp.resize(length);
    // j^2 modulo 2 n, kept in integers so that the angle loses no digits.
    for (Index j = 0, square = 0; j < length; square = (square + (2 * j) + 1) % (2 * length), ++j) {
      const auto half_turns = static_cast<double>(square > length ? square - (2 * length) : square);
      chirp[j] = std::polar(1.0, -std::numbers::pi * half_turns / static_cast<double>(length));
      signal[j] = signal[(padded - j) % padded] = std::conj(chirp[j]) / static_cast<double>(padded);
    }
    library.fwd(response.data(), signal.data(), padded);
  }

  /// The forward transform of `read(j)`, handed to `write(k, value)` for the first `count` frequencies.
  void convolve(const auto& read, Index count, const auto& write) {
    const Index padded = std::ssize(signal);
    for (Index j = 0; j < padded; ++j) signal[j] = j < length ? read(j) * chirp[j] : 0;
    library.fwd(spectrum.data(), signal.data(), padded);
    for (Index j = 0; j < padded; ++j) spectrum[j] *= response[j];
    library.inv(signal.data(), spectrum.data(), padded);
    for (Index k = 0; k < count; ++k) write(k, signal[k] * chirp[k]);
  }

  Index length;
  bool direct;
  Eigen::FFT<double> library;
  std::vector<Complex> chirp;
  std::vector<Complex> response;
  std::vector<Complex> signal;
  std::vector<Complex> spectrum;
};

Fourier::Fourier(Index length) : state_(std::make_unique<State>(length)) {}

Fourier::~Fourier() = default;

void Fourier::forward(const Complex* x, Complex* y) {
  const Index n = state_->length;
  if (state_->direct) return state_->library.fwd(y, x, n);
  state_->convolve([&](Index j) { return x[j]; }, n, [&](Index k, Complex value) { y[k] = value; });
}

void Fourier::backward(const Complex* x, Complex* y) {
  const Index n = state_->length;
  if (state_->direct) return state_->library.inv(y, x, n);
  state_->convolve([&](Index j) { return std::conj(x[j]); }, n,
                   [&](Index k, Complex value) { y[k] = std::conj(value); });
}

void Fourier::forward(const double* x, Complex* y) {
  const Index n = state_->length;
  if (state_->direct) {
    state_->library.fwd(y, x, n);
  } else {
    state_->convolve([&](Index j) { return x[j]; }, (n / 2) + 1,
                     [&](Index k, Complex value) { y[k] = value; });
  }
  y[0].imag(0);
  if (n % 2 == 0) y[n / 2].imag(0);
}

void Fourier::backward(const Complex* x, double* y) {
  const Index n = state_->length;
  if (state_->direct && n % 4 == 0) return state_->library.inv(y, x, n);
  // The frequencies that are their own mirror images count as real, whatever their imaginary parts hold.
  const auto conjugate = [&](Index k) {
    if (k == 0 || 2 * k == n) return Complex(x[k].real());
    return 2 * k < n ? std::conj(x[k]) : x[n - k];
  };
  if (!state_->direct)
    return state_->convolve(conjugate, n, [&](Index j, Complex value) { y[j] = value.real(); });
  state_->signal.resize(n);
  state_->spectrum.resize(n);
  for (Index k = 0; k < n; ++k) state_->spectrum[k] = conjugate(k);
  forward(state_->spectrum.data(), state_->signal.data());
  for (Index j = 0; j < n; ++j) y[j] = state_->signal[j].real();
}

}  // namespace jacana::kernels
