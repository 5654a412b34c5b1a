// Kernels that take one element at a time, for what has no vector form.

#include <array>
#include <cmath>
#include <complex>
#include <cstring>
#include <utility>

#include "backends/highway/block_copy.h"
#include "backends/highway/tile/kernel_table.h"
#include "base/as_read.h"
#include "base/float_format.h"

namespace thunkrt::tile {
namespace {

using enum ScalarOp;
using enum ElementType;

constexpr float kLibraryCallCycles = 40;
constexpr float kEvaluationCycles = 100;

template <typename T>
T Read(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  return value;
}

template <typename Function, typename... In, size_t... kIndex>
void ForEachElement(const Step& step, const Slot* slots, int64_t rows,
                    int64_t columns, std::index_sequence<kIndex...>) {
  const auto strides = step.strides;
  for (int64_t row = 0; row < rows; ++row) {
    const std::byte* in[] = {step.At(slots, kIndex + 1, row)...};
    std::byte* out = step.At(slots, 0, row);
    for (int64_t i = 0; i < columns; ++i) {
      const auto result =
          Function()(Read<In>(in[kIndex] + i * strides[kIndex + 1].column)...);
      std::memcpy(out + i * strides[0].column, &result, sizeof(result));
    }
  }
}

// The kernel for a function of elements of the types `In`.
template <typename... In, typename Function>
Kernel Each(Function, float cycles = kLibraryCallCycles) {
  return {.run =
              [](const Step& step, const Slot* slots, int64_t rows,
                 int64_t columns) {
                ForEachElement<Function, In...>(
                    step, slots, rows, columns,
                    std::index_sequence_for<In...>());
              },
          .cycles = cycles};
}

void Evaluate(const Step& step, const Slot* slots, int64_t rows,
              int64_t columns) {
  const auto& [term, types] = *static_cast<const Evaluation*>(step.detail);
  const size_t arity = Arity(term.op);
  std::array<Scalar, 3> arguments;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      for (size_t i = 0; i < arity; ++i) {
        arguments[i] =
            Scalar::Load(types[i], step.At(slots, i + 1, row, column));
      }
      EvaluateTerm(term, {arguments.data(), arity})
          .Store(step.At(slots, 0, row, column));
    }
  }
}

template <Level kKept>
void EvaluateReduction(const Step& step, const Slot* slots, int64_t rows,
                       int64_t columns) {
  const Term& combiner = static_cast<const Evaluation*>(step.detail)->term;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      std::byte* total = step.At(slots, 0, row, column);
      Scalar value =
          Scalar::Load(combiner.type, step.At(slots, 1, row, column));
      if ((kKept == kPerRow ? column : row) > 0) {
        value =
            EvaluateTerm(combiner, {Scalar::Load(combiner.type, total), value});
      }
      value.Store(total);
    }
  }
}

template <typename... In, typename Function>
Kernel Call(Function) {
  return Each<In...>([](In... x) { return Function()(AsRead(x)...); });
}

template <typename T>
Kernel FindLibraryCall(Opcode op) {
  if (op == kExp) return Call<T>([](T x) { return std::exp(x); });
  if (op == kExpm1) return Call<T>([](T x) { return std::expm1(x); });
  if (op == kLog) return Call<T>([](T x) { return std::log(x); });
  if (op == kLog1p) return Call<T>([](T x) { return std::log1p(x); });
  if (op == kTanh) return Call<T>([](T x) { return std::tanh(x); });
  if (op == kSin) return Call<T>([](T x) { return std::sin(x); });
  if (op == kCos) return Call<T>([](T x) { return std::cos(x); });
  if (op == kCbrt) return Call<T>([](T x) { return std::cbrt(x); });
  if (op == kErf) return Call<T>([](T x) { return std::erf(x); });
  if (op == kTan) return Call<T>([](T x) { return std::tan(x); });
  if (op == kAsin) return Call<T>([](T x) { return std::asin(x); });
  if (op == kAcos) return Call<T>([](T x) { return std::acos(x); });
  if (op == kPower) return Call<T, T>([](T x, T y) { return std::pow(x, y); });
  if (op == kAtan2)
    return Call<T, T>([](T y, T x) { return std::atan2(y, x); });
  if (op == kRemainder)
    return Call<T, T>([](T x, T y) { return std::fmod(x, y); });
  if (op == kComplex)
    return Each<T, T>([](T x, T y) { return std::array{x, y}; }, 1);
  return {};
}

