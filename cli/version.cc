#include "cli/version.h"

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>
#include <oneapi/tbb/version.h>

#include "absl/strings/str_format.h"
#include "machine/target.h"

namespace thunkrt::cli {
namespace {

const char* NameOf(InstructionSet instruction_set) {
  switch (instruction_set) {
    case InstructionSet::kBaseline:
      return "SCALAR";
    case InstructionSet::kAvx2:
      return "AVX2";
    case InstructionSet::kAvx512:
      return "AVX3";  // Highway's name for it.
    case InstructionSet::kNeon:
      return "NEON";
  }
  return "";
}

}  // namespace

std::string VersionText() {
  const dnnl_version_t* onednn = dnnl_version();
  return absl::StrFormat(
      "thunkrt %s\noneDNN %d.%d.%d\noneTBB %s\n"
      "instruction set %s (oneDNN: %s)\n",
      THUNKRT_VERSION, onednn->major, onednn->minor, onednn->patch,
      TBB_runtime_version(), NameOf(Target::Host().instruction_set),
      dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa()));
}

}  // namespace thunkrt::cli
