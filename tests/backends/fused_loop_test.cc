#include "backends/highway/fused_loop.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

#include "tests/backends/targets.h"
#include "tests/backends/tile_testing.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt::testing {
namespace {

using enum ElementType;
using enum ScalarOp;

// Runs the tasks backwards, in scratch that holds leftovers.
void RunLoop(FusedLoop& loop, int64_t tasks,
             const std::vector<std::byte*>& addresses) {
  loop.SetNumTasks(tasks);
  const auto dirty = [](int64_t size) {
    std::shared_ptr<std::byte> bytes = AllocateBytes(size).value();
    std::memset(bytes.get(), 0xA5, size);
    return bytes;
  };
  const auto scratch = dirty(loop.task_scratch_bytes());
  loop.Run([&](int64_t i) { return addresses[i]; },
           dirty(loop.shared_scratch_bytes()).get(), scratch.get(),
           [&](int64_t count, auto body) {
             while (count-- > 0) body(count, scratch.get());
           });
}

// A fusion whose results are exact in any order: integers wrap, and floats are
// only small integers that are summed or compared.
class RandomFusion {
 public:
  explicit RandomFusion(uint32_t seed) : random_(seed) {
    constexpr int64_t kSizes[] = {1, 2, 3, 5, 8, 16, 19, 64, 100, 1100, 5003};
    const int64_t most = seed % 50 == 0 ? 90'000 : 6'000;
    for (int rank = random_() % 5; rank > 0; --rank) {
      const int64_t size = Choose(kSizes);
      if (Product(dims_) * size <= most) dims_.push_back(size);
    }
    row_rank_ = random_() % (dims_.size() + 1);
    for (int i = 1 + random_() % 3; i > 0; --i) AddInput();
    for (int i = random_() % 6; i > 0; --i) AddOperation();
    AddOutput(e_.terms.size() - 1);
    for (int i = random_() % 3; i > 0; --i)
      AddOutput(random_() % e_.terms.size());
  }

  void Check() {
    SCOPED_TRACE(absl::StrCat(DimsToString(dims_), " row rank ", row_rank_,
                              ": ", e_.ToString()));
    const std::vector<StridedArray> want = Expected();
    ForEachTarget([&] {
      std::vector<StridedArray> got = arrays_;
      std::vector<std::byte*> addresses;
      for (size_t i = 0; i < inputs_.size(); ++i)
        addresses.push_back(got[i].data());
      for (const size_t array : output_arrays_)
        addresses.push_back(got[array].data());
      ASSERT_OK_AND_ASSIGN(
          FusedLoop loop,
          FusedLoop::Compile({}, e_, dims_, row_rank_, inputs_, outputs_));
      RunLoop(loop, 1 + random_() % 3, addresses);
      for (size_t i = 0; i < got.size(); ++i) {
        ASSERT_TRUE(got[i].bytes == want[i].bytes)
            << "array " << i << " by " << DimsToString(got[i].strides);
      }
    });
  }

 private:
  template <typename T, size_t kCount>
  T Choose(const T (&choices)[kCount]) {
    return choices[random_() % kCount];
  }
  ElementType AnyType() {
    return Choose({kS32, kS32, kU32, kS64, kU8, kS16, kPred});
  }
  int FirstRowDimension() const { return dims_.size() - row_rank_; }

  int32_t AnyTerm(ElementType type) {
    const int32_t term =
        random_() % 2 == 0 ? e_.terms.size() - 1 : random_() % e_.terms.size();
    return e_.terms[term].type == type ? term
                                       : e_.AddOp(kConvert, type, {term});
  }

  void AddInput() {
    Shape shape{AnyType(), dims_};
    for (int64_t& size : shape.dims) size = random_() % 5 == 0 ? 1 : size;
    arrays_.push_back(StridedArray::Random(shape, random_));
    e_.AddInput(inputs_.size(), shape.type);
    inputs_.push_back({shape.type, arrays_.back().strides});
  }

