#include "serialization/decoder.h"

#include <flatbuffers/flatbuffer_builder.h>
#include <flatbuffers/table.h>
#include <flatbuffers/verifier.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

#include "base/status.h"
#include "program/for_each_size.h"
#include "serialization/fields.h"

namespace thunkrt {
namespace {

// A place in the FlatBuffer, or null for what is absent or has failed.
using Pointer = const uint8_t*;

// Offsets may lead to one object any number of times, so a few kilobytes can
// describe terabytes. What is decoded may be this many times the FlatBuffer's
// size; what the encoder shares stays below that, and is typically under 10.
constexpr int64_t kMaxExpansion = 64;

constexpr size_t kOffsetBytes = sizeof(flatbuffers::uoffset_t);

// Puts formulas in the place of the references to them.
absl::Status ResolveSizes(const FormulaTable& table, EntryDef& entry) {
  ASSIGN_OR_RETURN(const std::shared_ptr<SizeSpace> space,
                   table.space.Restore());
  Sizes formulas;
  for (const std::string& text : table.formulas) {
    ASSIGN_OR_RETURN(formulas.emplace_back(), space->Parse(text));
  }
  space->Seal();
  absl::Status status;
  ForEachSize(entry, [&](Size& size) {
    if (size.fixed() >= kFirstFormula + kMaxStoredFormulas) return;
    const int64_t number = size.fixed() - kFirstFormula;
    if (number < formulas.size()) {
      size = formulas[number];
    } else {
      status =
          absl::DataLossError("the file is malformed: a size has no formula");
    }
  });
  if (!space->variables().empty() || !space->conditions().empty())
    entry.sizes = space;
  return status;
}

// Verifies each object as it reaches it, with FlatBuffers' own checks. The
// first failure is kept, and makes everything after it look absent.
class Decoder {
 public:
  Decoder(std::string_view flatbuffer, const FileBytes& data,
          const Limits& limits)
      : start_(reinterpret_cast<Pointer>(flatbuffer.data())),
        verifier_(start_, flatbuffer.size(), kUnbounded, kUnbounded),
        data_(data),
        limits_(limits),
        bytes_left_(kMaxExpansion * flatbuffer.size()),
        data_left_(data.size) {}

  absl::StatusOr<DecodedProgram> Decode() && {
    DecodedProgram decoded;
    Cursor root = Open(Follow(start_));
    ReadField(root, decoded.program);
    if (Pointer call = NextObject(root)) Read(call, decoded.call.emplace());
    RETURN_IF_ERROR(status_);
    return decoded;
  }

 private:
  // Depth and count are bounded here, by limits that errors can name.
  static constexpr auto kUnbounded = std::numeric_limits<uint32_t>::max();

  // Steps through a table's fields.
  struct Cursor {
    const flatbuffers::Table* table = nullptr;
    flatbuffers::voffset_t id = 0;
  };

  struct Elements {
    Pointer data = nullptr;
    size_t count = 0;
  };

  bool Expect(bool holds, const char* problem) {
    if (!holds && status_.ok()) {
      status_ =
          absl::DataLossError(absl::StrCat("the file is malformed: ", problem));
    }
    return status_.ok();
  }

  bool Expect(absl::Status status) {
    status_.Update(std::move(status));
    return status_.ok();
  }

  Pointer Follow(Pointer offset) {
    if (offset == nullptr) return nullptr;
    const size_t distance = verifier_.VerifyOffset(offset - start_);
    return Expect(distance != 0, "an offset leads outside the FlatBuffer")
               ? offset + distance
               : nullptr;
  }

  Cursor Open(Pointer table) {
    if (table == nullptr ||
        !Expect(verifier_.VerifyTableStart(table) && verifier_.EndTable(),
                "a table lies outside the FlatBuffer")) {
      return {};
    }
    return {reinterpret_cast<const flatbuffers::Table*>(table)};
  }

  Pointer NextField(Cursor& cursor, size_t size) {
    if (cursor.table == nullptr) return nullptr;
    const auto table = reinterpret_cast<Pointer>(cursor.table);
    const flatbuffers::voffset_t offset = cursor.table->GetOptionalFieldOffset(
        flatbuffers::FieldIndexToOffset(cursor.id++));
    return offset != 0 &&
                   Expect(
                       verifier_.VerifyFieldStruct(table, offset, size, size),
                       "a field is misaligned or outside the FlatBuffer")
               ? table + offset
               : nullptr;
  }

