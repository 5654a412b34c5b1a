#include "cli/version.h"

#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>
#include <oneapi/tbb/version.h>

#include "absl/strings/str_format.h"
#include "hwy/targets.h"

namespace thunkrt::cli {

std::string VersionText() {
  const dnnl_version_t* onednn = dnnl_version();
  const int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  return absl::StrFormat(
      "thunkrt %s\noneDNN %d.%d.%d\noneTBB %s\n"
      "instruction set %s (oneDNN: %s)\n",
      THUNKRT_VERSION, onednn->major, onednn->minor, onednn->patch,
      TBB_runtime_version(), hwy::TargetName(targets & -targets),
      dnnl_cpu_isa2str(dnnl_get_effective_cpu_isa()));
}

}  // namespace thunkrt::cli
