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

// 2^(j / 32).
// clang-format off
inline constexpr RegisterTable kPowersOfTwo{
    0x1p0, 0x1.059b0ep0, 0x1.0b5586p0, 0x1.11301ep0, 0x1.172b84p0, 0x1.1d4874p0,
    0x1.2387a6p0, 0x1.29e9ep0, 0x1.306fep0, 0x1.371a74p0, 0x1.3dea64p0, 0x1.44e086p0,
    0x1.4bfdaep0, 0x1.5342b6p0, 0x1.5ab07ep0, 0x1.6247ecp0, 0x1.6a09e6p0, 0x1.71f75ep0,
    0x1.7a1148p0, 0x1.82589ap0, 0x1.8ace54p0, 0x1.93737cp0, 0x1.9c4918p0, 0x1.a5503cp0,
    0x1.ae89fap0, 0x1.b7f77p0, 0x1.c199bep0, 0x1.cb720ep0, 0x1.d5818ep0, 0x1.dfc974p0,
    0x1.ea4afap0, 0x1.f50766p0,
};
// clang-format on

// (exp(r) - 1) / r, for |r| <= ln(2) / 64.
inline const Polynomial kShortExp{
    // Good to 24 bits.
    {0x1.0000f6p0, 0x1.0000e4p-1},
    {},
};

// (2^f - 1) / f, for -0.055 <= f <= 0.016.
inline const Polynomial kShortExp2{
    // Good to 28 bits.
    {0x1.62e436p-1, 0x1.ebf866p-3, 0x1.c109d4p-5},
    {},
};