  Pointer NextObject(Cursor& cursor) {
    return Follow(NextField(cursor, kOffsetBytes));
  }

  // Each element takes `stored_size` here and `decoded_size` in memory.
  Elements OpenVector(Pointer vector, size_t stored_size, size_t decoded_size) {
    if (!Expect(verifier_.VerifyVectorOrString(vector, stored_size),
                "a vector lies outside the FlatBuffer")) {
      return {};
    }
    const size_t count = flatbuffers::ReadScalar<uint32_t>(vector);
    bytes_left_ -= count * decoded_size;
    if (!Expect(bytes_left_ >= 0, "its objects are shared too many times")) {
      return {};
    }
    return {vector + kOffsetBytes, count};
  }

  bool ExpectKnown(int value, int count) {
    return value < count || Expect(absl::DataLossError(absl::StrCat(
                                "the file is malformed: an enum has the value ",
                                value, ", and its last is ", count - 1)));
  }

  template <typename T>
  void ReadField(Cursor& cursor, T& value) {
    if constexpr (!std::is_scalar_v<T>) {
      if (Pointer object = NextObject(cursor)) Read(object, value);
    } else if (Pointer field = NextField(cursor, sizeof(T))) {
      if constexpr (std::is_enum_v<T>) {
        if (ExpectKnown(*field, EnumSize<T>())) value = static_cast<T>(*field);
      } else if constexpr (std::is_same_v<T, bool>) {
        value = *field != 0;
      } else {
        value = flatbuffers::ReadScalar<T>(field);
      }
    }
  }

  // Sizes are read as they are stored, until their entry's formulas are known.
  void ReadField(Cursor& cursor, Size& size) {
    int64_t stored = size.fixed();
    ReadField(cursor, stored);
    size = stored;
  }

  void ReadField(Cursor& cursor, std::optional<Size>& size) {
    if (Pointer field = NextField(cursor, sizeof(int64_t))) {
      size = flatbuffers::ReadScalar<int64_t>(field);
    }
  }

  void Read(Pointer vector, Sizes& sizes) {
    const Elements elements = OpenVector(vector, sizeof(int64_t), sizeof(Size));
    sizes.resize(elements.count);
    for (size_t i = 0; i < elements.count; ++i) {
      int64_t stored = 0;
      std::memcpy(&stored, elements.data + i * sizeof stored, sizeof stored);
      sizes[i] = stored;
    }
  }

  void Read(Pointer vector, Script& script) {
    if (!Expect(CheckLimit("max_nesting", depth_, limits_.max_nesting))) return;
    ++depth_;
    Read<Statement>(vector, script);
    --depth_;
  }

  void Read(Pointer vector, std::vector<EntryDef>& entries) {
    // Entries, their stages, and the special cases of those.
    constexpr int kMaxLevels = 3;
    if (Expect(++entry_level_ <= kMaxLevels, "entries are nested too deeply"))
      Read<EntryDef>(vector, entries);
    --entry_level_;
  }

  void Read(Pointer table, EntryDef& entry) {
    Cursor cursor = Open(table);
    ForEachField<EntryDef>([&](const char*, auto member) {
      if constexpr (std::is_same_v<decltype(member),
                                   decltype(&EntryDef::sizes)>) {
        if (Pointer sizes = NextObject(cursor)) ReadSizes(sizes, entry);
      } else {
        ReadField(cursor, entry.*member);
      }
    });
  }

  void ReadSizes(Pointer table, EntryDef& entry) {
    FormulaTable stored;
    Read(table, stored);
    if (status_.ok()) Expect(ResolveSizes(stored, entry));
  }

  void ReadField(Cursor& cursor, ThunkSpec& spec) {
    uint8_t tag = 0;
    ReadField(cursor, tag);
    const Pointer table = NextObject(cursor);
    const auto kinds = EveryKindOfThunk();
    const auto* known = std::ranges::find(
        kinds, tag, [](const ThunkSpec& kind) { return TraitsOf(kind).tag; });
    if (Expect(tag != 0 && table != nullptr, "a thunk has no kind") &&
        Expect(known != kinds.end(), "a thunk is of no known kind")) {
      spec = *known;
      std::visit([&](auto& kind) { Read(table, kind); }, spec);
    }
  }