  void AddOperation() {
    const ElementType type = AnyType();
    const int32_t a = AnyTerm(type);
    switch (random_() % 7) {
      case 0:
        if (dims_.empty()) break;
        e_.AddOp(kAdd, kS32,
                 {AnyTerm(kS32), e_.Add({.op = kIota,
                                         .type = kS32,
                                         .index = static_cast<int32_t>(
                                             random_() % dims_.size())})});
        break;
      case 1:
        e_.AddOp(kSelect, type,
                 {e_.AddOp(kLess, kPred, {a, AnyTerm(type)}), a,
                  e_.AddConstant(Scalar::FromInt(type, 7))});
        break;
      case 2:
        e_.AddOp(Choose({kRowSum, kRowSum, kRowProduct, kRowMaximum,
                         kRowMinimum, kRowAnd, kRowOr}),
                 type, {a});
        e_.AddOp(kXor, type, {a, AnyTerm(type)});
        break;
      case 3: {
        const ElementType real = Choose({kF32, kF64, kC64});
        const int32_t x = e_.AddOp(kConvert, real, {AnyTerm(kPred)});
        const int32_t y = e_.AddOp(
            kMultiply, real, {x, e_.AddOp(kConvert, real, {AnyTerm(kU8)})});
        e_.AddOp(kConvert, type,
                 {e_.AddOp(Choose({kRowSum, kRowMaximum}), real, {y})});
        break;
      }
      default:
        e_.AddOp(Choose({kAdd, kSubtract, kMultiply, kMaximum}), type,
                 {a, AnyTerm(type)});
    }
  }

  void AddOutput(int32_t result) {
    e_.results.push_back(result);
    Shape shape{e_.terms[result].type, dims_};
    const bool reduced = !VariesAlongRow(e_, std::vector(inputs_.size(), true),
                                         FirstRowDimension())[result] &&
                         random_() % 3 != 0;
    if (reduced)
      std::fill(shape.dims.begin() + FirstRowDimension(), shape.dims.end(), 1);
    const size_t input = random_() % inputs_.size();
    const bool in_place =
        arrays_[input].shape == shape && inputs_[input].alias < 0;
    if (in_place) {
      inputs_[input].alias = outputs_.size();
    } else {
      arrays_.push_back(StridedArray::Random(shape, random_));
    }
    output_arrays_.push_back(in_place ? input : arrays_.size() - 1);
    outputs_.push_back({shape.type, arrays_[output_arrays_.back()].strides,
                        reduced, in_place ? inputs_[input].alias : -1});
  }

  // Each term at every index, in order.
  std::vector<std::vector<Scalar>> EvaluateTerms() {
    const int64_t count = Product(dims_);
    const int64_t row = Product(DimsView(dims_).last(row_rank_));
    std::vector<std::vector<Scalar>> values;
    Dims index(dims_.size());
    for (const Term& term : e_.terms) {
      Scalar* out = values.emplace_back(count, term.constant).data();
      const int arity = Arity(term.op);
      const Scalar* in[3] = {};
      for (int i = 0; i < arity; ++i) in[i] = values[term.arguments[i]].data();
      for (int64_t i = 0; i < count && term.op != kConstant; ++i) {
        if (arity == 0) {
          out[i] = term.op == kIota
                       ? Scalar::FromInt(term.type, index[term.index])
                       : Scalar::Load(term.type, arrays_[term.index].At(index))
                             .ConvertTo(term.type);
          NextIndex(dims_, absl::MakeSpan(index));
        } else if (IsRowReduction(term.op)) {
          out[i] = i % row == 0 ? in[0][i]
                                : EvaluateTerm({CombinerOf(term.op), term.type},
                                               {out[i - 1], in[0][i]});
          if (i % row == row - 1) std::fill(out + i + 1 - row, out + i, out[i]);
        } else {
          const Scalar arguments[] = {in[0][i], in[arity / 2][i],
                                      in[arity - 1][i]};
          out[i] = EvaluateTerm(term, {arguments, static_cast<size_t>(arity)});
        }
      }
    }
    return values;
  }

