#include "serialization/encoder.h"

#include <flatbuffers/flatbuffer_builder.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <type_traits>

#include "absl/container/flat_hash_map.h"
#include "serialization/fields.h"
#include "serialization/header.h"
#include "serialization/versions.h"

namespace thunkrt {
namespace {

using Offset = flatbuffers::Offset<void>;

// Equal strings and Dims up to this size are stored once. Sharing longer ones
// could take a file past the decoder's bound on expansion.
constexpr size_t kMaxSharedBytes = kMaxRank * sizeof(int64_t);

constexpr char kPadding[kAlignment] = {};

// One field of the table that is being built.
struct Slot {
  enum class Kind { kInt64, kOffset, kInt32, kByte, kAbsent };
  Kind kind = Kind::kAbsent;
  uint64_t value = 0;
};

template <typename T>
Slot ScalarSlot(T value) {
  static_assert(sizeof(T) == 1 || sizeof(T) == 4 || sizeof(T) == 8);
  return {sizeof(T) == 8   ? Slot::Kind::kInt64
          : sizeof(T) == 4 ? Slot::Kind::kInt32
                           : Slot::Kind::kByte,
          static_cast<uint64_t>(value)};
}

Slot OffsetSlot(Offset offset) { return {Slot::Kind::kOffset, offset.o}; }

class Encoder {
 public:
  absl::StatusOr<EncodedProgram> Encode(const ProgramDef& program,
                                        const RecordedCall* call) && {
    slots_.push_back(OffsetSlot(Write(program)));
    if (call != nullptr) slots_.push_back(OffsetSlot(Write(*call)));
    const Offset root = EndTable(0);
    if (full_) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the program, constants aside, is over the limit of ",
                       kMaxFlatBufferBytes, " bytes"));
    }
    builder_.Finish(root);
    std::string flatbuffer(RoundUp(builder_.GetSize(), kAlignment), '\0');
    std::memcpy(flatbuffer.data(), builder_.GetBufferPointer(),
                builder_.GetSize());
    return EncodedProgram{std::move(flatbuffer), std::move(data_),
                          oldest_reader_};
  }

 private:
  // Once there is no room nothing more is written, and Encode fails.
  bool HasRoom(size_t bytes) {
    constexpr size_t kSpareBytes = 1024;  // For a table, padding and the root.
    full_ |= builder_.GetSize() + bytes + kSpareBytes > kMaxFlatBufferBytes;
    return !full_;
  }

  // Makes a table of the slots from `first` on, widest first to save padding.
  Offset EndTable(size_t first) {
    Offset table;
    if (HasRoom(0)) {
      const flatbuffers::uoffset_t start = builder_.StartTable();
      for (Slot::Kind kind : {Slot::Kind::kInt64, Slot::Kind::kOffset,
                              Slot::Kind::kInt32, Slot::Kind::kByte}) {
        for (size_t i = first; i < slots_.size(); ++i) {
          if (slots_[i].kind == kind) AddToTable(i - first, slots_[i]);
        }
      }
      table = builder_.EndTable(start);
    }
    slots_.resize(first);
    return table;
  }

  void AddToTable(int id, Slot slot) {
    const flatbuffers::voffset_t field = flatbuffers::FieldIndexToOffset(id);
    if (slot.kind == Slot::Kind::kOffset) {
      builder_.AddOffset(field, Offset(slot.value));
    } else if (slot.kind == Slot::Kind::kInt64) {
      builder_.AddElement<uint64_t>(field, slot.value);
    } else if (slot.kind == Slot::Kind::kInt32) {
      builder_.AddElement<uint32_t>(field, slot.value);
    } else {
      builder_.AddElement<uint8_t>(field, slot.value);
    }
  }

  template <typename T>
  void AddField(const T& value, const T& default_value) {
    if (value == default_value) {
      slots_.emplace_back();
    } else if constexpr (std::is_scalar_v<T>) {
      slots_.push_back(ScalarSlot(value));
    } else {
      slots_.push_back(OffsetSlot(Write(value)));
    }
  }

  void AddField(Size value, Size default_value) {
    AddField(Stored(value), default_value.fixed());
  }

  void AddField(std::optional<Size> value, std::optional<Size>) {
    slots_.push_back(value ? ScalarSlot(Stored(*value)) : Slot());
  }

  // It follows the fields that have sizes, and precedes the special cases.
  void AddField(const std::shared_ptr<SizeSpace>& space,
                const std::shared_ptr<SizeSpace>&) {
    FormulaTable table;
    if (space != nullptr) table.space = StoredSizes::Of(*space, formulas_);
    for (const Size formula : formulas_)
      table.formulas.push_back(formula.ToString());
    const bool is_absent = space == nullptr && formulas_.empty();
    slots_.push_back(is_absent ? Slot() : OffsetSlot(Write(table)));

    formulas_.clear();
    formula_numbers_.clear();
  }

  void AddField(const std::vector<EntryDef>& entries,
                const std::vector<EntryDef>&) {
    slots_.push_back(entries.empty() ? Slot() : OffsetSlot(Write(entries)));
  }

  int64_t Stored(Size size) {
    if (size.is_fixed() && size.fixed() >= kFirstFormula + kMaxStoredFormulas)
      return size.fixed();
    const auto [number, is_new] =
        formula_numbers_.try_emplace(size, formulas_.size());
    if (is_new) formulas_.push_back(size);
    return kFirstFormula + number->second;
  }

  // A union is two fields: a tag and a table.
  void AddField(const ThunkSpec& spec, const ThunkSpec&) {
    slots_.push_back(ScalarSlot(TraitsOf(spec).tag));
    slots_.push_back(OffsetSlot(
        std::visit([this](const auto& kind) { return Write(kind); }, spec)));
  }

  template <typename Struct>
  Offset Write(const Struct& value) {
    oldest_reader_ = std::max(oldest_reader_, FirstVersionOf(value));
    const size_t first = slots_.size();
    const Struct& defaults = DefaultOf<Struct>();
    ForEachField<Struct>([&](const char*, auto member) {
      AddField(value.*member, defaults.*member);
    });
    return EndTable(first);
  }

  template <typename T>
  Offset WriteVector(const T* elements, size_t count) {
    if (!HasRoom(count * sizeof(T))) return {};
    return builder_.CreateVector(elements, count).Union();
  }

  template <typename T>
  Offset Write(const std::vector<T>& values) {
    std::vector<Offset> tables;
    tables.reserve(values.size());
    for (const T& value : values) {
      tables.push_back(Write(value));
      // FlatBuffers has no vector of vectors, so a table goes between.
      if constexpr (std::is_same_v<T, SequenceDef>) {
        slots_.push_back(OffsetSlot(tables.back()));
        tables.back() = EndTable(slots_.size() - 1);
      }
    }
    return WriteVector(tables.data(), tables.size());
  }

  Offset Write(const std::vector<int32_t>& values) {
    return WriteVector(values.data(), values.size());
  }

  Offset Write(const std::array<int32_t, 3>& arguments) {
    size_t count = arguments.size();
    while (count > 0 && arguments[count - 1] == -1) --count;
    return WriteVector(arguments.data(), count);
  }

  Offset Write(const Dims& dims) {
    if (dims.size() * sizeof(int64_t) > kMaxSharedBytes) {
      return WriteVector(dims.data(), dims.size());
    }
    Offset& shared = shared_dims_[dims];
    if (shared.IsNull()) shared = WriteVector(dims.data(), dims.size());
    return shared;
  }

  Offset Write(const Sizes& sizes) {
    Dims stored;
    stored.reserve(sizes.size());
    for (const Size size : sizes) stored.push_back(Stored(size));
    return Write(stored);
  }

  Offset Write(const std::string& text) {
    if (!HasRoom(text.size())) return {};
    if (text.size() > kMaxSharedBytes) {
      return builder_.CreateString(text).Union();
    }
    Offset& shared = shared_strings_[text];
    if (shared.IsNull()) shared = builder_.CreateString(text).Union();
    return shared;
  }

  Offset Write(const std::map<std::string, std::string>& properties) {
    std::vector<Property> pairs;
    pairs.reserve(properties.size());
    for (const auto& [key, value] : properties) pairs.push_back({key, value});
    return Write(pairs);
  }

  Offset Write(const Scalar& scalar) {
    uint64_t words[2] = {};
    scalar.Store(words);
    return Write(StoredScalar{scalar.type(), words[0], words[1]});
  }

  Offset Write(const Tensor& tensor) {
    const int64_t offset = RoundUp(data_bytes_, kAlignment);
    const int64_t size = tensor.shape().num_bytes();
    data_.emplace_back(kPadding, offset - data_bytes_);
    data_.emplace_back(reinterpret_cast<const char*>(tensor.data()), size);
    data_bytes_ = offset + size;
    return Write(StoredTensor{tensor.shape(), offset});
  }

  flatbuffers::FlatBufferBuilder builder_;
  bool full_ = false;
  uint32_t oldest_reader_ = 1;
  std::vector<Slot> slots_;     // Of every unfinished table, outermost first.
  std::vector<Size> formulas_;  // Of the entry being written.
  absl::flat_hash_map<Size, int64_t> formula_numbers_;
  std::map<Dims, Offset> shared_dims_;
  std::map<std::string, Offset> shared_strings_;
  std::vector<std::string_view> data_;
  int64_t data_bytes_ = 0;
};

}  // namespace

absl::StatusOr<EncodedProgram> EncodeProgram(const ProgramDef& program,
                                             const RecordedCall* call) {
  return Encoder().Encode(program, call);
}

}  // namespace thunkrt
