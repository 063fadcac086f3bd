#pragma once

#include "jacana/axes.hpp"
#include "jacana/tensor.hpp"

/// Discrete Fourier transforms, in O(n log n) steps for any length up to 2^27. They work in double precision
/// and round once. Integers count as float64, and half precision as float32.
namespace jacana::fft {

struct Options {
  /// The length of the signal: the input is cut or padded with zeros to fit. By default it fits as it is, and
  /// m frequencies of a real signal stand for a length of 2 (m - 1).
  std::optional<std::int64_t> n;
  int axis = -1;
  /// The direction that divides by n: "backward" or "forward". "ortho" divides both by its square root.
  std::string norm = "backward";
};

/// `fft.fft(x, /, n=None, axis=-1, norm='backward')`: The discrete Fourier transform.
Tensor fft(const Tensor& x, const Options& options = {});
/// `fft.ifft(x, /, n=None, axis=-1, norm='backward')`: The inverse of fft.
Tensor ifft(const Tensor& x, const Options& options = {});
/// `fft.rfft(x, /, n=None, axis=-1, norm='backward')`: The first n // 2 + 1 frequencies of a real signal.
Tensor rfft(const Tensor& x, const Options& options = {});
/// `fft.irfft(x, /, n=None, axis=-1, norm='backward')`: The inverse of rfft. Give n if it is odd.
Tensor irfft(const Tensor& x, const Options& options = {});
/// `fft.hfft(x, /, n=None, axis=-1, norm='backward')`: The real spectrum of a Hermitian signal, from its
/// first half.
Tensor hfft(const Tensor& x, const Options& options = {});
/// `fft.ihfft(x, /, n=None, axis=-1, norm='backward')`: The inverse of hfft.
Tensor ihfft(const Tensor& x, const Options& options = {});

struct OptionsN {
  std::optional<Shape> s;  ///< `n` for each axis, where -1 stands for the input's extent.
  Axes axes;               ///< By default all, or as many of the last as `s` lists.
  std::string norm = "backward";
};

/// `fft.fftn(x, /, s=None, axes=None, norm='backward')`: fft along several axes.
Tensor fftn(const Tensor& x, const OptionsN& options = {});
/// `fft.ifftn(x, /, s=None, axes=None, norm='backward')`: The inverse of fftn.
Tensor ifftn(const Tensor& x, const OptionsN& options = {});
/// `fft.rfftn(x, /, s=None, axes=None, norm='backward')`: rfft along the last of the axes, and fft along the
/// others.
Tensor rfftn(const Tensor& x, const OptionsN& options = {});
/// `fft.irfftn(x, /, s=None, axes=None, norm='backward')`: The inverse of rfftn.
Tensor irfftn(const Tensor& x, const OptionsN& options = {});

struct FrequencyOptions {
  double d = 1;  ///< The spacing of the samples.
  DType dtype = float64;
  std::string device = "cpu";
};
/// `fft.fftfreq(n, /, d=1.0, *, dtype=None, device=None)`: The frequencies of fft, in cycles per unit of d.
Tensor fftfreq(std::int64_t n, const FrequencyOptions& options = {});
/// `fft.rfftfreq(n, /, d=1.0, *, dtype=None, device=None)`: The frequencies of rfft, in cycles per unit of d.
Tensor rfftfreq(std::int64_t n, const FrequencyOptions& options = {});

struct ShiftOptions {
  Axes axes;
};
/// `fft.fftshift(x, /, axes=None)`: Moves the zero frequency to the middle.
Tensor fftshift(const Tensor& x, const ShiftOptions& options = {});
/// `fft.ifftshift(x, /, axes=None)`: The inverse of fftshift.
Tensor ifftshift(const Tensor& x, const ShiftOptions& options = {});

}  // namespace jacana::fft
