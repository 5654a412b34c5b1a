#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/report/listing.h"

namespace thunkrt::cli {
namespace {

// Graphviz would expand backslash escapes and entities inside a label.
std::string Label(const std::vector<std::string>& lines) {
  const auto escape = [](std::string* out, const std::string& line) {
    *out += absl::StrReplaceAll(
        line, {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
  };
  return absl::StrCat("\"", absl::StrJoin(lines, "\\n", escape), "\"");
}

// Appends the node and the nested sequences of thunk `id`, and returns the id
// that follows them.
size_t WriteThunk(const Json& thunks, size_t id, std::string& nodes,
                  std::string& edges) {
  const Json& thunk = thunks[id];
  std::vector<std::string> lines = {
      absl::StrCat("#", id, " ", ToText(thunk["kind"])), ToText(thunk["name"]),
      ToText(thunk.value("implementation", Json()))};
  for (const Json& output : thunk["outputs"]) {
    lines.push_back(ToText(output["shape"]));
  }
  std::erase(lines, "");
  absl::StrAppend(&nodes, "t", id, " [label=", Label(lines), "];\n");
  for (const Json& earlier : thunk.value("after", Json())) {
    absl::StrAppend(&edges, "t", ToText(earlier), " -> t", id, ";\n");
  }
  size_t next = id + 1;
  const auto next_is_inside = [&] {
    return next < thunks.size() && thunks[next]["parent"] == id;
  };
  while (next_is_inside()) {
    const size_t first = next;
    const int64_t sequence = thunks[first]["sequence"];
    absl::StrAppend(&nodes, "subgraph cluster_", id, "_", sequence,
                    " {\nlabel=\"#", id, ", sequence ", sequence, "\";\n");
    while (next_is_inside() && thunks[next]["sequence"] == sequence)
      next = WriteThunk(thunks, next, nodes, edges);
    nodes += "}\n";
    absl::StrAppend(&edges, "t", id, " -> t", first, " [style=dashed];\n");
  }
  return next;
}

}  // namespace

std::string EntryToDot(const Json& entry) {
  const Json& thunks = entry["thunks"];
  std::string nodes, edges;
  for (size_t id = 0; id < thunks.size();)
    id = WriteThunk(thunks, id, nodes, edges);
  return absl::StrCat(
      "digraph ", Label({ToText(entry["name"])}), " {\n",
      "node [shape=box, style=rounded, fontname=Helvetica, fontsize=10];\n",
      nodes, edges, "}\n");
}

}  // namespace thunkrt::cli
