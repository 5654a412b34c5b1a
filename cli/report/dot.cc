#include "cli/report/dot.h"

#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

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

class DotWriter {
 public:
  explicit DotWriter(const Json& thunks) {
    for (const Json& thunk : thunks) {
      if (thunk["parent"].is_null()) {
        top_.push_back(&thunk);
      } else {
        children_[thunk["parent"]][thunk["sequence"]].push_back(&thunk);
      }
    }
  }

  std::string Write(const std::string& title) && {
    text_ = absl::StrCat("digraph ", Label({title}), " {\n",
                         "node [shape=box, style=rounded, fontname=Helvetica, "
                         "fontsize=10];\n");
    for (const Json* thunk : top_) WriteThunk(*thunk);
    return text_ + edges_ + "}\n";
  }

 private:
  void WriteThunk(const Json& thunk) {
    const int64_t id = thunk["id"];
    std::vector<std::string> lines = {
        absl::StrCat("#", id, " ", ToText(thunk["kind"])),
        ToText(thunk["name"]), ToText(thunk.value("implementation", Json()))};
    for (const Json& output : thunk["outputs"]) {
      lines.push_back(ToText(output["shape"]));
    }
    std::erase(lines, "");
    absl::StrAppend(&text_, "t", id, " [label=", Label(lines), "];\n");
    for (const Json& earlier : thunk.value("after", Json())) {
      absl::StrAppend(&edges_, "t", earlier.get<int64_t>(), " -> t", id, ";\n");
    }
    for (const auto& [sequence, nested] : children_[id]) {
      absl::StrAppend(&text_, "subgraph cluster_", id, "_", sequence,
                      " {\nlabel=\"#", id, ", sequence ", sequence, "\";\n");
      for (const Json* inner : nested) WriteThunk(*inner);
      text_ += "}\n";
      absl::StrAppend(&edges_, "t", id, " -> t",
                      (*nested[0])["id"].get<int64_t>(), " [style=dashed];\n");
    }
  }

  std::vector<const Json*> top_;
  // By parent, then by sequence.
  std::map<int64_t, std::map<int64_t, std::vector<const Json*>>> children_;
  std::string text_;
  std::string edges_;
};

}  // namespace

std::string EntryToDot(const Json& entry) {
  return DotWriter(entry["thunks"]).Write(ToText(entry["name"]));
}

}  // namespace thunkrt::cli
