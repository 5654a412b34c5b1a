#include "compiler/stablehlo/spelling.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "compiler/hlo/rules.h"
#include "compiler/stablehlo/rules.h"

namespace thunkrt::stablehlo {
namespace {

using hlo::Instruction;

void Precision(AttributeList& a) {
  std::vector<std::string_view> words = a.TakeList("precision_config");
  for (std::string_view& word : words) word = EnumWord(word);
  a.Put("operand_precision", absl::StrCat("{", absl::StrJoin(words, ","), "}"));
}

void Dot(AttributeList& a, Instruction&) {
  a.Flatten("dot_dimension_numbers");
  Precision(a);
  const std::string_view fields = a.Take("algorithm");
  if (fields.empty()) return;
  AttributeList algorithm = a.Nested(fields);
  std::string name = "dot";
  for (const char* key :
       {"lhs_precision_type", "rhs_precision_type", "accumulation_type"}) {
    const std::string_view type = algorithm.Take(key);
    absl::StrAppend(&name, "_", type.starts_with("f8") ? "any_f8" : type);
  }
  const int64_t passes =
      algorithm.TakeInteger("num_primitive_operations").value_or(1);
  if (passes != 1) absl::StrAppend(&name, "_x", passes);
  // The other fields say how the passes split numbers, or allow less accuracy.
  a.Put("algorithm", name);
}

void Convolution(AttributeList& a, Instruction&) {
  RespellConvolutionLabels(a);
  RespellWindow(a);
  Precision(a);
}

void Window(AttributeList& a, Instruction&) { RespellWindow(a); }

// Three lists of one length, as `format` joins the entries at each position.
std::vector<std::string> Zip(
    AttributeList& a, std::array<std::string_view, 3> names,
    absl::FunctionRef<std::string(int64_t, int64_t, int64_t)> format) {
  const Dims x = a.TakeIntegers(names[0]);
  const Dims y = a.TakeIntegers(names[1]);
  const Dims z = a.TakeIntegers(names[2]);
  if (x.size() != y.size() || x.size() != z.size()) {
    a.Fail(InvalidArgument(absl::StrJoin(names, ", "), " differ in length"));
    return {};
  }
  std::vector<std::string> rows;
  for (size_t i = 0; i < x.size(); ++i)
    rows.push_back(format(x[i], y[i], z[i]));
  return rows;
}

void Slice(AttributeList& a, Instruction&) {
  const std::vector<std::string> ranges =
      Zip(a, {"start_indices", "limit_indices", "strides"},
          [](int64_t start, int64_t limit, int64_t stride) {
            return absl::StrCat("[", start, ":", limit, ":", stride, "]");
          });
  a.Put("slice", absl::StrCat("{", absl::StrJoin(ranges, ","), "}"));
}

void Pad(AttributeList& a, Instruction&) {
  const std::vector<std::string> rows =
      Zip(a, {"edge_padding_low", "edge_padding_high", "interior_padding"},
          [](int64_t low, int64_t high, int64_t interior) {
            return absl::StrCat(low, "_", high, "_", interior);
          });
  a.Put("padding", absl::StrJoin(rows, "x"));
}

void Indexing(AttributeList& a, Instruction&) {
  a.Flatten("dimension_numbers");
  a.Flatten("scatter_dimension_numbers");
  a.Put("index_vector_dim",
        absl::StrCat(a.TakeInteger("index_vector_dim").value_or(0)));
  a.Take("indices_are_sorted");  // A promise that we do not rely on.
}

void OneDimension(AttributeList& a, Instruction&) {
  if (const std::optional<int64_t> dimension = a.TakeInteger("dimension"))
    a.Put("dimensions", Braced({*dimension}));
}

void Sort(AttributeList& a, Instruction& instruction) {
  int64_t dimension = a.TakeInteger("dimension").value_or(-1);
  if (dimension < 0 && !instruction.type.arrays.empty())
    dimension += instruction.type.arrays[0].shape.rank();
  a.Put("dimensions", Braced({dimension}));
}

void Compare(AttributeList& a, Instruction&) {
  const std::string_view type = EnumWord(a.Take("compare_type"));
  if (!type.empty() && type != "NOTYPE") a.Put("type", std::string(type));
}

void BitGenerator(AttributeList& a, Instruction&) {
  a.Put("algorithm", absl::StrCat("rng_", EnumWord(a.Take("rng_algorithm"))));
}

// With one device, only the members of the groups matter.
void Collective(AttributeList& a, Instruction&) {
  for (const char* name :
       {"channel_handle", "all_gather_dim", "scatter_dimension",
        "split_dimension", "concat_dimension", "split_count"}) {
    a.Take(name);
  }
}

void Sharding(AttributeList& a, Instruction&) {
  for (const char* name :
       {"sharding", "in_shardings", "out_shardings", "out_sharding", "name",
        "manual_axes", "allowed_direction", "group_id"}) {
    a.Take(name);
  }
}

void Accuracy(AttributeList& a) {
  const std::string_view fields = a.Take("result_accuracy");
  if (fields.empty()) return;
  const std::string_view mode = EnumWord(a.Nested(fields).Take("mode"));
  a.Put("result_accuracy", mode == "TOLERANCE"
                               ? "{tolerance=given}"
                               : absl::StrCat("{mode=", mode, "}"));
}

// How operations differ from HLO's. One that is not listed, or has no opcode
// here, has a rule of its own name or of that name as HLO spells it.
struct Spelling {
  std::string_view names;  // With blanks between them.
  std::string_view opcode;
  void (*respell)(AttributeList&, Instruction&) = nullptr;
  std::string_view renamed;  // "from=to from=to"
  // Its last operand gives the sizes of its last result.
  bool takes_shape = false;
};

constexpr Spelling kSpellings[] = {
    {"func.call", "call"},
    {"stablehlo.case stablehlo.if", "conditional"},
    {"stablehlo.create_token", "after-all"},
    {"stablehlo.optimization_barrier", "opt-barrier"},
    {"stablehlo.broadcast_in_dim", "broadcast", nullptr,
     "broadcast_dimensions=dimensions"},
    {"stablehlo.dynamic_broadcast_in_dim", "broadcast", nullptr,
     "broadcast_dimensions=dimensions", true},
    {"stablehlo.dynamic_iota", "iota", nullptr, "", true},
    {"stablehlo.dynamic_reshape", "reshape", nullptr, "", true},
    {"stablehlo.transpose", "", nullptr, "permutation=dimensions"},
    {"stablehlo.dynamic_slice", "", nullptr, "slice_sizes=dynamic_slice_sizes"},
    {"stablehlo.slice", "", Slice},
    {"stablehlo.pad", "", Pad},
    {"stablehlo.concatenate stablehlo.get_dimension_size", "", OneDimension},
    {"stablehlo.gather stablehlo.dynamic_gather stablehlo.scatter", "",
     Indexing},
    {"stablehlo.compare", "", Compare, "comparison_direction=direction"},
    {"stablehlo.sort", "", Sort},
    {"chlo.top_k chlo.topk mhlo.topk", "topk"},
    {"mhlo.erf", "erf"},
    {"mhlo.copy", "copy"},
    {"stablehlo.dot_general", "dot", Dot,
     "lhs_batching_dimensions=lhs_batch_dims "
     "rhs_batching_dimensions=rhs_batch_dims "
     "lhs_contracting_dimensions=lhs_contracting_dims "
     "rhs_contracting_dimensions=rhs_contracting_dims"},
    {"stablehlo.convolution stablehlo.dynamic_conv", "", Convolution},
    {"stablehlo.reduce_window stablehlo.select_and_scatter", "", Window},
    {"stablehlo.rng_bit_generator", "", BitGenerator},
    {"stablehlo.dynamic_rng_bit_generator", "rng-bit-generator", BitGenerator,
     "", true},
    {"stablehlo.all_gather stablehlo.all_reduce stablehlo.all_to_all "
     "stablehlo.collective_broadcast stablehlo.collective_permute "
     "stablehlo.reduce_scatter",
     "", Collective},
    {"sdy.sharding_constraint sdy.reshard sdy.propagation_barrier "
     "sdy.data_flow_edge",
     "copy", Sharding},
    {"sdy.named_computation", "call", Sharding},
    {"sdy.manual_computation sdy.sharding_group", "", Sharding},
    {"sdy.constant chlo.constant", "constant"},
};

const Spelling* FindSpelling(std::string_view name) {
  static const auto* const kByName = [] {
    auto* by_name = new absl::flat_hash_map<std::string_view, const Spelling*>;
    for (const Spelling& spelling : kSpellings) {
      for (const std::string_view one : absl::StrSplit(spelling.names, ' '))
        by_name->emplace(one, &spelling);
    }
    return by_name;
  }();
  const auto found = kByName->find(name);
  return found == kByName->end() ? nullptr : found->second;
}

// Empty if no rule has it.
std::string_view OpcodeOf(std::string_view name) {
  const Spelling* spelling = FindSpelling(name);
  if (spelling != nullptr && !spelling->opcode.empty()) return spelling->opcode;
  const hlo::Rule* rule = hlo::Find(OwnRules(), name);
  if (rule == nullptr && (absl::ConsumePrefix(&name, "stablehlo.") ||
                          absl::ConsumePrefix(&name, "chlo."))) {
    rule = hlo::Find(hlo::AllRules(), absl::StrReplaceAll(name, {{"_", "-"}}));
  }
  return rule == nullptr ? "" : rule->name;
}

// A composite is a call, unless it stands for an operation of CHLO that we
// have: that one is faster than its decomposition.
std::string UnwrapComposite(AttributeList& a) {
  std::string name = a.TakeString("name");
  a.Take("version");
  if (name.starts_with("chlo.") && !OpcodeOf(name).empty()) {
    a.Take("decomposition");
    a.Flatten("composite_attributes");
    return name;
  }
  a.Take("composite_attributes");
  a.Rename("decomposition", "callee");
  return "func.call";
}

// Operations that StableHLO lacks, or once lacked, travel as custom calls.
std::string UnwrapCustomCall(const Op& op, AttributeList& a) {
  std::string_view quoted = op.Find("call_target_name");
  absl::ConsumePrefix(&quoted, "\"");
  absl::ConsumeSuffix(&quoted, "\"");
  const bool is_mhlo = absl::ConsumePrefix(&quoted, "mhlo.");
  std::string name = absl::StrCat(is_mhlo ? "chlo." : "", quoted);
  if (OpcodeOf(name).empty()) return std::string(op.name);
  for (const char* key :
       {"call_target_name", "api_version", "has_side_effect", "mhlo.version"}) {
    a.Take(key);
  }
  if (op.Find("backend_config") == "\"\"") a.Take("backend_config");
  a.Flatten("mhlo.backend_config");
  a.Flatten("mhlo.attributes");
  return name;
}

// Moves the last `count` operands to those that give the results' sizes.
void TakeShapeOperands(size_t count, AttributeList& a,
                       Instruction& instruction) {
  std::vector<size_t>& operands = instruction.operands;
  if (count > operands.size() || count > instruction.type.arrays.size() ||
      !instruction.shape_operands.empty()) {
    return a.Fail(
        InvalidArgument("the operands with sizes do not suit the results"));
  }
  instruction.shape_operands.assign(operands.end() - count, operands.end());
  operands.resize(operands.size() - count);
}

}  // namespace

std::vector<std::string_view> Respell(const Op& op, AttributeList& attributes,
                                      Instruction& instruction) {
  const Dims sized = attributes.TakeIntegers("indices_of_shape_operands");
  for (size_t i = 0; i < sized.size(); ++i) {
    if (std::cmp_not_equal(sized[i], op.operands.size() - sized.size() + i))
      attributes.Fail(InvalidArgument("operands with sizes must come last"));
  }
  TakeShapeOperands(sized.size(), attributes, instruction);

  std::string name(op.name);
  if (op.name == "stablehlo.composite") name = UnwrapComposite(attributes);
  if (op.name == "stablehlo.custom_call")
    name = UnwrapCustomCall(op, attributes);
  if (name == "stablehlo.custom_call")
    RespellCustomCall(op, attributes, instruction);
  instruction.opcode = OpcodeOf(name);
  if (instruction.opcode.empty()) instruction.opcode = op.name;

  if (const Spelling* spelling = FindSpelling(name)) {
    if (spelling->respell != nullptr)
      spelling->respell(attributes, instruction);
    for (const std::string_view pair :
         absl::StrSplit(spelling->renamed, ' ', absl::SkipEmpty())) {
      const size_t equals = pair.find('=');
      attributes.Rename(pair.substr(0, equals), pair.substr(equals + 1));
    }
    if (spelling->takes_shape) TakeShapeOperands(1, attributes, instruction);
  }
  Accuracy(attributes);
  return attributes.TakeList(name == "func.call" ? "callee"
                                                 : "called_computations");
}

}  // namespace thunkrt::stablehlo