// tanh(a), for each eighth of an octave of 2 a + 3/2. Entry 28 starts at 0.
// clang-format off
inline constexpr RegisterTable kTanhPieces[] = {
    {
        0x1.8cc884p-13, 0x1.7d2e3p-12, -0x1.a31e5ep-11, -0x1.91d18ap-8, -0x1.33403p-6, -0x1.49c676p-5,
        -0x1.19982ap-4, -0x1.9bc74ep-4, -0x1.1f18eep-3, -0x1.41d35ap-3, -0x1.d90894p-4, -0x1.5bd3dap-6,
        0x1.af03eap-4, 0x1.f3c0e6p-3, 0x1.84e506p-2, 0x1.01aeecp-1, 0x1.4e994ep-1, 0x1.991352p-1,
        0x1.c711b4p-1, 0x1.e1a922p-1, 0x1.f05deep-1, 0x1.f81c0ep-1, 0x1.fc1e02p-1, 0x1.fe2062p-1,
        0x1.ff5d4cp-1, 0x1.ffdd58p-1, 0x1p0, 0x1p0, 0, 0x1.a7be9ep-21,
        0x1.534fecp-17, 0x1.903ae4p-15,
    },
    {
        0x1.fe52c8p-1, 0x1.fd4bfcp-1, 0x1.00f2acp0, 0x1.0995ccp0, 0x1.1abdcap0, 0x1.33de1p0,
        0x1.510ee6p0, 0x1.6e0c78p0, 0x1.8e1ae8p0, 0x1.9a41b6p0, 0x1.823288p0, 0x1.52070ep0,
        0x1.18716p0, 0x1.bf033p-1, 0x1.59b6fp-1, 0x1.0539f6p-1, 0x1.4f6128p-2, 0x1.5e71ap-3,
        0x1.5fff26p-4, 0x1.573d7cp-5, 0x1.45b0b8p-6, 0x1.30ae3cp-7, 0x1.173b42p-8, 0x1.f8228cp-10,
        0x1.380ae4p-11, 0x1.db6074p-14, 0, 0, 0x1p0, 0x1.fffa2p-1,
        0x1.ffd43ep-1, 0x1.ff6c3ep-1,
    },
    {
        0x1.78f762p-6, 0x1.035d96p-5, 0x1.6e9518p-8, -0x1.31a58ap-4, -0x1.aa7c34p-3, -0x1.81750ap-2,
        -0x1.186984p-1, -0x1.65eea8p-1, -0x1.b1eef4p-1, -0x1.cb6e3cp-1, -0x1.a2af9p-1, -0x1.5a81d2p-1,
        -0x1.0da2a8p-1, -0x1.92576ap-2, -0x1.239344p-2, -0x1.9dc3ep-3, -0x1.e611dap-4, -0x1.c70eeep-5,
        -0x1.9d8a16p-6, -0x1.6fff26p-7, -0x1.40e5a8p-8, -0x1.15cda4p-9, -0x1.d9a332p-11, -0x1.8f98f6p-12,
        -0x1.c2ae0cp-14, -0x1.32a18ep-16, 0, 0, 0x1.9792eep-18, 0x1.07428ap-10,
        0x1.20a728p-8, 0x1.5f3f54p-7,
    },
    {
        -0x1.aa59acp-2, -0x1.bb5a96p-2, -0x1.98db4ap-2, -0x1.41e48p-2, -0x1.90ed6ep-3, -0x1.14b084p-4,
        0x1.7fd67p-5, 0x1.185534p-3, 0x1.b8a9f2p-3, 0x1.e831e4p-3, 0x1.aacf28p-3, 0x1.4a982p-3,
        0x1.dea38p-4, 0x1.4c344ap-4, 0x1.c0fe2cp-5, 0x1.2a0264p-5, 0x1.3ed702p-6, 0x1.0a5d22p-7,
        0x1.b4c5f2p-9, 0x1.61f612p-10, 0x1.1b377ap-11, 0x1.c53f78p-13, 0x1.670f46p-14, 0x1.1ae7ep-15,
        0x1.22579cp-17, 0x1.609ec2p-20, 0, 0, -0x1.55ee5p-2, -0x1.60b628p-2,
        -0x1.732632p-2, -0x1.8a273ep-2,
    },
    {
        0x1.42cf42p-3, 0x1.5b4b8p-3, 0x1.39c914p-3, 0x1.e93006p-4, 0x1.4750dap-4, 0x1.620884p-5,
        0x1.dc406p-7, -0x1.6bdfb8p-8, -0x1.58e798p-6, -0x1.9b53e2p-6, -0x1.55e83p-6, -0x1.eb462cp-7,
        -0x1.489afap-7, -0x1.a630ccp-8, -0x1.0905e4p-8, -0x1.481a3ep-9, -0x1.3e7e1ap-10, -0x1.d95878p-12,
        -0x1.5d5682p-13, -0x1.0163fp-14, -0x1.79766cp-16, -0x1.16e644p-17, -0x1.9a5126p-19, -0x1.2dbabap-20,
        -0x1.1978ecp-22, -0x1.30e822p-25, 0, 0, 0x1.069dp-6, 0x1.f2de9p-5,
        0x1.8dce4ap-4, 0x1.04a352p-3,
    },
};
// clang-format on

