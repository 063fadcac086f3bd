#include "jacana/fft.hpp"

#include "tools/table/entry.hpp"

namespace jacana::tools {

Entries fft_functions() {
  return {
      {"fft.fft(x, /, n=None, axis=-1, norm='backward')", fft::fft, "The discrete Fourier transform."},
      {"fft.ifft(x, /, n=None, axis=-1, norm='backward')", fft::ifft, "The inverse of fft."},
      {"fft.rfft(x, /, n=None, axis=-1, norm='backward')", fft::rfft,
       "The first n // 2 + 1 frequencies of a real signal."},
      {"fft.irfft(x, /, n=None, axis=-1, norm='backward')", fft::irfft,
       "The inverse of rfft. Give n if it is odd."},
      {"fft.hfft(x, /, n=None, axis=-1, norm='backward')", fft::hfft,
       "The real spectrum of a Hermitian signal, from its first half."},
      {"fft.ihfft(x, /, n=None, axis=-1, norm='backward')", fft::ihfft, "The inverse of hfft."},
      {"fft.fftn(x, /, s=None, axes=None, norm='backward')", fft::fftn, "fft along several axes."},
      {"fft.ifftn(x, /, s=None, axes=None, norm='backward')", fft::ifftn, "The inverse of fftn."},
      {"fft.rfftn(x, /, s=None, axes=None, norm='backward')", fft::rfftn,
       "rfft along the last of the axes, and fft along the others."},
      {"fft.irfftn(x, /, s=None, axes=None, norm='backward')", fft::irfftn, "The inverse of rfftn."},
      {"fft.fftfreq(n, /, d=1.0, *, dtype=None, device=None)", fft::fftfreq,
       "The frequencies of fft, for samples d apart."},
      {"fft.rfftfreq(n, /, d=1.0, *, dtype=None, device=None)", fft::rfftfreq,
       "The frequencies of rfft, for samples d apart."},
      {"fft.fftshift(x, /, axes=None)", fft::fftshift, "Moves the zero frequency to the middle."},
      {"fft.ifftshift(x, /, axes=None)", fft::ifftshift, "The inverse of fftshift."},
  };
}

}  // namespace jacana::tools