  template <typename Struct>
  void Read(Pointer table, Struct& value) {
    Cursor cursor = Open(table);
    ForEachField<Struct>(
        [&](const char*, auto member) { ReadField(cursor, value.*member); });
  }

  template <typename T>
  void Read(Pointer vector, std::vector<T>& values) {
    if constexpr (std::is_integral_v<T>) {
      const Elements elements = OpenVector(vector, sizeof(T), sizeof(T));
      values.resize(elements.count);
      // Copied as bytes, since only the count's alignment was verified.
      std::copy_n(elements.data, elements.count * sizeof(T),
                  reinterpret_cast<uint8_t*>(values.data()));
    } else {
      ReadTables(OpenVector(vector, kOffsetBytes, sizeof(T)), values);
    }
  }

  template <typename T>
  void ReadTables(Elements elements, std::vector<T>& values) {
    values = std::vector<T>(elements.count);
    for (size_t i = 0; i < elements.count && status_.ok(); ++i) {
      const Pointer table = Follow(elements.data + i * kOffsetBytes);
      if constexpr (std::is_same_v<T, SequenceDef>) {
        Cursor wrapper = Open(table);
        ReadField(wrapper, values[i]);
      } else {
        Read(table, values[i]);
      }
    }
  }

  void Read(Pointer vector, SequenceDef& sequence) {
    const Elements elements =
        OpenVector(vector, kOffsetBytes, sizeof(ThunkDef));
    thunks_ += elements.count;
    if (Expect(CheckLimit("max_thunks", thunks_, limits_.max_thunks)) &&
        Expect(CheckLimit("max_nesting", depth_, limits_.max_nesting))) {
      ++depth_;
      ReadTables(elements, sequence);
      --depth_;
    }
  }

  void Read(Pointer vector, std::array<int32_t, 3>& arguments) {
    const Elements elements = OpenVector(vector, sizeof(int32_t), 0);
    if (Expect(elements.count <= arguments.size(),
               "a term has too many arguments")) {
      std::memcpy(arguments.data(), elements.data,
                  elements.count * sizeof(int32_t));
    }
  }

  void Read(Pointer vector, std::string& text) {
    if (vector == nullptr) return;  // A list's offset was bad.
    const Elements elements = OpenVector(vector, 1, 1);
    text = std::string_view(reinterpret_cast<const char*>(elements.data),
                            elements.count);
  }

  void Read(Pointer vector, std::map<std::string, std::string>& properties) {
    std::vector<Property> pairs;
    Read(vector, pairs);
    for (const auto& [key, value] : pairs) properties.emplace(key, value);
    Expect(properties.size() == pairs.size(), "a metadata key is repeated");
  }

  void Read(Pointer table, Scalar& scalar) {
    StoredScalar stored;
    Read(table, stored);
    const uint64_t words[2] = {stored.low, stored.high};
    scalar = Scalar::Load(stored.type, words);
  }

  void Read(Pointer table, Tensor& tensor) {
    StoredTensor stored;
    Read(table, stored);
    if (!Expect(Annotate(ValidateShape(stored.shape), "a stored tensor"))) {
      return;
    }
    const int64_t size = stored.shape.num_bytes();
    data_left_ -= size;
    if (Expect(stored.offset >= 0 && stored.offset <= data_.size - size,
               "a tensor lies outside the data") &&
        Expect(stored.offset % kAlignment == 0, "a tensor is misaligned") &&
        Expect(data_left_ >= 0, "tensors overlap")) {
      tensor = Tensor(std::move(stored.shape), data_.At(stored.offset));
    }
  }

  const Pointer start_;
  flatbuffers::Verifier verifier_;
  const FileBytes& data_;
  const Limits& limits_;
  absl::Status status_;
  int64_t bytes_left_;
  int64_t data_left_;
  int64_t thunks_ = 0;
  int64_t depth_ = 0;
  int entry_level_ = 0;
};

}  // namespace

absl::StatusOr<DecodedProgram> DecodeProgram(std::string_view flatbuffer,
                                             const FileBytes& data,
                                             const Limits& limits) {
  return Decoder(flatbuffer, data, limits).Decode();
}

}  // namespace thunkrt
