#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/stablehlo/spelling.h"

namespace thunkrt::stablehlo {

void RespellWindow(AttributeList& attributes) {
  constexpr std::pair<std::string_view, std::string_view> kFields[] = {
      {"window_dimensions", "size"},      {"window_strides", "stride"},
      {"base_dilations", "lhs_dilate"},   {"lhs_dilation", "lhs_dilate"},
      {"window_dilations", "rhs_dilate"}, {"rhs_dilation", "rhs_dilate"},
      {"window_reversal", "rhs_reversal"}};
  std::string window;
  for (const auto& [name, key] : kFields) {
    const Dims values = attributes.TakeIntegers(name);
    if (!values.empty())
      absl::StrAppend(&window, key, "=", absl::StrJoin(values, "x"), " ");
  }
  const Dims padding = attributes.TakeIntegers("padding");
  for (size_t i = 0; i < padding.size(); ++i) {
    const char* before = i % 2 == 1 ? "_" : "x";
    absl::StrAppend(&window, i == 0 ? "pad=" : before, padding[i]);
  }
  attributes.Put("window", absl::StrCat("{", window, "}"));
}

// #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]> becomes b0f_0io->b0f.
void RespellConvolutionLabels(AttributeList& attributes) {
  std::string labels;
  attributes.Scan(
      attributes.Take("dimension_numbers"), [&](hlo::Scanner& scanner) {
        for (const char* before : {"#stablehlo.conv<", "x", "->"}) {
          scanner.Expect(before);
          scanner.List("[", "]",
                       [&] { absl::StrAppend(&labels, scanner.Word()); });
          labels += '_';
        }
        scanner.Expect(">");
      });
  attributes.Put("dim_labels", labels);
}

}  // namespace thunkrt::stablehlo
