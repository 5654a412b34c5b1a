#ifndef THUNKRT_COMPILER_SEQUENCE_BUFFERS_H_
#define THUNKRT_COMPILER_SEQUENCE_BUFFERS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/sequence/json.h"
#include "compiler/sequence/literals.h"
#include "compiler/sequence/size_scope.h"
#include "program/program_def.h"

namespace thunkrt::sequence {

struct NamedConstant {
  int32_t index = 0;
  Shape shape;
};
using ConstantNames = std::map<std::string, NamedConstant, std::less<>>;

// Reads an entry's ports and buffers, and then resolves its thunks' operands.
class BufferTable {
 public:
  struct NamedOperand {
    std::string buffer;
    SymbolicOperand operand;
    bool is_first_use = false;  // It gave the buffer its shape.
  };

  // Fills in `entry`'s signature and allocations.
  BufferTable(const ConstantNames& constants, SizeScope& sizes, EntryDef& entry)
      : constants_(constants), sizes_(sizes), entry_(entry) {}

  // Reads the sizes, "parameters", "results", "aliases" and "buffers".
  absl::Status Declare(const Json& entry);

  absl::StatusOr<NamedOperand> ReadInput(const Json& json);
  // A new name makes a temporary. What has no shape yet gets `inferred`, whose
  // error is reported only then.
  absl::StatusOr<NamedOperand> ReadOutput(
      const Json& json, const absl::StatusOr<SymbolicShape>& inferred);

  // Checks that every result has come by a shape.
  absl::Status Finish(std::string_view otherwise) const;

  // Checks all that can be checked before sizes are bound.
  absl::Status Verify(const ThunkDef& thunk) const;

  SizeScope& sizes() { return sizes_; }

 private:
  struct Buffer {
    SymbolicAllocation allocation;
    std::optional<LaidOutShape> shape;
    int32_t number = -1;      // Of its allocation, once it has one.
    Buffer* alias = nullptr;  // The result that a parameter lives in.
    const Json* declaration = nullptr;
  };
  struct Reference;

  absl::StatusOr<Reference> ReadReference(const Json& json);
  absl::StatusOr<Buffer*> Add(const Json& json, const std::string& name,
                              Buffer buffer);
  Buffer* Find(std::string_view name);
  absl::StatusOr<Buffer*> Require(const Json& json, std::string_view name);
  int32_t NumberOf(Buffer& buffer);
  void Store(const Buffer& buffer);
  absl::Status Validate(const SymbolicOperand& operand) const;
  void SetShape(Buffer& buffer, const LaidOutShape& shape);

  absl::Status DeclarePort(const Json& json, Allocation::Kind kind,
                           bool is_variable = false);
  absl::Status DeclareAlias(const Json& json);
  absl::Status DeclareBuffer(const Json& json);
  absl::StatusOr<SymbolicOperand> Resolve(const Json& json,
                                          const Reference& reference,
                                          Buffer& buffer);
  absl::StatusOr<SymbolicDynamicOffset> ReadDynamicOffset(const Json& json);

  const ConstantNames& constants_;
  SizeScope& sizes_;
  EntryDef& entry_;
  std::vector<Allocation> fixed_allocations_;  // Unless the entry is free.
  std::map<std::string, Buffer, std::less<>> buffers_;
  std::vector<Buffer*> ports_;
};

// Whether an operand's short form can name a buffer so.
bool IsBufferName(std::string_view name);

}  // namespace thunkrt::sequence

#endif  // THUNKRT_COMPILER_SEQUENCE_BUFFERS_H_
