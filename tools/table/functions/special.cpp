#include "jacana/special.hpp"

#include "tools/table/entry.hpp"

namespace jacana::tools {

Entries special_functions() {
  return {
      {"special.gamma(x, /)", special::gamma, "The gamma function."},
      {"special.gammaln(x, /)", special::gammaln, "log(abs(gamma(x)))."},
      {"special.digamma(x, /)", special::digamma, "The derivative of gammaln."},
      {"special.polygamma(n, x)", special::polygamma, "Derivative number n of digamma."},
      {"special.zeta(x, q=None)", special::zeta,
       "Hurwitz's zeta function, or Riemann's without q. It has no derivative by x."},
      {"special.betaln(a, b, /)", special::betaln, "log(abs(beta(a, b)))."},
      {"special.gammainc(a, x, /)", special::gammainc,
       "The regularised lower incomplete gamma function. It has no derivative by a."},
      {"special.gammaincc(a, x, /)", special::gammaincc, "1 - gammainc(a, x), accurate in the tail."},
      {"special.betainc(a, b, x, /)", special::betainc,
       "The regularised incomplete beta function. It has no derivative by a or b."},
      {"special.erf(x, /)", special::erf, "The error function."},
      {"special.erfc(x, /)", special::erfc, "1 - erf(x), accurate in the tail."},
      {"special.erfcx(x, /)", special::erfcx, "exp(x**2) * erfc(x), without overflow."},
      {"special.erfinv(x, /)", special::erfinv, "The inverse of erf."},
      {"special.ndtr(x, /)", special::ndtr, "The standard normal distribution function."},
      {"special.log_ndtr(x, /)", special::log_ndtr, "log(ndtr(x)), accurate in both tails."},
      {"special.ndtri(p, /)", special::ndtri, "The inverse of ndtr."},
      {"special.expit(x, /)", special::expit, "The logistic function 1 / (1 + exp(-x))."},
      {"special.logit(p, /)", special::logit, "log(p / (1 - p)), the inverse of expit."},
      {"special.xlogy(x, y, /)", special::xlogy, "x * log(y), and 0 where x is 0."},
      {"special.xlog1py(x, y, /)", special::xlog1py, "x * log1p(y), and 0 where x is 0."},
      {"special.i0(x, /)", special::i0, "The modified Bessel function of order 0."},
      {"special.i1(x, /)", special::i1, "The modified Bessel function of order 1."},
      {"special.i0e(x, /)", special::i0e, "exp(-abs(x)) * i0(x), without overflow."},
      {"special.i1e(x, /)", special::i1e, "exp(-abs(x)) * i1(x), without overflow."},
  };
}

}  // namespace jacana::tools
