#ifndef THUNKRT_COMPILER_COMPILE_H_
#define THUNKRT_COMPILER_COMPILE_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "base/tensor.h"
#include "compiler/ir/import_options.h"
#include "compiler/onnx/source.h"
#include "program/program_def.h"

namespace thunkrt {

struct CompileOptions {
  // For every model. A weight has to match in one of them only.
  ImportOptions import;
  // Empty, or further weights for each model, which that model must take.
  std::vector<std::vector<NamedTensor>> model_weights;
  // Empty, or for each model what takes the place of `import.input_shapes`.
  std::vector<std::map<std::string, std::vector<std::string>>> model_shapes;
  // Empty, or a name for each entry point, in order.
  std::vector<std::string> entry_names;
  bool optimize = true;  // False is -O0.
  // Source values that must reach memory, so that they can be dumped.
  std::vector<std::string> keep;
  GraphCut cut;  // Only for one ONNX model.
  // If set, it is asked often, on the caller's thread. True ends the
  // compilation with Cancelled.
  std::function<bool()> should_stop;
};

// Compiles HLO or StableHLO text, ONNX models or one JSON sequence, told apart
// by their contents. A model makes one entry point, named after its file; ONNX
// and StableHLO make one for each set of `import.dims`. Names are made unique.
// ONNX's metadata is kept, the first model's where they differ.
absl::StatusOr<ProgramDef> CompileSources(std::vector<ModelSource> sources,
                                          const CompileOptions& options = {});
absl::StatusOr<ProgramDef> CompileFiles(absl::Span<const std::string> paths,
                                        const CompileOptions& options = {});

// The same for HLO or StableHLO text in memory, one entry point each, named as
// its module.
absl::StatusOr<ProgramDef> CompileHlo(absl::Span<const std::string_view> texts,
                                      const CompileOptions& options = {});

}  // namespace thunkrt

#endif  // THUNKRT_COMPILER_COMPILE_H_
