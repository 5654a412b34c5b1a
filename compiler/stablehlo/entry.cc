#include "compiler/stablehlo/entry.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status.h"
#include "compiler/hlo/attributes.h"
#include "compiler/stablehlo/attribute_list.h"
#include "compiler/stablehlo/tokens.h"

namespace thunkrt::stablehlo {
namespace {

// The name that jax.export gives a function when it wraps it in a main that
// reads and checks the sizes.
constexpr std::string_view kWrappedMain = "_wrapped_jax_export_main";

class EntryReader {
 public:
  EntryReader(const GenericForm& form, const Op& main, hlo::Source& source,
              hlo::Syntax& syntax, absl::Status& status)
      : form_(form),
        main_(main),
        source_(source),
        syntax_(syntax),
        entry_(syntax.computations.back()),
        status_(status) {
    const std::string quoted = absl::StrCat("\"", kWrappedMain, "\"");
    for (const Op& op : form.module.regions[0].ops) {
      if (op.name == "func.func" && op.Find("sym_name") == quoted)
        wrapped_ = &op;
    }
  }

  void Run() {
    AttributeList header = ListOf(form_.module);
    syntax_.name = source_.Keep(header.TakeString("sym_name"), main_.name);
    header.Rename("mhlo.num_replicas", "replica_count");
    header.Rename("mhlo.num_partitions", "num_partitions");
    ReadParameters(header);
    ReadResults();
    ReadModuleLayouts(header, "mhlo.xla_entry_computation_parameter_layouts",
                      entry_.parameters);
    ReadModuleLayouts(header, "mhlo.xla_entry_computation_result_layout",
                      {entry_.root});
    NameDimensions();
    syntax_.attributes = std::move(header).Finish();
  }

 private:
  AttributeList ListOf(const Op& op) {
    return {source_, op.attributes, op.name, status_};
  }

  // The dictionaries of `count` arguments or results.
  std::vector<AttributeList> PortAttributes(std::string_view name,
                                            size_t count) {
    AttributeList all = ListOf(main_);
    std::vector<std::string_view> dictionaries = all.TakeList(name);
    if (!dictionaries.empty() && dictionaries.size() != count)
      all.Fail(InvalidArgument(name, " must have ", count, " entries"));
    dictionaries.resize(count);
    std::vector<AttributeList> lists;
    for (const std::string_view one : dictionaries)
      lists.push_back(all.Nested(one));
    return lists;
  }

  // The arguments whose locations name the parameters, which are the last.
  const std::vector<Argument>& NamedArguments() const {
    const std::vector<Argument>& own = main_.regions[0].arguments;
    return wrapped_ != nullptr &&
                   wrapped_->regions[0].arguments.size() >= own.size()
               ? wrapped_->regions[0].arguments
               : own;
  }

  // A module that was once HLO keeps its aliases and layouts in its own
  // attributes.
  std::vector<std::string> ModuleAliases(AttributeList& header) const {
    const bool has_one_result =
        entry_.instructions[entry_.root].operands.size() == 1;
    std::vector<std::string> aliases;
    for (const std::string_view fields :
         header.TakeList("mhlo.input_output_alias")) {
      AttributeList a = header.Nested(fields);
      a.Flatten("alias");
      Dims result = a.TakeIntegers("output_index");
      if (has_one_result && result.empty()) result = {0};
      aliases.push_back(absl::StrCat(
          Braced(result), ": (", a.TakeInteger("parameter_number").value_or(-1),
          ", ", Braced(a.TakeIntegers("parameter_index")), ")"));
    }
    return aliases;
  }

  // They are in lists that nest as the tuples of `instructions` do.
  void ReadModuleLayouts(AttributeList& header, std::string_view name,
                         const std::vector<size_t>& instructions) {
    header.Scan(header.Take(name), [&](hlo::Scanner& scanner) {
      const auto skip_punctuation = [&] {
        while (scanner.Accept("[") || scanner.Accept("]") ||
               scanner.Accept(",")) {
        }
      };
      for (const size_t position : instructions) {
        for (hlo::Array& array : entry_.instructions[position].type.arrays) {
          skip_punctuation();
          array.layout = header.LayoutOf(
              header.Integers(ReadAttributeValue(scanner)), array.shape);
        }
      }
      skip_punctuation();
    });
  }