// exp(x) - 1, for each eighth of an octave of 3/2 - x. Entry 28 ends at 0.
// clang-format off
inline constexpr RegisterTable kExpm1Pieces[] = {
    {
        -0x1.d7913ep-12, -0x1.095526p-9, -0x1.808246p-8, -0x1.aee49ap-7, -0x1.98038cp-6, -0x1.56fc6ep-5,
        -0x1.077e4ap-4, -0x1.7aa26ep-4, -0x1.25463ep-3, -0x1.d08414p-3, -0x1.494a18p-2, -0x1.ad0744p-2,
        -0x1.06d09ap-1, -0x1.33c908p-1, -0x1.5bb194p-1, -0x1.7e19ccp-1, -0x1.a653fep-1, -0x1.cc677ep-1,
        -0x1.e37ba4p-1, -0x1.f0d05cp-1, -0x1.f82f48p-1, -0x1.fc0e38p-1, -0x1.fe0ebap-1, -0x1.ff0ffap-1,
        -0x1.ffaea6p-1, -0x1p0, -0x1p0, -0x1p0, 0, -0x1.7eb708p-20,
        -0x1.314678p-16, -0x1.7baacap-14,
    },
    {
        0x1.fe13ep-1, 0x1.f9d29ap-1, 0x1.f1fd54p-1, 0x1.e61574p-1, 0x1.d60d4ep-1, 0x1.c2348p-1,
        0x1.ab33d6p-1, 0x1.919ae8p-1, 0x1.68daeep-1, 0x1.2fa176p-1, 0x1.f01ceep-2, 0x1.8c3032p-2,
        0x1.361d9p-2, 0x1.dbf506p-3, 0x1.67927ap-3, 0x1.0b99dep-3, 0x1.537772p-4, 0x1.5f638ep-5,
        0x1.60b0f8p-6, 0x1.57a616p-7, 0x1.45a122p-8, 0x1.309d62p-9, 0x1.17679p-10, 0x1.f89f58p-12,
        0x1.380aep-13, 0, 0, 0, 0x1p0, 0x1.fffaaep-1,
        0x1.ffd8a2p-1, 0x1.ff74e4p-1,
    },
    {
        0x1.f31506p-2, 0x1.e224acp-2, 0x1.caadbp-2, 0x1.ae1b9cp-2, 0x1.8e075p-2, 0x1.6bfb44p-2,
        0x1.49722cp-2, 0x1.2747b6p-2, 0x1.ee9f48p-3, 0x1.7bb7a2p-3, 0x1.1c1fe4p-3, 0x1.a1f62cp-4,
        0x1.2ed9cap-4, 0x1.b00a06p-5, 0x1.30b45ap-5, 0x1.a8f61p-6, 0x1.ec8d26p-7, 0x1.c85042p-8,
        0x1.9e6b24p-9, 0x1.70794cp-10, 0x1.40d3d4p-11, 0x1.15bc4ep-12, 0x1.d9f61ap-14, 0x1.90031ep-15,
        0x1.c2aep-17, 0, 0, 0, 0x1.ffff38p-2, 0x1.ff8846p-2,
        0x1.fdf804p-2, 0x1.fae082p-2,
    },
    {
        0x1.292df8p-3, 0x1.0b08fp-3, 0x1.d7626ap-4, 0x1.9a5024p-4, 0x1.612c26p-4, 0x1.2d3314p-4,
        0x1.fe2542p-5, 0x1.ad059ep-5, 0x1.48880ap-5, 0x1.c3ad24p-6, 0x1.315c44p-6, 0x1.99a416p-7,
        0x1.10b6cp-7, 0x1.678542p-8, 0x1.d743eap-9, 0x1.32cd4p-9, 0x1.436dbcp-10, 0x1.0b1ac2p-11,
        0x1.b5c3cep-13, 0x1.627514p-14, 0x1.1b257cp-15, 0x1.c51fd8p-17, 0x1.675432p-18, 0x1.1b381ep-19,
        0x1.22579p-21, 0, 0, 0, 0x1.550aaap-3, 0x1.501db2p-3,
        0x1.47d7acp-3, 0x1.3ce008p-3,
    },
    {
        0x1.6dc14cp-6, 0x1.1cd0e2p-6, 0x1.bb9fd4p-7, 0x1.59831p-7, 0x1.0d10d8p-7, 0x1.a2ffecp-8,
        0x1.468346p-8, 0x1.fc77ap-9, 0x1.5e6904p-9, 0x1.a91626p-10, 0x1.00f116p-10, 0x1.37f1bap-11,
        0x1.7b6aeep-12, 0x1.cc289p-13, 0x1.1747bep-13, 0x1.5283cep-14, 0x1.436276p-15, 0x1.daa7d4p-17,
        0x1.5e2dc8p-18, 0x1.01c722p-19, 0x1.795b5ap-21, 0x1.16d0aep-22, 0x1.9aa70ep-24, 0x1.2e15aep-25,
        0x1.1978dcp-27, 0, 0, 0, 0x1.4545fap-5, 0x1.1b0c74p-5,
        0x1.f39014p-6, 0x1.b8de4p-6,
    },
};
// clang-format on

