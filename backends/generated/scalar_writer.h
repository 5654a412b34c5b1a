#ifndef THUNKRT_BACKENDS_GENERATED_SCALAR_WRITER_H_
#define THUNKRT_BACKENDS_GENERATED_SCALAR_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/types/span.h"
#include "backends/generated/builder.h"
#include "backends/generated/code.h"
#include "backends/highway/tile/plan.h"
#include "runtime/thunk.h"

namespace thunkrt::generated {

// Code for a whole loop. False if the run has failed, as RunSequence would say.
using LoopFunction = bool (*)(std::byte* const* allocations,
                              const ExecuteParams* params);

// Writes thunks on a few elements as one function, without loops of their own.
// It touches only the elements of verified operands, and clamps every index
// that it reads, so it stays inside whatever the thunks themselves would.
class ScalarWriter : public Builder {
 public:
  explicit ScalarWriter(const PrepareParams& params);

  // Whether this can address the operands.
  static bool Takes(const ThunkInfo& info);

  // An operand, once its dynamic offsets have been read. It lasts for a block.
  struct Array {
    Address first;
    ElementType type = ElementType::kF32;
    const std::byte* known =
        nullptr;  // The first element, if it is a constant.
  };
  Array Locate(const Operand& operand);
  std::vector<Array> LocateAll(const ThunkInfo& info);  // Inputs first.
  // As many elements as there are lanes, `offset` bytes from the first.
  Value Read(const Array& array, int64_t offset = 0);
  void Write(const Array& array, int64_t offset, Value value);

  // `operands` are the inputs, then the outputs.
  void Fusion(const tile::Recipe& recipe, absl::Span<const Array> operands);
  // `from` broadcasts to `dims`. The strides are in elements.
  void Copy(const Operand& from, const Array& source, const Array& target,
            DimsView dims, DimsView target_strides);
  // A matmul of f32 or f64 that adds in the order of its depth, and an epilogue
  // that fuses no multiplication with an addition.
  void Product(const ThunkInfo& info, const tile::Graph& epilogue);

  // Has the executor run a nested thunk.
  void CallThunk(const Thunk& thunk);
  // Forgets all that a thunk, or any that is nested in it, may write.
  void ForgetWrites(const Thunk& thunk);
  // Lets a deadline or a cancellation stop a loop that began at `size()`.
  void PollSince(int64_t size);

  std::shared_ptr<const Code> Finish(std::string_view name) &&;

 private:
  Space SpaceOf(int32_t allocation);
  Value ClampedIndex(const DynamicOffset& dynamic);
  const std::byte* KnownBytes(const Operand& operand, const Slice& slice);

  const PrepareParams& params_;
  const Label start_;
  const Label find_allocations_;
  const int32_t poll_;
  std::map<int32_t, Space> spaces_;  // By allocation.
  std::map<std::tuple<int32_t, int64_t, int64_t>,
           std::shared_ptr<const std::byte>>
      constants_;  // By slice.
};

// A thunk that a ScalarWriter may be able to write.
class Unrollable {
 public:
  virtual ~Unrollable() = default;
  // About how many instructions that takes, or 0 if it is better called.
  virtual int64_t unrolled_size() const = 0;
  virtual void Unroll(ScalarWriter& writer) const = 0;
};

// What unrolled_size gives for `size` instructions on each of `elements`.
int64_t UnrolledSize(int64_t elements, int64_t size);
int64_t UnrolledSize(const tile::Recipe& recipe);
int64_t UnrolledSizeOfCopy(const Operand& from, DimsView dims,
                           DimsView target_strides);

}  // namespace thunkrt::generated

#endif  // THUNKRT_BACKENDS_GENERATED_SCALAR_WRITER_H_