  void ReadParameters(AttributeList& header) {
    const size_t count = entry_.parameters.size();
    const std::vector<Argument>& named = NamedArguments();
    std::vector<AttributeList> lists = PortAttributes("arg_attrs", count);
    std::vector<std::string> aliases = ModuleAliases(header);
    std::vector<std::string> donors;
    for (size_t i = 0; i < count; ++i) {
      AttributeList& a = lists[i];
      hlo::Instruction& parameter = entry_.instructions[entry_.parameters[i]];
      std::string& name = parameter.op_name;
      name = a.TakeString("jax.global_constant");
      if (name.empty()) name = a.TakeString("jax.arg_info");
      if (name.empty()) {
        const Argument& argument = named[named.size() - count + i];
        name = form_.locations.Resolve(argument.location).name;
      }
      const std::string reference = absl::StrCat("(", i, ", {})");
      if (const std::optional<int64_t> result =
              a.TakeInteger("tf.aliasing_output")) {
        aliases.push_back(absl::StrCat("{", *result, "}: ", reference));
      }
      if (a.Take("jax.buffer_donor") == "true") donors.push_back(reference);
      if (parameter.type.is_array()) ReadLayout(a, parameter.type.arrays[0]);
      parameter.attributes = std::move(a).Finish();
    }
    header.Put("input_output_alias",
               absl::StrCat("{", absl::StrJoin(aliases, ","), "}"));
    header.Put("buffer_donor",
               absl::StrCat("{", absl::StrJoin(donors, ","), "}"));
  }

  void ReadResults() {
    hlo::Type& type = entry_.instructions[entry_.root].type;
    syntax_.result_names.resize(type.arrays.size());
    std::vector<AttributeList> lists =
        PortAttributes("res_attrs", type.whole.elements.size());
    for (size_t i = 0; i < lists.size(); ++i) {
      const hlo::Type::Part& part = type.whole.elements[i];
      if (!part.is_tuple && part.begin != part.end) {
        syntax_.result_names[part.begin] =
            lists[i].TakeString("jax.result_info");
        ReadLayout(lists[i], type.arrays[part.begin]);
      }
      hlo::Attributes(source_, std::move(lists[i]).Finish(), main_.name)
          .RefuseUnread("result", main_.line, syntax_.refusals);
    }
  }

  // jax.export passes each of its dimension variables to the wrapped function,
  // whose argument has the name. Those that are whole dimensions name these.
  void NameDimensions() {
    if (wrapped_ == nullptr) return;
    AttributeList all = ListOf(*wrapped_);
    const std::vector<std::string_view> arguments = all.TakeList("arg_attrs");
    const auto call = std::ranges::find_if(
        entry_.instructions, [](const hlo::Instruction& one) {
          return one.opcode == "call" && !one.attributes.empty() &&
                 !one.attributes.back().computations.empty() &&
                 one.attributes.back().computations[0]->name == kWrappedMain;
        });
    if (call == entry_.instructions.end()) return;
    for (size_t i = 0; i < std::min(arguments.size(), call->operands.size());
         ++i) {
      const std::string name =
          all.Nested(arguments[i]).TakeString("jax.global_constant");
      if (name.empty()) continue;
      const hlo::Instruction* size = &entry_.instructions[call->operands[i]];
      if (size->opcode == "convert" && size->operands.size() == 1)
        size = &entry_.instructions[size->operands[0]];
      if (size->opcode != "get-dimension-size" || size->operands.size() != 1)
        continue;
      const int64_t number =
          entry_.instructions[size->operands[0]].parameter_number;
      for (const int64_t d :
           hlo::Attributes(source_, size->attributes, size->name)
               .Integers("dimensions"))
        syntax_.dimension_names[{number, d}] = name;
    }
  }

  // "{0,1}", or a word that leaves the choice to us.
  void ReadLayout(AttributeList& attributes, hlo::Array& array) {
    const std::string mode = attributes.TakeString("mhlo.layout_mode");
    if (!mode.starts_with('{')) return;
    const std::string order = mode.substr(0, mode.find_first_of(":}")) + "}";
    attributes.Scan(
        source_.Keep(order, main_.name), [&](hlo::Scanner& scanner) {
          array.layout = attributes.LayoutOf(scanner.Integers(), array.shape);
        });
  }

  const GenericForm& form_;
  const Op& main_;
  const Op* wrapped_ = nullptr;
  hlo::Source& source_;
  hlo::Syntax& syntax_;
  hlo::Computation& entry_;
  absl::Status& status_;
};

}  // namespace

void DescribeEntry(const GenericForm& form, const Op& main, hlo::Source& source,
                   hlo::Syntax& syntax, absl::Status& status) {
  EntryReader(form, main, source, syntax, status).Run();
}

}  // namespace thunkrt::stablehlo