// The plain formula, wherever its squares can neither overflow nor vanish.
template <typename T>
std::array<T, 2> ComplexQuotient(std::array<T, 2> x, std::array<T, 2> y) {
  constexpr double kSafe = 0x1p500;
  const double a = x[0], b = x[1], c = y[0], d = y[1];
  const double above = a * a + b * b;
  const double below = c * c + d * d;
  const bool is_safe = above < kSafe && below < kSafe && below > 1 / kSafe &&
                       (above > 1 / kSafe || (a == 0 && b == 0));
  const std::complex<double> quotient =
      is_safe ? std::complex(a * c + b * d, b * c - a * d) / below
              : std::complex(a, b) / std::complex(c, d);
  return {static_cast<T>(quotient.real()), static_cast<T>(quotient.imag())};
}

template <typename T>
Kernel FindComplexOp(Opcode op) {
  using Parts = std::array<T, 2>;
  if (op == kReal) return Each<Parts>([](Parts z) { return z[0]; }, 1);
  if (op == kImag) return Each<Parts>([](Parts z) { return z[1]; }, 1);
  if (op == kDivide)
    return Each<Parts, Parts>(
        [](Parts x, Parts y) { return ComplexQuotient(x, y); }, 15);
  if (op == kAbs)
    return Each<Parts>(
        [](Parts z) { return std::hypot(AsRead(z[0]), AsRead(z[1])); });
  return {};
}

template <typename T>
T Quotient(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  if (std::is_signed_v<T> && b == static_cast<T>(-1)) {
    return static_cast<T>(0 - static_cast<uint64_t>(a));
  }
  return a / b;
}

template <typename T>
Kernel FindDivision(Opcode op) {
  using Bits = std::make_unsigned_t<T>;
  constexpr float kCycles = 8;
  if (op == kDivide)
    return Each<T, T>([](T a, T b) { return Quotient(a, b); }, kCycles);
  if (op == kRemainder) {
    return Each<T, T>(
        [](T a, T b) {
          return static_cast<Bits>(a) - static_cast<Bits>(Quotient(a, b)) * b;
        },
        kCycles);
  }
  return {};
}

template <ElementType kType>
Kernel Decoding() {
  return Each<uint8_t>(
      [](uint8_t bits) {
        static const std::array<float, 256> kValues = [] {
          std::array<float, 256> values{};
          for (size_t i = 0; i < values.size(); ++i) {
            values[i] = static_cast<float>(FloatFormat::Of(kType).Decode(i));
          }
          return values;
        }();
        return kValues[bits];
      },
      2);
}

template <ElementType kType>
Kernel Encoding() {
  return Each<float>(
      [](float x) {
        return static_cast<uint8_t>(FloatFormat::Of(kType).Encode(x));
      },
      20);
}

}  // namespace

Kernel FindScalarKernel(Opcode op, ElementType type) {
  if (op == MachineOp::kEvaluate)
    return {.run = Evaluate, .cycles = kEvaluationCycles};
  switch (type) {
    case kF32:
      return FindLibraryCall<float>(op);
    case kF64:
      return FindLibraryCall<double>(op);
    case kC64:
      return FindComplexOp<float>(op);
    case kC128:
      return FindComplexOp<double>(op);
    case kU32:
      return FindDivision<uint32_t>(op);
    case kS64:
      return FindDivision<int64_t>(op);
    case kU64:
      return FindDivision<uint64_t>(op);
    default:
      return {};
  }
}

Kernel FindScalarConversionKernel(ElementType from, ElementType to) {
  if (from == kF8E4M3FN && to == kF32) return Decoding<kF8E4M3FN>();
  if (from == kF8E5M2 && to == kF32) return Decoding<kF8E5M2>();
  if (from == kF32 && to == kF8E4M3FN) return Encoding<kF8E4M3FN>();
  if (from == kF32 && to == kF8E5M2) return Encoding<kF8E5M2>();
  if (from == kS64 && to == kF32)
    return Each<int64_t>([](int64_t x) { return static_cast<float>(x); }, 2);
  if (from == kU64 && to == kF64)
    return Each<uint64_t>([](uint64_t x) { return static_cast<double>(x); }, 3);
  return {};
}

Kernel EvaluatingReductionKernel(Level kept) {
  return {.run = kept == kPerRow ? EvaluateReduction<kPerRow>
                                 : EvaluateReduction<kPerColumn>,
          .cycles = kEvaluationCycles};
}

Kernel BlockCopyKernel() {
  return {
      [](const Step& step, const Slot* slots, int64_t rows, int64_t columns) {
        static_cast<const BlockCopy*>(step.detail)
            ->Run(step.At(slots, 1), step.At(slots, 0), rows, columns);
      }};
}

}  // namespace thunkrt::tile
