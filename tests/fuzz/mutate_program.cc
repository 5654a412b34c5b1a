#include <functional>
#include <type_traits>
#include <utility>
#include <variant>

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

  void ApplyOne() const { edits_[random_() % edits_.size()](); }

  // Most single changes are refused at once, so these change every size, or
  // every type, that has one value.
  void ReplaceEverywhere() const {
    if (random_() % 2 == 0) {
      Replace(sizes_,
              [&](int64_t size) { return AwkwardNumber(size, random_); });
    } else {
      Replace(types_, [&](ElementType) { return AnyValue<ElementType>(); });
    }
  }

  template <typename T>
  void Collect(T& field) {
    if constexpr (std::is_same_v<T, bool>) {
      edits_.push_back([&] { field = !field; });
    } else if constexpr (std::is_integral_v<T>) {
      if constexpr (std::is_same_v<T, int64_t>) sizes_.push_back(&field);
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
    for (T& item : list) Collect(item);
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
  void Collect(std::optional<int64_t>& count) {
    if (count) Collect(*count);
  }
  void Collect(ThunkSpec& spec) {
    std::visit([&](auto& kind) { Collect(kind); }, spec);
  }
  void Collect(std::vector<NamedValue>& values) { values.clear(); }

 private:
  template <typename Enum>
  Enum AnyValue() const {
    return static_cast<Enum>(random_() % EnumSize<Enum>());
  }

  template <typename T, typename Change>
  void Replace(const std::vector<T*>& fields, Change change) const {
    if (fields.empty()) return;
    const T before = *fields[random_() % fields.size()];
    const T after = change(before);
    for (T* field : fields) {
      if (*field == before) *field = after;
    }
  }

  Random& random_;
  std::vector<std::function<void()>> edits_;
  std::vector<int64_t*> sizes_;
  std::vector<ElementType*> types_;
};

// Gives each port's allocation the size of its shape again.
void FitAllocations(EntryDef& entry) {
  for (Allocation& allocation : entry.allocations) {
    const bool is_result = allocation.kind == Allocation::Kind::kResult;
    if (!is_result && allocation.kind != Allocation::Kind::kParameter) continue;
    const std::vector<Port>& ports =
        is_result ? entry.signature.results : entry.signature.parameters;
    const size_t index = allocation.index;
    if (index < ports.size() && ValidateShape(ports[index].shape).ok()) {
      allocation.size = ports[index].shape.num_bytes();
    }
  }
}

}  // namespace

std::string MutateProgram(std::string file, std::string_view other,
                          Random& random) {
  const absl::StatusOr<Program> loaded = Program::FromBytes(file);
  if (!loaded.ok() || loaded->def().entries.empty() || random() % 8 == 0) {
    return MutateBytes(std::move(file), other, random);
  }
  ProgramDef program = loaded->def();
  EntryDef& entry = program.entries[random() % program.entries.size()];
  Edits edits(random);
  if (entry.thunks.empty() || random() % 3 == 0) {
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