// erf(j / 8 + d), for |d| <= 1/16.
// clang-format off
inline constexpr RegisterTable kErfPieces[] = {
    {
        0, 0x1.1f5e1ap-3, 0x1.1af54ep-2, 0x1.9dd0d2p-2, 0x1.0a7ef6p-1, 0x1.3f196ep-1,
        0x1.6c1c98p-1, 0x1.91724ap-1, 0x1.af767ap-1, 0x1.c6dad2p-1, 0x1.d8865ep-1, 0x1.e5768cp-1,
        0x1.eea556p-1, 0x1.f4f694p-1, 0x1.f92d08p-1, 0x1.fbe61ep-1, 0x1.fd9ae2p-1, 0x1.fea422p-1,
        0x1.ff4048p-1, 0x1.ff996p-1, 0x1.ffcaa8p-1, 0x1.ffe514p-1, 0x1.fff2dp-1, 0x1.fff9bap-1,
        0x1.fffd1ap-1, 0x1.fffeb4p-1, 0x1.ffff7p-1, 0x1.ffffc4p-1, 0x1.ffffe8p-1, 0x1.fffff6p-1,
        0x1.fffffcp-1, 0x1p0,
    },
    {
        0x1.20dd74p0, 0x1.1c62f2p0, 0x1.0f5d1p0, 0x1.f5f0c6p-1, 0x1.c1efcap-1, 0x1.86e96ep-1,
        0x1.492e4cp-1, 0x1.0cab6cp-1, 0x1.a91206p-2, 0x1.45e9bp-2, 0x1.e4654ep-3, 0x1.5ce5aap-3,
        0x1.e72386p-4, 0x1.499d4ap-4, 0x1.b0552p-5, 0x1.12ce96p-5, 0x1.529b5cp-6, 0x1.9461cep-7,
        0x1.d4136p-8, 0x1.0690ep-8, 0x1.1d821cp-9, 0x1.2ce73ep-10, 0x1.335f08p-11, 0x1.30515ep-12,
        0x1.24064ep-13, 0x1.0f9b26p-14, 0x1.e9af76p-16, 0x1.abd9dap-17, 0x1.6a529ap-18, 0x1.2963f2p-19,
        0x1.d92b38p-21, 0,
    },
    {
        0x1.b0fcf8p-17, -0x1.1c6208p-3, -0x1.0f5c72p-2, -0x1.7871ap-2, -0x1.c1f1b2p-2, -0x1.e8a544p-2,
        -0x1.edca88p-2, -0x1.d63158p-2, -0x1.a90e52p-2, -0x1.6ea2c4p-2, -0x1.2ec284p-2, -0x1.dfb812p-3,
        -0x1.6d639cp-3, -0x1.0bd49ep-3, -0x1.7a5ab8p-4, -0x1.0183e4p-4, -0x1.52cb04p-5, -0x1.ade1b2p-6,
        -0x1.079b3p-6, -0x1.36d8a8p-7, -0x1.62f9dp-8, -0x1.880114p-9, -0x1.a9221ap-10, -0x1.b155aep-11,
        -0x1.9d87c6p-12, -0x1.ad78b2p-13, -0x1.be3108p-14, -0x1.291e18p-14, -0x1.8dc612p-15, -0x1.54d884p-18,
        0x1.3625b8p-19, 0,
    },
    {
        -0x1.81eap-2, -0x1.6ed0fp-2, -0x1.3c32bcp-2, -0x1.e0906ep-3, -0x1.2be69ap-3, -0x1.c92f9p-5,
        0x1.b28e54p-6, 0x1.7b4c36p-4, 0x1.1ab206p-3, 0x1.4c157cp-3, 0x1.56a418p-3, 0x1.4325b6p-3,
        0x1.1c0398p-3, 0x1.d6589cp-4, 0x1.716a24p-4, 0x1.1477d4p-4, 0x1.8b908ep-5, 0x1.0f2486p-5,
        0x1.64c9b8p-6, 0x1.c34288p-7, 0x1.129866p-7, 0x1.41d9b2p-8, 0x1.6b937p-9, 0x1.8c1368p-10,
        0x1.a05292p-11, 0x1.a668e8p-12, 0x1.9ddd1ap-13, 0x1.87b09cp-14, 0x1.66305cp-15, 0x1.3c8b5p-16,
        0x1.0e6b96p-17, 0,
    },
    {
        0x1.03a84cp-6, 0x1.178286p-4, 0x1.02ace2p-3, 0x1.4ff49p-3, 0x1.799c3ep-3, 0x1.6b6e6cp-3,
        0x1.3c9952p-3, 0x1.dd8db2p-4, 0x1.0fdfe2p-4, 0x1.97a89ap-6, -0x1.cc2be4p-9, -0x1.04a2a8p-5,
        -0x1.4fc67ep-5, -0x1.871026p-5, -0x1.6fd14p-5, -0x1.89e34p-5, -0x1.e87962p-6, -0x1.823982p-6,
        -0x1.f207e2p-7, -0x1.39125ap-6, -0x1.def754p-7, -0x1.482f3ap-7, -0x1.5a5028p-10, -0x1.caff92p-9,
        -0x1.7e91fcp-8, -0x1.0e4666p-14, 0x1.0f775p-9, 0x1.6bdca4p-8, 0x1.7a66cap-8, -0x1.4da51p-11,
        -0x1.313a8ep-10, 0,
    },
};
// clang-format on

