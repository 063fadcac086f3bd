// Written by tools/dev/coefficients/bessel.py. Change and run that script.
// clang-format off
#pragma once

#include <array>
#include <cstdint>

#include "kernels/math/floats/polynomial.hpp"

namespace jacana::kernels::coefficients {

/// i0(x) = 1 + x^2 P(x^2) for |x| <= 10. Error: 0.58 * 2^-24 and 0.34 * 2^-53.
inline constexpr std::array<double, 11> i0_f32 = {
    0x1p-2, 0x1.fffffep-7, 0x1.c71c98p-12, 0x1.c71a64p-18, 0x1.235362p-24, 0x1.027d6p-31, 0x1.55fd8cp-39,
    0x1.3cbcb4p-47, 0x1.5412eap-55, 0x1.ba488ep-67, 0x1.d0a9e2p-72};
inline constexpr std::array<double, 16> i0_f64 = {
    0x1.ffffffffffffep-3, 0x1.0000000000021p-6, 0x1.c71c71c71c19dp-12, 0x1.c71c71c72367p-18,
    0x1.234567895c0ecp-24, 0x1.02e85c0d10d25p-31, 0x1.522a43a0d142cp-39, 0x1.522a4867d161p-47,
    0x1.0b3108518f8dep-55, 0x1.5603cece1396dp-64, 0x1.69b3ad4048c06p-73, 0x1.42401eb73b713p-82,
    0x1.e034c5e26f834p-92, 0x1.57941c97b9cfep-101, 0x1.e073d9841fa31p-112, 0x1.5a57784fe75f4p-120};
inline constexpr Coefficients i0{i0_f32, i0_f64};

/// i1(x) = x (1/2 + x^2 P(x^2)) for |x| <= 10. Error: 0.03 * 2^-24 and 0.26 * 2^-53.
inline constexpr std::array<double, 11> i1_f32 = {
    0x1p-4, 0x1.555554p-9, 0x1.c71c98p-15, 0x1.6c152ep-21, 0x1.846d66p-28, 0x1.277cdp-35, 0x1.5543ecp-43,
    0x1.1d9e96p-51, 0x1.036464p-59, 0x1.43bb1ap-70, 0x1.1b6502p-76};
inline constexpr std::array<double, 16> i1_f64 = {
    0x1.fffffffffffffp-5, 0x1.555555555557p-9, 0x1.c71c71c71c361p-15, 0x1.6c16c16c1ad74p-21,
    0x1.845c8a0c925c2p-28, 0x1.27e4fb7bb29a9p-35, 0x1.522a43ae135edp-43, 0x1.2c975c4bfce3dp-51,
    0x1.ab81ae0d4c338p-60, 0x1.f1799e5e83a67p-69, 0x1.e246fce8eb3fcp-78, 0x1.8c92ba4573fb9p-87,
    0x1.128f58621bd43p-96, 0x1.6dbad89e725f2p-106, 0x1.e4c0ae2331732p-117, 0x1.4498eca7db3f6p-125};
inline constexpr Coefficients i1{i1_f32, i1_f64};

/// i0e(x) = P(1 / x) / sqrt(x) for x >= 10. Error: 0.48 * 2^-24 and 2.43 * 2^-53.
inline constexpr std::array<double, 5> i0_far_f32 = {
    0x1.988454p-2, 0x1.987ab4p-5, 0x1.d067f2p-6, 0x1.75eb98p-6, 0x1.8a92ep-4};
inline constexpr std::array<double, 21> i0_far_f64 = {
    0x1.9884533d43651p-2, 0x1.9884533d3c4d9p-5, 0x1.cb94ddef6e788p-6, 0x1.deba761cb7b1bp-6,
    0x1.6edd02bce8c02p-5, 0x1.5629a27d57f5cp-4, 0x1.0ab8562861e8dp+0, -0x1.051fcbb582bdp+6,
    0x1.e9be7cadf6ae4p+11, -0x1.551693604f0d5p+17, 0x1.6bd923cd6ed7cp+22, -0x1.2c7a2fb623bbep+27,
    0x1.8299b3ce59d6ep+31, -0x1.83ccfe999c729p+35, 0x1.2ddb5a3e914ccp+39, -0x1.68845bfd8c0bep+42,
    0x1.43ad79eef528ep+45, -0x1.a64163b8bc4b7p+47, 0x1.79680bb362c8fp+49, -0x1.9d0a75d1b929ep+50,
    0x1.a1292232ce61p+50};
inline constexpr Coefficients i0_far{i0_far_f32, i0_far_f64};

/// i1e(x) = P(1 / x) / sqrt(x) for x >= 10. Error: 0.78 * 2^-24 and 2.55 * 2^-53.
inline constexpr std::array<double, 5> i1_far_f32 = {
    0x1.988452p-2, -0x1.325f86p-3, -0x1.828952p-5, -0x1.05b346p-5, -0x1.01e99ap-3};
inline constexpr std::array<double, 21> i1_far_f64 = {
    0x1.9884533d43651p-2, -0x1.32633e6df445cp-3, -0x1.7efc0de614a26p-5, -0x1.4f1cd41fc5139p-5,
    -0x1.d6f2f6231c15dp-5, -0x1.dee568fce8d0ep-4, 0x1.aea5fe9d62dep-2, -0x1.b8396e8e7529fp+5,
    0x1.847025908b6adp+11, -0x1.0526d490dfa18p+17, 0x1.0bb30532ea2b2p+22, -0x1.a7cc7ea47e6d6p+26,
    0x1.04a945786c54bp+31, -0x1.f2ff4e5b90b6dp+34, 0x1.723a21ef34741p+38, -0x1.a5905aa546a09p+41,
    0x1.69858ce6ae2b1p+44, -0x1.c42fc33050d1fp+46, 0x1.85ae648cd5f66p+48, -0x1.9e1c9de5ad9f8p+49,
    0x1.995593673e78cp+49};
inline constexpr Coefficients i1_far{i1_far_f32, i1_far_f64};

/// x i0e'(x) = P(1 / x) / sqrt(x) for x >= 10. Error: 0.78 * 2^-24 and 23.16 * 2^-53.
inline constexpr std::array<double, 6> i0e_slope_far_f32 = {
    -0x1.988452p-3, -0x1.32691ap-4, -0x1.1d0392p-4, -0x1.efff1ep-4, 0x1.3c7ce2p-4, -0x1.1109ccp+1};
inline constexpr std::array<double, 25> i0e_slope_far_f64 = {
    -0x1.9884533d43651p-3, -0x1.32633e6defffbp-4, -0x1.1f3d0a9a516a6p-4, -0x1.a2e375804fa13p-4,
    -0x1.9c8651cf4d572p-3, -0x1.e79a3afc64917p-2, -0x1.4e0a6eebcd45bp+2, 0x1.badde5b8c4b25p+8,
    -0x1.37223da120892p+15, 0x1.492f0573bb53dp+21, -0x1.0f8a16378d78bp+27, 0x1.62a0c3622cff5p+32,
    -0x1.72db5fa53a942p+37, 0x1.38f60063acf27p+42, -0x1.ac2735207635ep+46, 0x1.db7354367b48ap+50,
    -0x1.abcb7c95156bfp+54, 0x1.363bff7672f31p+58, -0x1.6736a4a5ee849p+61, 0x1.470c187e8dc0ap+64,
    -0x1.c97b9f1c8d58cp+66, 0x1.da05d75ff1e6p+68, -0x1.567465ed7a46p+70, 0x1.33cdf4ea0cf03p+71,
    -0x1.030a676c484ep+71};
inline constexpr Coefficients i0e_slope_far{i0e_slope_far_f32, i0e_slope_far_f64};

}  // namespace jacana::kernels::coefficients
