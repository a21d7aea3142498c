// Written by scripts/fit_maths.sollya. Coefficients start with the constant term.
#pragma once

#include <cstdint>

#include "codegen/maths/toolkit.h"

namespace ingot::codegen::maths {

// (exp(r) - 1) / r, for |r| <= ln(2) / 2.
inline const Polynomial kExp{
    // Good to 23 bits.
    {0x1.fffff6p-1, 0x1.fffdc6p-2, 0x1.555a68p-3, 0x1.573a3ap-5, 0x1.0fa8eep-7},
    // Good to 58 bits.
    {0x1p0, 0x1.000000000000bp-1, 0x1.55555555554b5p-3, 0x1.55555555501ecp-5, 0x1.111111112f561p-7,
     0x1.6c16c1854cc43p-10, 0x1.a01a011255a4fp-13, 0x1.a019977907e15p-16, 0x1.71df480942d55p-19,
     0x1.28af82818b9b1p-22, 0x1.ad5a479f03f85p-26},
};

// (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2.
inline const Polynomial kExpm1{
    // Good to 26 bits.
    {0x1p-1, 0x1.5554bp-3, 0x1.555488p-5, 0x1.1227e8p-7, 0x1.6d982ap-10},
    // Good to 55 bits.
    {0x1.0000000000005p-1, 0x1.555555555555cp-3, 0x1.55555555521b3p-5, 0x1.111111110e6fcp-7,
     0x1.6c16c17f1243cp-10, 0x1.a01a01b5d2e8bp-13, 0x1.a019a6e156c9dp-16, 0x1.71ddea000a163p-19,
     0x1.28a25dd307b1p-22, 0x1.af76ce4cabda9p-26},
};

// (tanh(r) - r) / r^3 in r^2, for |r| <= ln(2) / 4.
inline const Polynomial kTanh{
    // Good to 24 bits.
    {-0x1.554ffp-2, 0x1.0c821ap-3},
    // Good to 57 bits.
    {-0x1.55555555554bdp-2, 0x1.11111110e0dc7p-3, -0x1.ba1ba11762502p-5, 0x1.664eca27643bbp-6,
     -0x1.223c8659666f7p-7, 0x1.c386f6e699f0ap-9},
};

// (2 atanh(s) - 2 s) / s^3 in s^2, for |s| <= 3 - sqrt(8).
inline const Polynomial kLog{
    // Good to 29 bits.
    {0x1.55557ap-1, 0x1.995eb8p-2, 0x1.31e34cp-2},
    // Good to 58 bits.
    {0x1.5555555555592p-1, 0x1.999999997fd7cp-2, 0x1.24924941f4b49p-2, 0x1.c71c52064402cp-3,
     0x1.74663f9551815p-3, 0x1.39a1a84fc5f88p-3, 0x1.2f06266c7f9afp-3},
};

// (2 atanh(s) - 2 s - 2 s^3 / 3) / s^5 in s^2, on the same range.
inline const Polynomial kLogTail{
    {},
    // Good to 72 bits.
    {0x1.9999999999996p-2, 0x1.2492492493036p-2, 0x1.c71c71c5804c4p-3, 0x1.745d183260256p-3,
     0x1.3b1362b28249cp-3, 0x1.1120b627cf676p-3, 0x1.de335ba37bf88p-4, 0x1.eb11cea42addep-4},
};

// -log(erfc(a)) / a - 1, for a up to 4 and 6.
inline const Polynomial kErf{
    // Good to 23 bits.
    {0x1.06ebbp-3, 0x1.45f274p-1, 0x1.a52a68p-4, -0x1.3d09dep-6, 0x1.0350fep-12, 0x1.40448cp-10,
     -0x1.8488f4p-12, 0x1.49c448p-15},
    // Good to 52 bits.
    {0x1.06eba8214db63p-3,   0x1.45f306dc9ca67p-1,   0x1.a4f4e2a17d992p-4,   -0x1.396685810aeccp-6,
     -0x1.b6b6fddf1a4f4p-13, 0x1.bca6e5374b854p-10,  -0x1.35695e5af6472p-11, 0x1.b3eed73a5352fp-16,
     0x1.0d6032cdcb572p-14,  -0x1.ea0ba7cba6e8fp-16, 0x1.62be744cfe90cp-19,  0x1.f3b6f3d53ef95p-19,
     -0x1.576e248df8df2p-19, 0x1.f6c50c8769ea1p-21,  -0x1.cff61ad059483p-23, 0x1.af9e84c308e7cp-26,
     0x1.5ebe016086e68p-29,  -0x1.042acea390b68p-29, 0x1.f0d04a1cd7b15p-32,  -0x1.1e37fb4b994b2p-34,
     0x1.a2c3759932f8dp-38,  -0x1.6909762d93ec9p-42, 0x1.191c9e2af021bp-47},
};

// ((1 + 2 a) exp(a^2) erfc(a) - 1) / t in t - 1/2, with t = a / (a + 2) and a up to 10.1 and 27.3.
inline const Polynomial kErfc{
    // Good to 25 bits.
    {0x1.1ba03ap-1, -0x1.7a9dbep0, 0x1.a13338p0, -0x1.44dbeep-1, -0x1.dcbd56p-2, 0x1.a943a2p-2, 0x1.18f48p-2,
     -0x1.b2e99p-3, -0x1.a4b53ep-3},
    // Good to 57 bits.
    {0x1.1ba03889de54ep-1,  -0x1.7a9db38f9e6dap0,  0x1.a133a8600a92bp0,   -0x1.44e6292ca0866p-1,
     -0x1.dd15b0d3cd926p-2, 0x1.aba6f99ec88dbp-2,  0x1.1ffdbefcc7773p-2,  -0x1.e56ac1b7113fbp-3,
     -0x1.165f7e60e22e5p-2, 0x1.4157333d3d62p-4,   0x1.101cad54eda0dp-2,  0x1.651ec20cc5682p-4,
     -0x1.7e66dca079b61p-3, -0x1.c95990bc18d9fp-3, 0x1.0eaacf3947967p-8,  0x1.e0dbdce065ba2p-3,
     0x1.c02d4c61ec7ebp-3,  -0x1.53d4602c9b8bbp-5, -0x1.3a3696e7f868ep-2, -0x1.1e335fcb46b08p-2,
     0x1.e311a97e4dc04p-4,  0x1.c75964e5db145p-2,  0x1.79bac0ff667bdp-3,  -0x1.088ac9a828fecp-2,
     -0x1.a8a8b071aae5bp-3},
};

// (sin(r) - r) / r^3 in r^2, for |r| <= pi / 4.
inline const Polynomial kSin{
    // Good to 28 bits.
    {-0x1.555546p-3, 0x1.11076p-7, -0x1.994e8cp-13},
    // Good to 58 bits.
    {-0x1.5555555555549p-3, 0x1.111111110f885p-7, -0x1.a01a019c12e6bp-13, 0x1.71de3578caf14p-19,
     -0x1.ae5e6707b0da8p-26, 0x1.5d93394071fe9p-33},
};

// (cos(r) - 1) / r^2 in r^2, for |r| <= pi / 4.
inline const Polynomial kCos{
    // Good to 34 bits.
    {-0x1p-1, 0x1.55553ep-5, -0x1.6c087ep-10, 0x1.99340ep-16},
    // Good to 64 bits.
    {-0x1p-1, 0x1.555555555553cp-5, -0x1.6c16c16c13f14p-10, 0x1.a01a019b6f2bep-16, -0x1.27e4f7533b572p-22,
     0x1.1ee984836b18cp-29, -0x1.8f8059b405947p-37},
};

// (atan(t) - t) / t^3 in t^2, for |t| <= 1.
inline const Polynomial kAtan{
    // Good to 28 bits.
    {-0x1.55554p-2, 0x1.999278p-3, -0x1.24270cp-3, 0x1.c0d338p-4, -0x1.58de34p-4, 0x1.dd13f2p-5,
     -0x1.01b3dep-5, 0x1.6a9778p-7, -0x1.df0aa2p-10},
    // Good to 57 bits.
    {-0x1.555555555552ap-2, 0x1.9999999995ae4p-3,  -0x1.24924923922cap-3, 0x1.c71c718425144p-4,
     -0x1.745d11fb09d02p-4, 0x1.3b136a15fbd48p-4,  -0x1.110e6d898393fp-4, 0x1.e1bcf74f274fap-5,
     -0x1.ae644b8ca27a2p-5, 0x1.82eea9a8b5f2dp-5,  -0x1.59d7e432e9f37p-5, 0x1.2c97ffa0a533bp-5,
     -0x1.eb48dc597756fp-6, 0x1.69d81e7ba99edp-6,  -0x1.ca96f0ecee4c8p-7, 0x1.dc0391db9ed36p-8,
     -0x1.7ea585e09242fp-9, 0x1.ba3b8b4cb89eap-11, -0x1.44a2e55d38cbp-13, 0x1.c4a178ea41351p-17},
};

// a (lgamma(a) - (a - 1/2) log(a) + a - log(2 pi) / 2) in 1 / a^2, for a >= 7.
inline const Polynomial kStirling{
    {},
    // Good to 58 bits.
    {0x1.5555555555555p-4, -0x1.6c16c16c0d497p-9, 0x1.a01a012a5394dp-11, -0x1.3812f76fa3eabp-11,
     0x1.b90493ab015eap-11, -0x1.eb5bd6da84dbcp-10, 0x1.36c07cb15f4aep-8},
};

// lgamma(2 + z) / z, for -0.625 <= z <= 0.375.
inline const Polynomial kLgamma{
    {},
    // Good to 59 bits.
    {0x1.b0ee6072093cep-2, 0x1.4a34cc4a60fa7p-2, -0x1.13e001a5575adp-4, 0x1.51322ac7d7f17p-6,
     -0x1.e404fc21bc4ecp-8, 0x1.7add6eae40242p-9, -0x1.38ac5c0918552p-10, 0x1.0b36af759fe9cp-11,
     -0x1.d3fd674f9ff9dp-13, 0x1.a1278cf859e34p-14, -0x1.78d8ca484ce52p-15, 0x1.581d86ca3f0bap-16,
     -0x1.3d58bb841ca2ap-17, 0x1.22efd921afaa4p-18, -0x1.0a6ba2c28315fp-19, 0x1.3536c5b6baf5p-20,
     -0x1.c71efc8908587p-22, -0x1.49faf6c56c7d5p-23, -0x1.e8fa044ec5108p-22},
};

// The first piece times any exponent is exact.
inline const Polynomial kLn2Pieces{{0x1.62e4p-1, 0x1.7f7d1cp-20}, {0x1.62e42fefa3p-1, 0x1.3de6af278ece6p-42}};

// All pieces but the last, times an integer below 2^20, are exact.
inline constexpr double kHalfPiPieces[] = {0x1.921fb544p0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69,
                                           0x1.b839a252049c1p-104};

inline constexpr double kTwoThirdsPieces[] = {0x1.5555555555555p-1, 0x1.5555555555555p-55};

// The bits of 2 / pi, after one word for those before the point.
inline constexpr uint64_t kTwoOverPi[] = {0,
                                          11743562013128004905U,
                                          18169587780923219392U,
                                          15808362127397457985U,
                                          18325537948574664033U,
                                          13196794004601950944U,
                                          452944820249399836U,
                                          18311050168422213438U,
                                          16754012890938950788U,
                                          16833452818741296705U,
                                          4148332274289687028U,
                                          11278244420634880059U,
                                          2303758334597371919U,
                                          17235013589178936607U,
                                          7869616827067468215U,
                                          5712322887342352941U,
                                          8441921394348257659U,
                                          4397547296490951402U,
                                          7780917995555872008U,
                                          6197850593633725355U};

}  // namespace ingot::codegen::maths