  std::vector<StridedArray> Expected() {
    const std::vector<std::vector<Scalar>> values = EvaluateTerms();
    std::vector<StridedArray> want = arrays_;
    Dims index(dims_.size());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      for (const Scalar& value : values[e_.results[i]]) {
        value.Store(want[output_arrays_[i]].At(index));
        NextIndex(dims_, absl::MakeSpan(index));
      }
    }
    return want;
  }

  std::mt19937 random_;
  Dims dims_;
  int row_rank_ = 0;
  Expression e_;
  std::vector<StridedArray> arrays_;  // The inputs' first.
  std::vector<LoopAccess> inputs_;
  std::vector<LoopAccess> outputs_;
  std::vector<size_t> output_arrays_;
};

// --gtest_random_seed moves on to other fusions.
TEST(FusedLoopTest, RandomFusionsMatchTheEvaluatorAndTouchNothingElse) {
  constexpr uint32_t kCount = 1500;
  const uint32_t first = GTEST_FLAG_GET(random_seed) * kCount;
  for (uint32_t seed = first; seed < first + kCount && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomFusion(seed).Check();
  }
}

// Reduces dimension 1 of a dense [outer, length, inner] array.
std::vector<float> Reduce(ScalarOp op, std::vector<float> values, int64_t inner,
                          int64_t length, int64_t tasks) {
  const int64_t outer = values.size() / length / inner;
  Expression e;
  e.results = {e.AddOp(op, kF32, {e.AddInput(0, kF32)})};
  FusedLoop loop = FusedLoop::Compile({}, e, {outer, inner, length}, 1,
                                      {{kF32, {length * inner, 1, inner}}},
                                      {{kF32, {inner, 1, 0}, true}})
                       .value();
  std::vector<float> results(outer * inner);
  RunLoop(loop, tasks,
          {reinterpret_cast<std::byte*>(values.data()),
           reinterpret_cast<std::byte*>(results.data())});
  return results;
}

TEST(FusedLoopTest, LongSumsStayAccurate) {
  constexpr int64_t kCount = 1 << 21;
  for (const int64_t inner : {1, 16}) {
    for (const int64_t tasks : {1, 3}) {
      const double want = double{0.1f} * kCount / inner;
      for (const float sum : Reduce(kRowSum, std::vector(kCount, 0.1f), inner,
                                    kCount / inner, tasks)) {
        EXPECT_NEAR(sum, want, 1e-6 * want);
      }
    }
  }
}

TEST(FusedLoopTest, ExtremaKeepNaNAndTheSignOfZeroWhereverTheyAre) {
  ForEachTarget([] {
    for (const int64_t inner : {1, 9}) {
      constexpr int64_t kLength = 45;
      const auto reduce = [&](ScalarOp op, float usual, float odd) {
        std::vector<float> values(kLength * kLength * inner, usual);
        for (int64_t i = 0; i < kLength; ++i)
          std::fill_n(&values[(i * kLength + i) * inner], inner, odd);
        return Reduce(op, values, inner, kLength, 1);
      };
      constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
      for (const float x : reduce(kRowMaximum, 1, -kNaN))
        EXPECT_TRUE(std::isnan(x));
      for (const float x : reduce(kRowMinimum, -1, kNaN))
        EXPECT_TRUE(std::isnan(x));
      for (const float x : reduce(kRowMaximum, -0.0f, 0))
        EXPECT_TRUE(x == 0 && !std::signbit(x));
      for (const float x : reduce(kRowMaximum, -1, -0.0f))
        EXPECT_TRUE(x == 0 && std::signbit(x));
      for (const float x : reduce(kRowMinimum, 0, -0.0f))
        EXPECT_TRUE(x == 0 && std::signbit(x));
      for (const float x : reduce(kRowMinimum, 1, 0))
        EXPECT_TRUE(x == 0 && !std::signbit(x));
    }
  });
}

}  // namespace
}  // namespace thunkrt::testing