// A number c close to 0.33 j.
// clang-format off
inline constexpr RegisterTable kErfcCentres{
    0, 0x1.51ebc6p-2, 0x1.51ec06p-1, 0x1.faf2e8p-1, 0x1.51ee66p0, 0x1.a66f46p0,
    0x1.fae4a8p0, 0x1.27aea4p1, 0x1.51eb9ep1, 0x1.7c2e86p1, 0x1.a66b86p1, 0x1.d0a608p1,
    0x1.fae268p1, 0x1.12915cp2, 0x1.27ae38p2, 0x1.3cceep2, 0x1.51ec7ap2, 0x1.670a3ep2,
    0x1.7c29c6p2, 0x1.9148cap2, 0x1.a667eep2, 0x1.bb86bep2, 0x1.d0a47cp2, 0x1.e5c3bp2,
    0x1.fae444p2, 0x1.080044p3, 0x1.1290e4p3, 0x1.1d1f6ap3, 0x1.27ae72p3, 0x1.323e2cp3,
    0x1.3cccd4p3, 0x1.475c28p3,
};
// clang-format on

// 2^32 erfc(c), but 0 where erfc vanishes.
// clang-format off
inline constexpr RegisterTable kErfcFactors{
    0x1p32, 0x1.480c8p31, 0x1.67091p30, 0x1.4a9e6ep29, 0x1.fb4c96p27, 0x1.415caap26,
    0x1.4eaeacp24, 0x1.1d13dp22, 0x1.8bf9ecp19, 0x1.bee944p16, 0x1.99f526p13, 0x1.311146p10,
    0x1.6f8b48p6, 0x1.65e4c6p2, 0x1.1a3d04p-2, 0x1.66dbe8p-7, 0x1.712088p-12, 0x1.327486p-17,
    0x1.9a0ef2p-23, 0x1.bab60ap-29, 0x1.815d7cp-35, 0x1.0e7efap-41, 0x1.325c0ep-48, 0x1.1741dcp-55,
    0x1.99a39p-63, 0x1.e624c4p-71, 0x1.ce63b4p-79, 0x1.63c96ap-87, 0x1.b87fb6p-96, 0x1.b67d7p-105,
    0x1.605cbcp-114, 0,
};
// clang-format on

