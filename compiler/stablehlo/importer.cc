#include "compiler/stablehlo/importer.h"

#include <memory>

#include "base/status.h"
#include "base/text.h"
#include "compiler/hlo/importer.h"
#include "compiler/hlo/scanner.h"
#include "compiler/stablehlo/converter.h"
#include "compiler/stablehlo/generic_form.h"
#include "compiler/stablehlo/tokens.h"

namespace thunkrt {
namespace {

absl::Status RefuseForm(const std::string& file_name, std::string_view form) {
  return Unimplemented(
      file_name, ": this is MLIR's ", form,
      ", and only its generic text form is read. With JAX installed, "
      "Python's thunkrt.compile(model, path=\"model.thunk\") takes any form, "
      "and thunkrt.generic_form(text_or_bytes) converts it; so does "
      "stablehlo-opt --mlir-print-op-generic --mlir-print-debuginfo");
}

absl::StatusOr<std::unique_ptr<hlo::Syntax>> Parse(hlo::Source& source,
                                                   const Limits& limits) {
  ASSIGN_OR_RETURN(const stablehlo::GenericForm form,
                   stablehlo::ParseGenericForm(source, limits));
  return stablehlo::Convert(form, source, limits);
}

}  // namespace

MlirForm MlirFormOf(std::string_view bytes) {
  if (bytes.starts_with("ML\xEFR")) return MlirForm::kBytecode;
  std::string storage;
  const hlo::Source source{.text = DecodeText(bytes, storage).value_or("")};
  absl::Status ignored;
  hlo::Scanner scanner(source, source.text, ignored);
  while (scanner.Accept("#")) stablehlo::ReadNested(scanner, "\n");
  if (scanner.Accept("\"builtin.module\"")) return MlirForm::kGeneric;
  // HLO may start with a computation that is called "module".
  if (scanner.AcceptWord("module") && scanner.Accept("{"))
    return scanner.PeekWord() == "func.func" ? MlirForm::kPretty
                                             : MlirForm::kNone;
  return scanner.Peek() == '@' || scanner.PeekWord() == "attributes" ||
                 scanner.PeekWord() == "func.func"
             ? MlirForm::kPretty
             : MlirForm::kNone;
}

absl::StatusOr<std::vector<Module>> ImportStableHlo(
    std::string_view text, const std::string& file_name,
    const ImportOptions& options) {
  const MlirForm form = MlirFormOf(text);
  if (form == MlirForm::kPretty) return RefuseForm(file_name, "pretty form");
  if (form == MlirForm::kBytecode) return RefuseForm(file_name, "bytecode");
  return hlo::ImportText(text, file_name, Parse, options);
}

}  // namespace thunkrt
