#include "compiler/hlo/importer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "base/text.h"
#include "compiler/hlo/attributes.h"
#include "compiler/hlo/entry_signature.h"
#include "compiler/hlo/parser.h"
#include "compiler/hlo/translator.h"
#include "compiler/ir/builder.h"

namespace thunkrt {
namespace {

// Made-up floats lie in (0, this): roots and logarithms of them are finite, and
// a product over a few hundred stays near 1.
constexpr double kLargestMadeUpValue = 0.01;
constexpr size_t kMaxListedConstants = 8;

// An array that the text prints as {...}.
struct ElidedConstant {
  SymbolicPort port;
  int64_t line;
  Tensor* value;
};

std::vector<ElidedConstant> FindElidedConstants(hlo::Syntax& syntax) {
  std::vector<ElidedConstant> found;
  for (hlo::Computation& computation : syntax.computations) {
    for (hlo::Instruction& instruction : computation.instructions) {
      if (!instruction.elided) continue;
      const std::vector<hlo::Array>& arrays = instruction.type.arrays;
      instruction.literal.resize(arrays.size());
      for (size_t i = 0; i < arrays.size(); ++i) {
        SymbolicPort port{.name = std::string(instruction.name),
                          .number = -1,
                          .shape = arrays[i].shape};
        if (!instruction.type.is_array()) absl::StrAppend(&port.name, ".", i);
        found.push_back(
            {std::move(port), instruction.line, &instruction.literal[i]});
      }
    }
  }
  return found;
}

// Integers are zero, a valid index anywhere, and masks are true.
absl::StatusOr<Tensor> MakeUp(const Shape& shape, std::mt19937& random) {
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Zeros(shape));
  if (IsInteger(shape.type)) return tensor;
  for (int64_t i = 0, count = shape.num_elements(); i < count; ++i) {
    const double fraction =
        (static_cast<double>(random()) + 1) / std::mt19937::max();
    tensor.Set(i,
               Scalar::FromDouble(shape.type, kLargestMadeUpValue * fraction));
  }
  return tensor;
}

absl::Status ReportElided(const std::vector<ElidedConstant>& missing) {
  std::string list;
  for (size_t i = 0; i < std::min(missing.size(), kMaxListedConstants); ++i) {
    absl::StrAppend(&list, "\n  line ", missing[i].line, ": ",
                    missing[i].port.name, ", ",
                    missing[i].port.shape.ToString());
  }
  if (missing.size() > kMaxListedConstants) {
    absl::StrAppend(&list, "\n  and ", missing.size() - kMaxListedConstants,
                    " more");
  }
  return InvalidArgument(
      "these constants are elided as {...}:", list,
      "\nPrint them in full (lowered.as_text(\"hlo\") does; for a dump, set "
      "XLA_FLAGS=--xla_dump_large_constants=true), supply them by name with "
      "--weights, or make up values that are fit for timing only with "
      "--fill-elided-constants");
}

absl::Status MakeUp(const std::vector<ElidedConstant>& missing,
                    const Limits& limits) {
  int64_t total_bytes = 0;
  for (const ElidedConstant& constant : missing) {
    total_bytes = std::min(total_bytes + Fixed(constant.port.shape).num_bytes(),
                           kMaxBytes);
  }
  RETURN_IF_ERROR(
      Annotate(CheckLimit("max_file_bytes", total_bytes, limits.max_file_bytes),
               "the size of the elided constants"));
  std::mt19937 random(missing.size());
  for (const ElidedConstant& constant : missing) {
    ASSIGN_OR_RETURN(*constant.value,
                     MakeUp(Fixed(constant.port.shape), random));
  }
  return absl::OkStatus();
}

// Adds the entry's arguments to `builder`. Those with a weight become
// constants, and leave the signature with their aliases.
Values AddArguments(absl::Span<const Tensor* const> weights,
                    SymbolicSignature& signature, SizeSpace& space,
                    hlo::FoldingBuilder& builder) {
  Values arguments;
  std::vector<SymbolicPort> kept;
  std::vector<int32_t> new_positions;
  for (SymbolicPort& port : signature.parameters) {
    const Tensor* weight = weights[port.number];
    builder.set_origin({.name = port.name, .source = "parameter"});
    arguments.push_back(weight == nullptr ? builder.Parameter(port.shape)
                                          : builder.Constant(*weight));
    new_positions.push_back(static_cast<int32_t>(kept.size()));
    if (weight != nullptr) continue;
    builder.sizes.AddArgument(arguments.back(), new_positions.back(), space);
    kept.push_back(std::move(port));
  }
  signature.parameters = std::move(kept);
  std::erase_if(signature.aliases, [&](const Alias& alias) {
    return weights[alias.parameter] != nullptr;
  });
  for (Alias& alias : signature.aliases)
    alias.parameter = new_positions[alias.parameter];
  return arguments;
}

// Binds weights to the parameters and the elided constants. Returns those of
// the parameters first.
absl::StatusOr<std::vector<const Tensor*>> Bind(hlo::Syntax& syntax,
                                                const ImportOptions& options,
                                                Module& module) {
  const std::vector<ElidedConstant> elided = FindElidedConstants(syntax);
  std::vector<SymbolicPort> ports = module.signature.parameters;
  for (const ElidedConstant& constant : elided) ports.push_back(constant.port);
  ASSIGN_OR_RETURN(std::vector<const Tensor*> weights,
                   BindWeights(ports, options));
  std::vector<ElidedConstant> missing;
  for (size_t i = 0; i < elided.size(); ++i) {
    if (const Tensor* weight =
            weights[module.signature.parameters.size() + i]) {
      *elided[i].value = *weight;
    } else {
      missing.push_back(elided[i]);
    }
  }
  if (missing.empty()) return weights;
  if (!options.fill_elided_constants) return ReportElided(missing);
  module.timing_only = true;
  RETURN_IF_ERROR(MakeUp(missing, options.limits));
  return weights;
}

// Gives the signature the sizes that the results turned out to have.
absl::Status SetResultShapes(ValuesView results, SymbolicSignature& signature) {
  for (size_t i = 0; i < results.size(); ++i)
    signature.results[i].shape = results[i]->shape();
  for (const Alias& alias : signature.aliases) {
    const SymbolicShape& from = signature.parameters[alias.parameter].shape;
    const SymbolicShape& to = signature.results[alias.result].shape;
    RETURN_IF_ERROR(Require(Equal(from.num_bytes(), to.num_bytes()), to,
                            " cannot alias ", from));
  }
  return absl::OkStatus();
}

absl::StatusOr<Module> ImportEntry(const hlo::Source& source,
                                   hlo::Syntax& syntax,
                                   const ImportOptions& options,
                                   const SizeRanges& ranges, SizeSpace& space) {
  hlo::Attributes header(source, syntax.attributes, source.text);
  const bool one_device = header.Integer("replica_count", 1) <= 1 &&
                          header.Integer("num_partitions", 1) <= 1;
  RETURN_IF_ERROR(header.status());
  hlo::Translator translator(source, syntax, one_device, space);
  // What the model needs and cannot have matters more than how it was called.
  const auto refusals_or = [&](const absl::Status& status) {
    const absl::Status refusals = translator.Finish();
    return refusals.ok() ? status : refusals;
  };

  Module module;
  SymbolicSignature& signature = module.signature;
  ASSIGN_OR_RETURN(signature,
                   hlo::ReadSignature(header, syntax, options.limits),
                   refusals_or(_));
  if (const absl::Status status = hlo::ResolveSizes(
          syntax, options, ranges, space, signature.parameters);
      !status.ok()) {
    return refusals_or(Annotate(status, source.name));
  }
  ASSIGN_OR_RETURN(const std::vector<const Tensor*> weights,
                   Bind(syntax, options, module),
                   refusals_or(Annotate(_, source.name)));

  hlo::FoldingBuilder builder;
  const Values arguments = AddArguments(weights, signature, space, builder);
  const Values results = translator.Inline(*syntax.entry, builder, arguments);
  if (!translator.ok()) return translator.Finish();
  space.set_place("");
  absl::Status status = SetResultShapes(results, signature);
  status.Update(ApplyOptions(options, signature));
  status = Annotate(status, source.name);
  status.Update(hlo::PairDonors(header, syntax, signature));
  header.RefuseUnread("module", /*line=*/1, translator.refusals());
  RETURN_IF_ERROR(refusals_or(status));
  ASSIGN_OR_RETURN(module.graph, builder.Build(results));
  return module;
}

}  // namespace