// log2(erfc(c + d) / erfc(c)) / d, for |d| <= 0.165.
// clang-format off
inline constexpr RegisterTable kErfcPieces[] = {
    {
        -0x1.a0be84p0, -0x1.23a8cep1, -0x1.806efcp1, -0x1.e4414ap1, -0x1.268ecp2, -0x1.5ce0e6p2,
        -0x1.9489e6p2, -0x1.cd39cep2, -0x1.0357d6p3, -0x1.206274p3, -0x1.3da3e2p3, -0x1.5b120ep3,
        -0x1.78a6bap3, -0x1.965c52p3, -0x1.b425fcp3, -0x1.d2097cp3, -0x1.eff9c8p3, -0x1.06fc6p4,
        -0x1.160342p4, -0x1.250f0ap4, -0x1.341f74p4, -0x1.433394p4, -0x1.524a62p4, -0x1.616542p4,
        -0x1.7083cap4, -0x1.7fa19ap4, -0x1.8ec518p4, -0x1.9de776p4, -0x1.ad0c4p4, -0x1.bc339p4,
        -0x1.cb5ab8p4, 0,
    },
    {
        -0x1.d63ee8p-1, -0x1.0c268ap0, -0x1.24dacap0, -0x1.36eda6p0, -0x1.441202p0, -0x1.4db09p0,
        -0x1.54cd4p0, -0x1.5a235ep0, -0x1.5e33dcp0, -0x1.6158cp0, -0x1.63cfd6p0, -0x1.65c5b8p0,
        -0x1.675a28p0, -0x1.68a402p0, -0x1.69b3b6p0, -0x1.6a961p0, -0x1.6b5424p0, -0x1.6bf536p0,
        -0x1.6c7eccp0, -0x1.6cf52p0, -0x1.6d5b9p0, -0x1.6db4cap0, -0x1.6e02eep0, -0x1.6e47cp0,
        -0x1.6e84aap0, -0x1.6ebac4p0, -0x1.6eeb1ap0, -0x1.6f1662p0, -0x1.6f3d52p0, -0x1.6f6078p0,
        -0x1.6f804ap0, 0,
    },
    {
        -0x1.2fa15p-3, -0x1.cef7c4p-4, -0x1.553156p-4, -0x1.f0b2ep-5, -0x1.6a0812p-5, -0x1.0a2fa6p-5,
        -0x1.8c98e8p-6, -0x1.2bd36ep-6, -0x1.cc453p-7, -0x1.668a2p-7, -0x1.1b5286p-7, -0x1.c5c724p-8,
        -0x1.6fe128p-8, -0x1.2da002p-8, -0x1.f3da92p-9, -0x1.a21d42p-9, -0x1.60de1ep-9, -0x1.2c37c4p-9,
        -0x1.01513ap-9, -0x1.bc2276p-10, -0x1.81b948p-10, -0x1.50f698p-10, -0x1.27f95cp-10, -0x1.0545f2p-10,
        -0x1.cf6eaep-11, -0x1.9cd75p-11, -0x1.713c2ep-11, -0x1.4b862ap-11, -0x1.2ab914p-11, -0x1.0e1054p-11,
        -0x1.e9de6p-12, 0,
    },
    {
        0x1.c2f904p-6, 0x1.9ad45ap-6, 0x1.44d0b8p-6, 0x1.df699p-7, 0x1.570272p-7, 0x1.e60778p-8,
        0x1.590eeap-8, 0x1.ee3858p-9, 0x1.663ffcp-9, 0x1.074682p-9, 0x1.887f34p-10, 0x1.28b734p-10,
        0x1.c6bdf6p-11, 0x1.60fb3ap-11, 0x1.15546cp-11, 0x1.b8be7cp-12, 0x1.61efc8p-12, 0x1.1f06e8p-12,
        0x1.d5cb0ap-13, 0x1.83bcbep-13, 0x1.428ae6p-13, 0x1.0e484ep-13, 0x1.c814dcp-14, 0x1.83425ap-14,
        0x1.4ac884p-14, 0x1.1c1e9ep-14, 0x1.eaa0b4p-15, 0x1.a9b162p-15, 0x1.730d8cp-15, 0x1.44d3cep-15,
        0x1.1d856ap-15, 0,
    },
};
// clang-format on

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
