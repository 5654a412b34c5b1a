#ifndef THUNKRT_BACKENDS_HIGHWAY_TILE_MATH_CONSTANTS_H_
#define THUNKRT_BACKENDS_HIGHWAY_TILE_MATH_CONSTANTS_H_

// The numbers in the elementary functions. tools/fit_polynomials.py gives the
// coefficients.

namespace thunkrt::tile {

// Polynomials start from their constant term. Constants in several parts are
// sums, each part rounded down.
template <typename T>
struct MathConstants;

template <>
struct MathConstants<float> {
  static constexpr float kLn2[] = {0x1.62e42ep-1f, 0x1.efa39ep-25f};
  static constexpr float kHalfPi[] = {0x1.921fb4p+0f, 0x1.4442dp-24f,
                                      0x1.846988p-48f};
  static constexpr float kExp[] = {0.49999997f, 0.16666539f, 0.04166722f,
                                   0.008367173f, 0.0013882397f};
  static constexpr float kLog[] = {0.66666776f, 0.39977443f, 0.29874602f};
  static constexpr float kSin[] = {1, -0.16666654f, 0.00833211f,
                                   -0.00019508343f};
  static constexpr float kCos[] = {1, -0.5f, 0.041666616f, -0.0013886585f,
                                   2.4374554e-05f};
  static constexpr float kErfAbove[] = {1.1283791f,    0.19354464f,
                                        0.05310169f,   0.0038833255f,
                                        0.0002845654f, 1.9867848e-06f};
  static constexpr float kErfBelow[] = {1.0f,          0.504857f,
                                        0.11534982f,   0.015207214f,
                                        0.0011855665f, 3.7420177e-05f};
  // The first argument for which their ratio reaches 1, which it does exactly.
  static constexpr float kErfSaturates = 3.61271954f;
  static constexpr float kExpUnderflows = -104;
  static constexpr float kExpOverflows = 89;
  static constexpr float kExpVanishes = -20;  // Beside 1.
  static constexpr float kLargestAngle = 1e5f;
};

template <>
struct MathConstants<double> {
  static constexpr double kLn2[] = {0x1.62e42fefa39efp-1,
                                    0x1.abc9e3b39803fp-56};
  static constexpr double kHalfPi[] = {
      0x1.921fb54442d18p+0, 0x1.1a62633145c06p-54, 0x1.c1cd129024e08p-107};
  static constexpr double kExp[] = {0.5,
                                    0.16666666666666677,
                                    0.04166666666666649,
                                    0.008333333333320602,
                                    0.0013888888888968541,
                                    0.00019841269889073204,
                                    2.4801587164959617e-05,
                                    2.7557240952933406e-06,
                                    2.7557405312632216e-07,
                                    2.5110259102278813e-08,
                                    2.0875659918485652e-09};
  static constexpr double kLog[] = {0.6666666666666735,  0.3999999999940699,
                                    0.28571428744262545, 0.22222198365147577,
                                    0.1818357590187586,  0.1531373585991005,
                                    0.14799275361460076};
  static constexpr double kSin[] = {1,
                                    -0.16666666666666627,
                                    0.008333333333320864,
                                    -0.0001984126982855696,
                                    2.7557313254274816e-06,
                                    -2.5050689034671627e-08,
                                    1.5892760695134307e-10};
  static constexpr double kCos[] = {1,
                                    -0.5,
                                    0.04166666666666649,
                                    -0.001388888888886368,
                                    2.480158728476176e-05,
                                    -2.755731323371701e-07,
                                    2.0875589996523354e-09,
                                    -1.1353365838212503e-11};
  static constexpr double kExpUnderflows = -746;
  static constexpr double kExpOverflows = 710;
  static constexpr double kExpVanishes = -40;
  static constexpr double kLargestAngle = 1e9;
};

}  // namespace thunkrt::tile

#endif  // THUNKRT_BACKENDS_HIGHWAY_TILE_MATH_CONSTANTS_H_