absl::StatusOr<Module> ImportHlo(std::string_view text,
                                 const std::string& file_name,
                                 const ImportOptions& options) {
  const auto parse = [](hlo::Source& source, const Limits& limits) {
    return hlo::Parse(source, limits);
  };
  // Sizes are for the other models that it is compiled with.
  ImportOptions fixed = options;
  fixed.dims.clear();
  fixed.input_shapes.clear();
  ASSIGN_OR_RETURN(std::vector<Module> modules,
                   hlo::ImportText(text, file_name, parse, fixed));
  return std::move(modules.front());
}

absl::StatusOr<std::vector<Module>> hlo::ImportText(
    std::string_view text, const std::string& file_name, TextParser parse,
    const ImportOptions& options) {
  RETURN_IF_ERROR(Annotate(CheckLimit("max_file_bytes", std::ssize(text),
                                      options.limits.max_file_bytes),
                           file_name));
  std::string storage;
  ASSIGN_OR_RETURN(text, DecodeText(text, storage), Annotate(_, file_name));
  Source source{file_name, text};
  ASSIGN_OR_RETURN(const std::unique_ptr<Syntax> syntax,
                   parse(source, options.limits));
  return ImportEntryPoints(
      options, [&](const SizeRanges& ranges, SizeSpace& space) {
        return ImportEntry(source, *syntax, options, ranges, space);
      });
}

}  // namespace thunkrt
