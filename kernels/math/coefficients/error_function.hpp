// Written by tools/dev/coefficients/error_function.py. Change and run that script.
// clang-format off
#pragma once

#include <array>
#include <cstdint>

#include "kernels/math/floats/polynomial.hpp"

namespace jacana::kernels::coefficients {

/// erf(x) = x + x P(x^2) for |x| <= 1. Error: 0.03 * 2^-24 and 0.33 * 2^-53.
inline constexpr std::array<double, 7> erf_f32 = {
    0x1.06eba8p-3, -0x1.81273ep-2, 0x1.ce2ce6p-4, -0x1.b7f71ap-6, 0x1.53f22cp-8, -0x1.a351cp-11,
    0x1.477368p-14};
inline constexpr std::array<double, 12> erf_f64 = {
    0x1.06eba8214db68p-3, -0x1.812746b03799dp-2, 0x1.ce2f21a03f8b5p-4, -0x1.b82ce311a9528p-6,
    0x1.565bcceecf8dcp-8, -0x1.c02daeb44e178p-11, 0x1.f9a2964ef3935p-14, -0x1.f4c8260127e27p-17,
    0x1.b96ada217e1fdp-20, -0x1.5b885d543eae6p-23, 0x1.d3b8f4b1b2b45p-27, -0x1.a1b33d5388203p-31};
inline constexpr Coefficients erf{erf_f32, erf_f64};

/// erfcx(x) = P((x - 2.5) / (x + 2.5)) / (x + 2.5) for x >= 0. Error: 0.79 * 2^-24 and 0.90 * 2^-53.
inline constexpr std::array<double, 11> erfcx_f32 = {
    0x1.0dd508p+0, -0x1.9bfb56p-1, 0x1.d0cefp-2, -0x1.5eb828p-3, 0x1.d09c6cp-6, 0x1.12b912p-7, -0x1.3a91eap-8,
    -0x1.b31e58p-12, 0x1.5b338p-11, 0x1.cd1bd4p-16, -0x1.2b28bep-14};
inline constexpr std::array<double, 26> erfcx_f64 = {
    0x1.0dd50785280a5p+0, -0x1.9bfb53c4039d5p-1, 0x1.d0cedcb8c9048p-2, -0x1.5eb8eba1e0114p-3,
    0x1.d0acf691f4a11p-6, 0x1.1305f565e862ap-7, -0x1.3bcdce396b5ebp-8, -0x1.cc8b130ceb24ap-12,
    0x1.7069f425f58dfp-11, 0x1.e91f3a7ad31d7p-15, -0x1.d84c72ccae34ep-14, -0x1.47b3611b2f74ap-16,
    0x1.3215d008f93a5p-16, 0x1.c54bd7db27cd5p-18, -0x1.38ed79f916a92p-19, -0x1.075db3a408617p-19,
    -0x1.0369d28e00488p-27, 0x1.de7e5013c691p-22, 0x1.2cc76cbe3c6bbp-23, -0x1.1a7ae390a0fa5p-24,
    -0x1.d213772317de3p-25, 0x1.47d8a174fafafp-30, 0x1.8de5b325ffedfp-27, 0x1.013c9144dac71p-29,
    -0x1.434d2ab58de23p-30, -0x1.4dc41cf1bc087p-32};
inline constexpr Coefficients erfcx{erfcx_f32, erfcx_f64};

/// erfinv(y) = y R(w) for w = -log(1 - y^2) up to 6.25. Error: 0.50 * 2^-24 and 2.15 * 2^-53.
inline constexpr std::array<double, 5> erfinv_numerator_f32 = {
    0x1.c5bf8ap-1, 0x1.55480cp-2, 0x1.02f17p-4, 0x1.ef0c98p-8, 0x1.07b538p-11};
inline constexpr std::array<double, 9> erfinv_numerator_f64 = {
    0x1.c5bf891b4ef6cp-1, 0x1.7d10f591fc6c5p-2, 0x1.a271b359284d2p-4, 0x1.4fd38426d961fp-6,
    0x1.8fe15dd58fdc2p-9, 0x1.6979beaf1be0bp-12, 0x1.e5f825dd0e13fp-16, 0x1.bdcbb9ece8ccap-20,
    0x1.b48570a1cb875p-25};
inline constexpr Coefficients erfinv_numerator{erfinv_numerator_f32, erfinv_numerator_f64};

/// Its denominator.
inline constexpr std::array<double, 5> erfinv_denominator_f32 = {
    0x1p+0, 0x1.d40d1ap-4, 0x1.d109fp-6, 0x1.262fc6p-9, 0x1.9ea658p-15};
inline constexpr std::array<double, 9> erfinv_denominator_f64 = {
    0x1p+0, 0x1.43cf2d28acf97p-3, 0x1.f27a00a1a899dp-5, 0x1.fd64aed463833p-8, 0x1.3434770a824eap-10,
    0x1.cf59232e214b1p-14, 0x1.ddb0e83833069p-18, 0x1.90f5febd6f721p-22, 0x1.95b89a297ef9fp-29};
inline constexpr Coefficients erfinv_denominator{erfinv_denominator_f32, erfinv_denominator_f64};

/// erfinv(y) = s R(s - 2.5) beyond, with s^2 = -log(1 - y), as far as 1 - y can be subnormal. Error: 0.49 *
/// 2^-24 and 0.56 * 2^-53.
inline constexpr std::array<double, 5> erfinv_tail_numerator_f32 = {
    0x1.c1088ep-1, 0x1.a8933cp-1, 0x1.092ea8p-2, 0x1.dcd82p-6, 0x1.c9bea2p-11};
inline constexpr std::array<double, 10> erfinv_tail_numerator_f64 = {
    0x1.c1088d375409ap-1, 0x1.9010543fd516ap+0, 0x1.289a3f40d9fa6p+0, 0x1.d692e19291afcp-2,
    0x1.abfaec860a6aep-4, 0x1.be12d4692eccep-7, 0x1.fda48b6f3c113p-11, 0x1.245d6731cd47dp-15,
    0x1.1fc7e56d24472p-21, 0x1.5621dab10136bp-29};
inline constexpr Coefficients erfinv_tail_numerator{erfinv_tail_numerator_f32, erfinv_tail_numerator_f64};

/// Its denominator.
inline constexpr std::array<double, 5> erfinv_tail_denominator_f32 = {
    0x1p+0, 0x1.bc6c04p-1, 0x1.0b6398p-2, 0x1.dcf226p-6, 0x1.c9bad2p-11};
inline constexpr std::array<double, 10> erfinv_tail_denominator_f64 = {
    0x1p+0, 0x1.b4518982d6e83p+0, 0x1.38da0e81d4f9ap+0, 0x1.e47b1284dc17ap-2, 0x1.b1c702cae5567p-4,
    0x1.c051ca7af74cep-7, 0x1.fe5c5eb6f8785p-11, 0x1.246f8f268c75ap-15, 0x1.1fc8536f9d8e3p-21,
    0x1.5621be4cfd3bap-29};
inline constexpr Coefficients erfinv_tail_denominator{erfinv_tail_denominator_f32, erfinv_tail_denominator_f64};

}  // namespace jacana::kernels::coefficients
