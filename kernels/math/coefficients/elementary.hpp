// Written by tools/dev/coefficients/elementary.py. Change and run that script.
// clang-format off
#pragma once

#include <array>
#include <cstdint>

#include "kernels/math/floats/polynomial.hpp"

namespace jacana::kernels::coefficients {

/// log(2).
inline constexpr std::array<double, 2> ln2_f32 = {
    0x1.62e43p-1, -0x1.05c61p-29};
inline constexpr std::array<double, 2> ln2_f64 = {
    0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
inline constexpr Coefficients ln2{ln2_f32, ln2_f64};

/// exp(r) = 1 + r + r^2 P(r) for |r| <= log(2) / 2. Error: 0.06 * 2^-24 and 0.09 * 2^-53.
inline constexpr std::array<double, 5> exp_f32 = {
    0x1.fffffcp-2, 0x1.555492p-3, 0x1.5558fp-5, 0x1.1239fcp-7, 0x1.6a253ap-10};
inline constexpr std::array<double, 10> exp_f64 = {
    0x1.000000000000ap-1, 0x1.55555555554fap-3, 0x1.5555555550865p-5, 0x1.1111111127c77p-7,
    0x1.6c16c1842faf6p-10, 0x1.a01a012a291ddp-13, 0x1.a01999fc071e6p-16, 0x1.71df25ab2be9p-19,
    0x1.28ad82d4c9657p-22, 0x1.ad7f02244024bp-26};
inline constexpr Coefficients exp{exp_f32, exp_f64};

/// The same, for the relative error of exp(r) - 1. Error: 0.29 * 2^-24 and 0.01 * 2^-53.
inline constexpr std::array<double, 5> expm1_f32 = {
    0x1.fffffep-2, 0x1.5554bp-3, 0x1.555674p-5, 0x1.122788p-7, 0x1.6beb84p-10};
inline constexpr std::array<double, 11> expm1_f64 = {
    0x1p-1, 0x1.5555555555559p-3, 0x1.555555555553fp-5, 0x1.111111110f6d1p-7, 0x1.6c16c16c1f03ap-10,
    0x1.a01a01afd802dp-13, 0x1.a01a017be0f0bp-16, 0x1.71ddf8731fdb2p-19, 0x1.27e535e73a2a2p-22,
    0x1.af5e8b3919823p-26, 0x1.1ee903630d558p-29};
inline constexpr Coefficients expm1{expm1_f32, expm1_f64};

/// 1 / log(2).
inline constexpr std::array<double, 2> log2_e_f32 = {
    0x1.715476p+0, 0x1.4ae0cp-26};
inline constexpr std::array<double, 2> log2_e_f64 = {
    0x1.71547652b82fep+0, 0x1.777d0ffda0d24p-56};
inline constexpr Coefficients log2_e{log2_e_f32, log2_e_f64};

/// 1 / log(10).
inline constexpr std::array<double, 2> log10_e_f32 = {
    0x1.bcb7b2p-2, -0x1.5b235ep-27};
inline constexpr std::array<double, 2> log10_e_f64 = {
    0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57};
inline constexpr Coefficients log10_e{log10_e_f32, log10_e_f64};

/// log(2) / log(10), in positive parts.
inline constexpr std::array<double, 2> log10_2_f32 = {
    0x1.344134p-2, 0x1.09f79ep-26};
inline constexpr std::array<double, 2> log10_2_f64 = {
    0x1.34413509f79fep-2, 0x1.e623e2566b02dp-55};
inline constexpr Coefficients log10_2{log10_2_f32, log10_2_f64};

/// 1 / 12.
inline constexpr std::array<double, 2> twelfth_f32 = {
    0x1.555556p-4, -0x1.555556p-29};
inline constexpr std::array<double, 2> twelfth_f64 = {
    0x1.5555555555555p-4, 0x1.5555555555555p-58};
inline constexpr Coefficients twelfth{twelfth_f32, twelfth_f64};

/// log(1 + f) = f + f^2 P(f) for 1 + f within a factor sqrt(2) of 1. Error: 0.57 * 2^-24 and 0.26 * 2^-53.
inline constexpr std::array<double, 8> log_direct_f32 = {
    -0x1.fffffap-2, 0x1.5556f4p-2, -0x1.00049cp-2, 0x1.98d2c8p-3, -0x1.535d08p-3, 0x1.3184b4p-3,
    -0x1.250578p-3, 0x1.65cbdep-4};
inline constexpr std::array<double, 20> log_direct_f64 = {
    -0x1.0000000000003p-1, 0x1.555555555551ep-2, -0x1.fffffffffdcb6p-3, 0x1.99999999a1129p-3,
    -0x1.55555556f1ae1p-3, 0x1.249249227ca18p-3, -0x1.fffffef046eccp-4, 0x1.c71c71bdd510ep-4,
    -0x1.9999c9be2a301p-4, 0x1.745d48a3ff5fap-4, -0x1.55506a0476d16p-4, 0x1.3b0a840bf9ac1p-4,
    -0x1.24dc822e8aa3bp-4, 0x1.11db27984c496p-4, -0x1.fb71a93905f5dp-5, 0x1.cf94ec148ccb5p-5,
    -0x1.d1245463946ddp-5, 0x1.0b72c1f59777p-4, -0x1.ec0a9787acfa7p-5, 0x1.ace042d14a14p-6};
inline constexpr Coefficients log_direct{log_direct_f32, log_direct_f64};

/// log(1 + f) = 2 s + s^3 P(s^2) over the same range, with s = f / (2 + f). Error: 0.01 * 2^-24 and 0.01 *
/// 2^-53.
inline constexpr std::array<double, 3> log_quotient_f32 = {
    0x1.55557ap-1, 0x1.995ed6p-2, 0x1.31e07cp-2};
inline constexpr std::array<double, 7> log_quotient_f64 = {
    0x1.5555555555592p-1, 0x1.999999997ff22p-2, 0x1.24924941e0792p-2, 0x1.c71c52153faf3p-3,
    0x1.74663cb2c4dc9p-3, 0x1.39a1ef7a14ec4p-3, 0x1.2f0370712799ep-3};
inline constexpr Coefficients log_quotient{log_quotient_f32, log_quotient_f64};

/// log(1 + f) = u + u^3 / 12 + u^5 P(u^2), with u = 2 s. The error is magnified 1024 times. Error: 0.15 *
/// 2^-24 and 0.00 * 2^-53.
inline constexpr std::array<double, 3> log_extended_f32 = {
    0x1.999ap-7, 0x1.24527cp-9, 0x1.dfa238p-12};
inline constexpr std::array<double, 8> log_extended_f64 = {
    0x1.9999999999996p-7, 0x1.2492492492f44p-9, 0x1.c71c71c598f99p-12, 0x1.745d1827ef49cp-14,
    0x1.3b13653352705p-16, 0x1.11205e3d76c8ap-18, 0x1.de403c4a9a58fp-21, 0x1.eaadcf911ac06p-23};
inline constexpr Coefficients log_extended{log_extended_f32, log_extended_f64};

/// pi / 2, in positive parts.
inline constexpr std::array<double, 3> half_pi_f32 = {
    0x1.921fb4p+0, 0x1.4442dp-24, 0x1.846988p-48};
inline constexpr std::array<double, 3> half_pi_f64 = {
    0x1.921fb54442d18p+0, 0x1.1a62633145c06p-54, 0x1.c1cd129024e08p-107};
inline constexpr Coefficients half_pi{half_pi_f32, half_pi_f64};

/// 2 / pi in 32-bit words; the binary point follows the first.
inline constexpr std::array<std::uint64_t, 8> two_over_pi_32 = {
    0x0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};

/// 2 / pi in 64-bit words; the binary point follows the first.
inline constexpr std::array<std::uint64_t, 32> two_over_pi_64 = {
    0x0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x6492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab, 0xf0cfbc209af4361d,
    0xa9e391615ee61b08, 0x6599855f14a06840, 0x8dffd8804d732731, 0x6061556ca73a8c9, 0x60e27bc08c6b47c4,
    0x19c367cddce8092a, 0x8359c4768b961ca6, 0xddaf44d15719053e, 0xa5ff07053f7e33e8, 0x32c2de4f98327dbb,
    0xc33d26ef6b1e5ef8};

/// sin(r) = r + r^3 P(r^2) for |r| <= pi / 4. Error: 0.07 * 2^-24 and 0.03 * 2^-53.
inline constexpr std::array<double, 3> sin_f32 = {
    -0x1.555544p-3, 0x1.1106c6p-7, -0x1.991bd8p-13};
inline constexpr std::array<double, 6> sin_f64 = {
    -0x1.5555555555548p-3, 0x1.111111110f732p-7, -0x1.a01a019be98cap-13, 0x1.71de3555a5c94p-19,
    -0x1.ae5e4bf80bf8cp-26, 0x1.5d8b7cd06b341p-33};
inline constexpr Coefficients sin{sin_f32, sin_f64};

/// cos(r) = 1 + r^2 P(r^2) for |r| <= pi / 4. Error: 0.00 * 2^-24 and 0.00 * 2^-53.
inline constexpr std::array<double, 4> cos_f32 = {
    -0x1p-1, 0x1.55554ap-5, -0x1.6c0c1ap-10, 0x1.99e13cp-16};
inline constexpr std::array<double, 7> cos_f64 = {
    -0x1p-1, 0x1.555555555554bp-5, -0x1.6c16c16c15013p-10, 0x1.a01a019c8ed08p-16, -0x1.27e4f7f141546p-22,
    0x1.1ee9db8eae6f8p-29, -0x1.8fa65f0e89d43p-37};
inline constexpr Coefficients cos{cos_f32, cos_f64};

/// atan(t) = t + t^3 P(t^2) for |t| <= 1. Error: 0.33 * 2^-24 and 0.31 * 2^-53.
inline constexpr std::array<double, 8> atan_f32 = {
    -0x1.5554dcp-2, 0x1.9978ecp-3, -0x1.230a8ap-3, 0x1.b4de06p-4, -0x1.354eb4p-4, 0x1.61e7f6p-5,
    -0x1.0c0dap-6, 0x1.7e8e76p-9};
inline constexpr std::array<double, 20> atan_f64 = {
    -0x1.5555555555526p-2, 0x1.99999999955b2p-3, -0x1.249249237ee12p-3, 0x1.c71c717f8b007p-4,
    -0x1.745d11a600a9cp-4, 0x1.3b136602c250ap-4, -0x1.110e4a5b997fap-4, 0x1.e1bb3b0ada24dp-5,
    -0x1.ae5c1112d55cdp-5, 0x1.82d0d86a1d35ap-5, -0x1.59846524558f3p-5, 0x1.2be24d628431cp-5,
    -0x1.e8e203216be3ep-6, 0x1.66b32302a0999p-6, -0x1.c44a1f2d4866fp-7, 0x1.d28c048ea7905p-8,
    -0x1.74547308be525p-9, 0x1.aad8f17cae88fp-11, -0x1.369a223408cc3p-13, 0x1.ad04a76d483e3p-17};
inline constexpr Coefficients atan{atan_f32, atan_f64};

/// asin(t) = t + t^3 P(t^2) for |t| <= 0.5. Error: 0.08 * 2^-24 and 0.13 * 2^-53.
inline constexpr std::array<double, 5> asin_f32 = {
    0x1.5555c8p-3, 0x1.330206p-4, 0x1.747b76p-5, 0x1.8c4118p-6, 0x1.5959eep-5};
inline constexpr std::array<double, 12> asin_f64 = {
    0x1.5555555555391p-3, 0x1.333333336e6a9p-4, 0x1.6db6db4286224p-5, 0x1.f1c72c35a9c54p-6,
    0x1.6e89f4880fd5cp-6, 0x1.1c6bddba7ab42p-6, 0x1.c6fe0a5908032p-7, 0x1.8ec1391baa9acp-7,
    0x1.abdde1822cba7p-8, 0x1.3feb2c46e72a4p-6, -0x1.09c4e38def7e2p-6, 0x1.0568ba278450ep-5};
inline constexpr Coefficients asin{asin_f32, asin_f64};

}  // namespace jacana::kernels::coefficients
