#include "compiler/stablehlo/attribute_list.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "compiler/stablehlo/literal.h"
#include "compiler/stablehlo/tokens.h"

namespace thunkrt::stablehlo {
namespace {

// These change no result, wherever they are. compiler/hlo/harmless.cc has those
// that HLO has too.
constexpr auto kIgnored = std::to_array<std::string_view>(
    {// These place values on devices. Whatever then tells devices apart is
     // refused where there are several.
     "mhlo.sharding", "sdy.sharding", "sdy.sharding_rule", "mhlo.memory_kind",
     "mhlo.is_same_data_across_replicas", "mhlo.parameter_replication",
     "mhlo.spmd_parameters_shardings", "mhlo.spmd_output_sharding",
     "mhlo.use_auto_spmd_partitioning", "mhlo.cross_program_prefetches",
     // These tell where something came from, or repeat what its type says.
     "mhlo.original_value", "jax.const", "jax.token", "jax.global_constant",
     "jax.uses_shape_polymorphism", "mhlo.is_dynamic", "jax.arg_info",
     "jax.result_info", "sym_name", "sym_visibility", "function_type",
     // Hints to other compilers.
     "no_inline", "result_tilings", "known_expanding_dimensions",
     "known_nonexpanding_dimensions", "mhlo.layout_mode", "xla_shape",
     "result_layout", "mhlo.xla_entry_computation_parameter_tiles",
     "mhlo.xla_entry_computation_result_tiles"});

}  // namespace

std::string Braced(DimsView values) {
  return absl::StrCat("{", absl::StrJoin(values, ","), "}");
}

std::string_view EnumWord(std::string_view value) {
  absl::ConsumeSuffix(&value, ">");
  return value.substr(value.find_last_of(" <") + 1);
}

void AttributeList::Fail(const absl::Status& status) {
  hlo::Scanner(source_, owner_, status_).Fail(status, owner_);
}

void AttributeList::Scan(std::string_view value,
                         absl::FunctionRef<void(hlo::Scanner&)> read) {
  if (value.empty()) return;
  hlo::Scanner scanner(source_, value, status_);
  read(scanner);
  if (!scanner.AtEnd()) scanner.FailExpecting("the end of the attribute");
}

Dims AttributeList::Integers(std::string_view value) {
  return value.empty() ? Dims() : ReadIntegers(source_, value, status_);
}

Layout AttributeList::LayoutOf(Dims minor_to_major, const Shape& shape) {
  Layout layout{std::move(minor_to_major)};
  if (IsPermutation(layout.minor_to_major, shape.rank())) return layout;
  Fail(InvalidArgument("the layout ", layout.ToString(), " does not order ",
                       shape.rank(), " dimensions"));
  return Layout::RowMajor(shape.rank());
}

std::string_view AttributeList::Take(std::string_view name) {
  const auto found = std::ranges::find(pending_, name, &hlo::Attribute::name);
  if (found == pending_.end()) return {};
  const std::string_view value = found->value;
  pending_.erase(found);
  return value;
}

std::string AttributeList::TakeString(std::string_view name) {
  std::string text;
  Scan(Take(name), [&](hlo::Scanner& scanner) { text = ReadString(scanner); });
  return text;
}

std::optional<int64_t> AttributeList::TakeInteger(std::string_view name) {
  std::optional<int64_t> number;
  Scan(Take(name), [&](hlo::Scanner& scanner) {
    number = scanner.Integer();
    if (scanner.Accept(":")) scanner.Word();
  });
  return number;
}

std::vector<std::string_view> AttributeList::TakeList(std::string_view name) {
  std::vector<std::string_view> entries;
  Scan(Take(name), [&](hlo::Scanner& scanner) {
    const auto read = [&] { entries.push_back(ReadAttributeValue(scanner)); };
    if (scanner.Peek() != '[') return read();
    scanner.List("[", "]", read);
  });
  return entries;
}

std::vector<hlo::Attribute> AttributeList::FieldsOf(std::string_view value) {
  std::vector<hlo::Attribute> fields;
  Scan(value, [&](hlo::Scanner& scanner) {
    const bool is_named = scanner.Accept("#");
    if (is_named) scanner.Word();
    fields =
        is_named ? ReadDictionary(scanner, "<", ">") : ReadDictionary(scanner);
  });
  return fields;
}

void AttributeList::Flatten(std::string_view name) {
  for (hlo::Attribute& field : FieldsOf(Take(name)))
    pending_.push_back(std::move(field));
}

AttributeList AttributeList::Nested(std::string_view dictionary) {
  return {source_, FieldsOf(dictionary), owner_, status_};
}

void AttributeList::Rename(std::string_view from, std::string_view to) {
  const auto found = std::ranges::find(pending_, from, &hlo::Attribute::name);
  if (found != pending_.end()) found->name = to;
}

void AttributeList::Put(std::string_view name, std::string value) {
  done_.push_back({name, source_.Keep(std::move(value), owner_)});
}

// A value of no form that HLO has stays as it is.
std::string_view AttributeList::Respell(std::string_view value) {
  if (value.empty()) return value;
  if (value.starts_with("#stablehlo<")) return EnumWord(value);
  if (absl::ascii_isdigit(value[0]) || value[0] == '-')
    return value.substr(0, value.find_first_of(" :"));  // Without its type.
  if (value[0] == '"') {
    std::string text;
    Scan(value, [&](hlo::Scanner& scanner) { text = ReadString(scanner); });
    return source_.Keep(absl::StrCat("\"", absl::CEscape(text), "\""), value);
  }
  if (!value.starts_with("array<") && !value.starts_with("dense<") &&
      value[0] != '[') {
    return value;
  }
  // Alone, so that a failure does not search the whole text for its line.
  const hlo::Source alone{.text = value};
  absl::Status status;
  const Dims integers = ReadIntegers(alone, value, status);
  return status.ok() ? source_.Keep(Braced(integers), value) : value;
}

std::vector<hlo::Attribute> AttributeList::Finish() && {
  Rename("mhlo.frontend_attributes", "frontend_attributes");
  for (const hlo::Attribute& attribute : pending_) {
    if (std::ranges::find(kIgnored, attribute.name) == kIgnored.end())
      done_.push_back({attribute.name, Respell(attribute.value)});
  }
  return std::move(done_);
}

}  // namespace thunkrt::stablehlo
