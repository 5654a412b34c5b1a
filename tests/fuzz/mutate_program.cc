#include <functional>
#include <type_traits>
#include <utility>
#include <variant>

#include "program/sizes/stored_sizes.h"
#include "runtime/load/program.h"
#include "serialization/fields.h"
#include "serialization/writer.h"
#include "tests/fuzz/targets.h"

namespace thunkrt::fuzz {
namespace {

// Lists the ways in which each field of a program can be changed.
class Edits {
 public:
  explicit Edits(Random& random) : random_(random) {}

  void ApplyOne() const { AnyOf(edits_)(); }

  // Most single changes are refused at once, so these change every size, or
  // every type, that has one value.
  void ReplaceEverywhere() const {
    if (random_() % 2 == 0) {
      Replace(sizes_, [&](Size size) { return AwkwardSize(size); });
    } else {
      Replace(types_, [&](ElementType) { return AnyValue<ElementType>(); });
    }
  }

  template <typename T>
  void Collect(T& field) {
    if constexpr (std::is_same_v<T, bool>) {
      edits_.push_back([&] { field = !field; });
    } else if constexpr (std::is_integral_v<T>) {
      edits_.push_back([&, this] { field = AwkwardNumber(field, random_); });
    } else if constexpr (std::is_enum_v<T>) {
      if constexpr (std::is_same_v<T, ElementType>) types_.push_back(&field);
      edits_.push_back([&, this] { field = AnyValue<T>(); });
    } else if constexpr (requires { VisitFields(&field, [](auto, auto) {}); }) {
      ForEachField<T>(
          [&](const char*, auto member) { Collect(field.*member); });
    }
  }

  template <typename T>
  void Collect(std::vector<T>& list) {
    // A stage or a special case has formulas of its own.
    if constexpr (!std::is_same_v<T, EntryDef>) {
      for (T& item : list) Collect(item);
    }
    edits_.push_back([&, this] {
      if (list.empty()) return list.resize(1);
      const auto item = list.begin() + random_() % list.size();
      const int choice = random_() % 3;
      if (choice == 0) list.erase(item);
      if (choice == 1) list.push_back(T(*item));
      if (choice == 2) std::swap(*item, list.back());
    });
  }

  void Collect(std::array<int32_t, 3>& arguments) {
    for (int32_t& argument : arguments) {
      if (argument >= 0) Collect(argument);
    }
  }
  void Collect(Size& size) {
    sizes_.push_back(&size);
    edits_.push_back([&, this] { size = AwkwardSize(size); });
  }
  // The variables of a statement.
  void Collect(std::vector<std::string>& names) {
    Collect<std::string>(names);
    for (std::string& name : names) {
      names_.push_back(&name);
      edits_.push_back([&, this] { name = *AnyOf(names_); });
    }
  }
  template <typename T>
  void Collect(std::optional<T>& count) {
    if (count) Collect(*count);
  }
  void Collect(ThunkSpec& spec) {
    std::visit([&](auto& kind) { Collect(kind); }, spec);
  }
  void Collect(std::vector<SymbolicNamedValue>& values) { values.clear(); }

 private:
  template <typename T>
  const T& AnyOf(const std::vector<T>& all) const {
    return all[random_() % all.size()];
  }

  // A number, or a formula of `size` and another.
  Size AwkwardSize(Size size) const {
    const Size other = *AnyOf(sizes_);
    const Size number = AwkwardNumber(size.typical(), random_);
    if (size.is_fixed() && other.is_fixed()) return number;
    return AnyOf<Size>({number, other, size + 1, size - 1, size + other,
                        size - other, size * other, size * number,
                        FloorDiv(size, other), Mod(size, other),
                        Min(size, other), Max(size, other)});
  }

  template <typename Enum>
  Enum AnyValue() const {
    return static_cast<Enum>(random_() % EnumSize<Enum>());
  }

  template <typename T, typename Change>
  void Replace(const std::vector<T*>& fields, Change change) const {
    if (fields.empty()) return;
    const T before = *AnyOf(fields);
    const T after = change(before);
    for (T* field : fields) {
      if (*field == before) *field = after;
    }
  }

  Random& random_;
  std::vector<std::function<void()>> edits_;
  std::vector<Size*> sizes_;
  std::vector<std::string*> names_;
  std::vector<ElementType*> types_;
};

// Gives each port's allocation the size of its shape again.
void FitAllocations(EntryDef& entry) {
  for (SymbolicAllocation& allocation : entry.allocations) {
    const bool is_result = allocation.kind == Allocation::Kind::kResult;
    if (!is_result && allocation.kind != Allocation::Kind::kParameter) continue;
    const std::vector<SymbolicPort>& ports =
        is_result ? entry.signature.results : entry.signature.parameters;
    const size_t index = allocation.index;
    if (index < ports.size()) allocation.size = ports[index].shape.num_bytes();
  }
}

// The entry itself, or one of its stages or special cases.
EntryDef& AnyPartOf(EntryDef& entry, Random& random) {
  auto& parts = entry.is_staged() ? entry.stages : entry.special_cases;
  if (parts.empty() || random() % 2 == 0) return entry;
  return AnyPartOf(parts[random() % parts.size()], random);
}

// Changes a variable or a condition. The file has formulas as text, so those of
// the old space then mean the new one's variables.
void MutateSpace(EntryDef& entry, Random& random) {
  StoredSizes stored = StoredSizes::Of(*entry.sizes, {});
  Edits edits(random);
  edits.Collect(stored);
  edits.ApplyOne();
  entry.sizes = stored.Restore().value_or(entry.sizes);
}

}  // namespace

std::string MutateProgram(std::string file, std::string_view other,
                          Random& random) {
  const absl::StatusOr<Program> loaded = Program::FromBytes(file);
  if (!loaded.ok() || loaded->def().entries.empty() || random() % 8 == 0) {
    return MutateBytes(std::move(file), other, random);
  }
  ProgramDef program = loaded->def();
  EntryDef& entry =
      AnyPartOf(program.entries[random() % program.entries.size()], random);
  if (entry.sizes != nullptr && random() % 4 == 0) {
    MutateSpace(entry, random);
    return SerializeProgram(program).value_or(file);
  }
  Edits edits(random);
  if (entry.is_staged() && random() % 3 != 0) {
    edits.Collect(entry.script);
  } else if (entry.thunks.empty() || random() % 3 == 0) {
    edits.Collect(entry);
  } else {
    edits.Collect(entry.thunks[random() % entry.thunks.size()]);
  }
  if (random() % 4 == 0) {
    edits.ReplaceEverywhere();
    FitAllocations(entry);
  } else {
    edits.ApplyOne();
  }
  return SerializeProgram(program).value_or(file);
}

}  // namespace thunkrt::fuzz
