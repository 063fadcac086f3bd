// Written by tools/dev/coefficients/gamma.py. Change and run that script.
// clang-format off
#pragma once

#include <array>
#include <cstdint>

#include "kernels/math/floats/polynomial.hpp"

namespace jacana::kernels::coefficients {

/// The positive root of digamma.
inline constexpr std::array<double, 2> digamma_root_f32 = {
    0x1.762d86p+0, 0x1.ab5f2p-27};
inline constexpr std::array<double, 2> digamma_root_f64 = {
    0x1.762d86356be3fp+0, 0x1.b86a722197829p-54};
inline constexpr Coefficients digamma_root{digamma_root_f32, digamma_root_f64};

/// log(x!) = x (x - 1) R(x) for x in [0, 8]. Error: 1.54 * 2^-24 and 1.55 * 2^-53.
inline constexpr std::array<double, 5> log_factorial_numerator_f32 = {
    0x1.2788cep-1, 0x1.58ab86p-1, 0x1.946856p-3, 0x1.a7df4ep-7, 0x1.7508ep-15};
inline constexpr std::array<double, 10> log_factorial_numerator_f64 = {
    0x1.2788cfc6fb619p-1, 0x1.c120a8e89b23fp+0, 0x1.0bdc4dcda49c7p+1, 0x1.40270f0fae867p+0,
    0x1.976a9bc7f3802p-2, 0x1.108d338b661efp-4, 0x1.657691be9b03dp-8, 0x1.8b6e41c3bde9bp-13,
    0x1.064915591e1d6p-19, 0x1.3ef4b23b0b21dp-30};
inline constexpr Coefficients log_factorial_numerator{log_factorial_numerator_f32, log_factorial_numerator_f64};

/// Its denominator.
inline constexpr std::array<double, 5> log_factorial_denominator_f32 = {
    0x1p+0, 0x1.975534p+0, 0x1.7f70aep-1, 0x1.c89c4ep-4, 0x1.ed945ap-9};
inline constexpr std::array<double, 10> log_factorial_denominator_f64 = {
    0x1p+0, 0x1.bb6e9f2c4949fp+1, 0x1.34ff9016075ccp+2, 0x1.be0775c0965ecp+1, 0x1.66a87be9c77cbp+0,
    0x1.43463f43649a7p-2, 0x1.3a3281673d849p-5, 0x1.2d7f2af7e7406p-9, 0x1.e0cf8eb321385p-15,
    0x1.ab5cb4a6eb387p-22};
inline constexpr Coefficients log_factorial_denominator{log_factorial_denominator_f32, log_factorial_denominator_f64};

/// digamma(x) = (x - root) R(x) / x over the same range. Error: 1.78 * 2^-24 and 3.45 * 2^-53.
inline constexpr std::array<double, 5> digamma_numerator_f32 = {
    0x1.5e4b1ap-1, 0x1.ea4312p+0, 0x1.34a0a6p+0, 0x1.94f07ap-3, 0x1.75b098p-8};
inline constexpr std::array<double, 9> digamma_numerator_f64 = {
    0x1.5e4b1810ad60fp-1, 0x1.348f9874cff1bp+1, 0x1.5719f7957d7a3p+1, 0x1.53321b4e4fce1p+0,
    0x1.4a45e41bd36a9p-2, 0x1.3de7ea1630667p-5, 0x1.1899c0a5f2c1fp-9, 0x1.7793ff57efae6p-15,
    0x1.d28b302fa67d4p-23};
inline constexpr Coefficients digamma_numerator{digamma_numerator_f32, digamma_numerator_f64};

/// Its denominator.
inline constexpr std::array<double, 5> digamma_denominator_f32 = {
    0x1p+0, 0x1.89aba8p+0, 0x1.355f4cp-1, 0x1.0043c4p-4, 0x1.1258a2p-10};
inline constexpr std::array<double, 9> digamma_denominator_f64 = {
    0x1p+0, 0x1.218badc617bddp+1, 0x1.d8b2690f2e271p+0, 0x1.6b23389148258p-1, 0x1.19b5b1668a298p-3,
    0x1.b2d12a41b537ap-7, 0x1.30be1e4032d2cp-11, 0x1.393e79403dc68p-17, 0x1.0ceaac8725b3dp-25};
inline constexpr Coefficients digamma_denominator{digamma_denominator_f32, digamma_denominator_f64};

/// trigamma(x) = 1 / x^2 + R(x) over the same range. Error: 0.45 * 2^-24 and 0.53 * 2^-53.
inline constexpr std::array<double, 5> trigamma_numerator_f32 = {
    0x1.a51a66p+0, 0x1.94bebep+1, 0x1.183df4p+1, 0x1.174434p-1, 0x1.a0918cp-23};
inline constexpr std::array<double, 9> trigamma_numerator_f64 = {
    0x1.a51a6625307d3p+0, 0x1.42733061e696cp+2, 0x1.ae5385165d371p+2, 0x1.42ffded0ff891p+2,
    0x1.267e052529c8fp+1, 0x1.46e99c17fbde7p-1, 0x1.9addb06445e59p-4, 0x1.c5d05e288cd1p-8,
    0x1.4de0477546cdbp-46};
inline constexpr Coefficients trigamma_numerator{trigamma_numerator_f32, trigamma_numerator_f64};

/// Its denominator.
inline constexpr std::array<double, 5> trigamma_denominator_f32 = {
    0x1p+0, 0x1.b1217cp+1, 0x1.135e62p+2, 0x1.3b2474p+1, 0x1.1744eap-1};
inline constexpr std::array<double, 9> trigamma_denominator_f64 = {
    0x1p+0, 0x1.219050796900ep+2, 0x1.173d8fdba6254p+3, 0x1.2d32908bdfc65p+3, 0x1.8fc2821c95d98p+2,
    0x1.5063ad6000a97p+1, 0x1.60e319ddd37aap-1, 0x1.a90c335344a8dp-4, 0x1.c5d05e29d0067p-8};
inline constexpr Coefficients trigamma_denominator{trigamma_denominator_f32, trigamma_denominator_f64};

/// 1 / f! = 1 + f (1 - f) P(f) for f in [0, 1]. Error: 0.02 * 2^-24 and 0.04 * 2^-53.
inline constexpr std::array<double, 7> inverse_factorial_f32 = {
    0x1.2788ccp-1, -0x1.422fccp-4, -0x1.ee643ep-4, 0x1.792a26p-5, 0x1.ae3b4ap-9, -0x1.67ab86p-8,
    0x1.1ec6b2p-10};
inline constexpr std::array<double, 14> inverse_factorial_f64 = {
    0x1.2788cfc6fb618p-1, -0x1.423382fda1d62p-4, -0x1.ee3e777abd1bp-4, 0x1.77cbd938b8e49p-5,
    0x1.e1cc8effed94p-9, -0x1.85af9ac56f225p-8, 0x1.4da874bd19e17p-10, 0x1.c3811b4b44a48p-14,
    -0x1.c362b91aa64e1p-14, 0x1.5773e91ea4c08p-16, 0x1.393ec024639f7p-22, -0x1.f25399d044f82p-21,
    0x1.aa5b3ed1ae7f3p-23, -0x1.1eae624ebff75p-26};
inline constexpr Coefficients inverse_factorial{inverse_factorial_f32, inverse_factorial_f64};

/// log(2 pi).
inline constexpr std::array<double, 2> log_two_pi_f32 = {
    0x1.d67f1cp+0, 0x1.0c97d6p-25};
inline constexpr std::array<double, 2> log_two_pi_f64 = {
    0x1.d67f1c864beb5p+0, -0x1.65b5a1b7ff5dfp-54};
inline constexpr Coefficients log_two_pi{log_two_pi_f32, log_two_pi_f64};

/// gammaln(x) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x^2) / x for x >= 8. Error: 0.03 * 2^-24 and
/// 0.02 * 2^-53.
inline constexpr std::array<double, 2> stirling_f32 = {
    0x1.555546p-4, -0x1.6a1556p-9};
inline constexpr std::array<double, 6> stirling_f64 = {
    0x1.5555555555545p-4, -0x1.6c16c16b2d191p-9, 0x1.a019fa3182454p-11, -0x1.380d03cd14c2fp-11,
    0x1.b68b915897388p-11, -0x1.ac2c7db911a49p-10};
inline constexpr Coefficients stirling{stirling_f32, stirling_f64};

/// digamma(x) = log(x) - 1 / (2 x) - P(1 / x^2) / x^2 for x >= 8. Error: 0.01 * 2^-24 and 0.02 * 2^-53.
inline constexpr std::array<double, 2> digamma_far_f32 = {
    0x1.5554e8p-4, -0x1.0e4a3p-7};
inline constexpr std::array<double, 6> digamma_far_f64 = {
    0x1.5555555555339p-4, -0x1.1111110be1144p-7, 0x1.04102fff2d27fp-8, -0x1.11042aea46fa7p-8,
    0x1.eb7d264b398a3p-8, -0x1.1af5ed0fcba23p-6};
inline constexpr Coefficients digamma_far{digamma_far_f32, digamma_far_f64};

/// trigamma(x) = 1 / x + 1 / (2 x^2) + P(1 / x^2) / x^3 for x >= 8. Error: 0.06 * 2^-24 and 0.23 * 2^-53.
inline constexpr std::array<double, 2> trigamma_far_f32 = {
    0x1.55541p-3, -0x1.0ced4p-5};
inline constexpr std::array<double, 6> trigamma_far_f64 = {
    0x1.5555555554723p-3, -0x1.111110ff97e6p-5, 0x1.8618281665ee5p-6, -0x1.10fb3e75661e6p-5,
    0x1.320f3b88f4c94p-4, -0x1.9b24f8b2cc1aap-3};
inline constexpr Coefficients trigamma_far{trigamma_far_f32, trigamma_far_f64};

/// The Bernoulli numbers B(2 k) over (2 k)!, from k = 1.
inline constexpr std::array<double, 5> euler_maclaurin_f32 = {
    0x1.555556p-4, -0x1.6c16c2p-10, 0x1.1566acp-15, -0x1.bbd77ap-21, 0x1.66a8f2p-26};
inline constexpr std::array<double, 12> euler_maclaurin_f64 = {
    0x1.5555555555555p-4, -0x1.6c16c16c16c17p-10, 0x1.1566abc011567p-15, -0x1.bbd779334ef0bp-21,
    0x1.66a8f2bf70ebep-26, -0x1.22805d644267fp-31, 0x1.d6db2c4e09162p-37, -0x1.7da4e1f79955cp-42,
    0x1.355871d652e9ep-47, -0x1.f57d968caacf1p-53, 0x1.967e1f09c376fp-58, -0x1.497d9033a2b5cp-63};
inline constexpr Coefficients euler_maclaurin{euler_maclaurin_f32, euler_maclaurin_f64};

/// C_0(eta) of the uniform expansion of the incomplete gamma function, for float64.
inline constexpr std::array<double, 15> uniform_0 = {
    -0x1.5555555555555p-2, 0x1.5555555555555p-4, -0x1.e573ac901e574p-7, 0x1.2f684bda12f68p-10,
    0x1.71de3a556c734p-12, -0x1.76e06fec7273bp-13, 0x1.48c5892f7cd83p-15, -0x1.255370652afc1p-19,
    -0x1.f1b22f594c6b5p-20, 0x1.bd6d21e4b4109p-21, -0x1.7b5f9a2d0465cp-23, 0x1.ccf5ceb7f0d9fp-28,
    0x1.6097d55c37c1cp-27, -0x1.2d2197c7a2faap-28, 0x1.f6e66d24d5c8ap-31};

/// C_1(eta) of the uniform expansion of the incomplete gamma function, for float64.
inline constexpr std::array<double, 13> uniform_1 = {
    -0x1.e573ac901e574p-10, -0x1.c71c71c71c71cp-9, 0x1.5ac056b015acp-9, -0x1.0394f6f09e723p-10,
    0x1.af83440e53dbcp-13, -0x1.af83440e53dbcp-22, -0x1.2fa4ae89e5afp-16, 0x1.00a9cabd6b83ep-17,
    -0x1.b0bdfcc629cbap-20, 0x1.3f59230a8357cp-28, 0x1.280f2cde3f847p-23, -0x1.ee23d0cba8aeep-25,
    0x1.9aa7a30de114cp-27};

/// C_2(eta) of the uniform expansion of the incomplete gamma function, for float64.
inline constexpr std::array<double, 11> uniform_2 = {
    0x1.0ee643b990ee6p-8, -0x1.5f7268edab4c8p-9, 0x1.948b0fcd6e9ep-11, 0x1.0db20a88f4696p-19,
    -0x1.c253efaa1a932p-14, 0x1.bbf43daf4fe53p-15, -0x1.ac2d05890f2c3p-17, 0x1.26154ae39151dp-25,
    0x1.7058929663937p-20, -0x1.522cb05171911p-21, 0x1.32ac81c15d3d7p-23};

/// C_3(eta) of the uniform expansion of the incomplete gamma function, for float64.
inline constexpr std::array<double, 9> uniform_3 = {
    0x1.547d93b34e2b6p-11, 0x1.e13ce465fa859p-13, -0x1.ebfb188b7cap-12, 0x1.18b9b5bf2d984p-12,
    -0x1.3d2a3a29b5d9dp-14, -0x1.0152a1871f27ap-22, 0x1.73df462204ef4p-17, -0x1.7cd6f27b3f02p-18,
    0x1.7e0201539310ep-20};

/// C_4(eta) of the uniform expansion of the incomplete gamma function, for float64.
inline constexpr std::array<double, 7> uniform_4 = {
    -0x1.c3e0b02da7bf9p-11, 0x1.9b0ff6874f2c4p-11, -0x1.3999a85a4237ap-12, -0x1.88f2ae1def9dp-20,
    0x1.16908b48ce058p-14, -0x1.4ce3fd902bcadp-15, 0x1.7db4c02846e81p-17};

/// C_5(eta) of the uniform expansion of the incomplete gamma function, for float64.
inline constexpr std::array<double, 5> uniform_5 = {
    -0x1.6128ac5a4fa71p-12, -0x1.247604839c038p-14, 0x1.22be87360ef1fp-12, -0x1.a2042c5148e27p-13,
    0x1.1d1e9cb24760bp-14};

/// C_6(eta) of the uniform expansion of the incomplete gamma function, for float64.
inline constexpr std::array<double, 3> uniform_6 = {
    0x1.168ef1b0931c8p-11, -0x1.36773bdb97b48p-11, 0x1.1c0950d3ecb9dp-12};

/// All of them.
inline constexpr std::array<std::span<const double>, 7> uniform = {
    uniform_0, uniform_1, uniform_2, uniform_3, uniform_4, uniform_5, uniform_6};

}  // namespace jacana::kernels::coefficients
