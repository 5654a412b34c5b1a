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
  explicit DotWriter(const Value::List& thunks) {
    for (const Value& thunk : thunks) {
      const int64_t parent =
          thunk["parent"].is_null() ? kTop : thunk["parent"].integer();
      children_[parent][thunk["sequence"].integer()].push_back(&thunk);
    }
  }

  std::string Write(const std::string& title) && {
    text_ = absl::StrCat("digraph ", Label({title}), " {\n",
                         "node [shape=box, style=rounded, fontname=Helvetica, "
                         "fontsize=10];\n");
    for (const Value* thunk : children_[kTop][0]) WriteThunk(*thunk);
    return text_ + edges_ + "}\n";
  }

 private:
  static constexpr int64_t kTop = -1;

  void WriteThunk(const Value& thunk) {
    const int64_t id = thunk["id"].integer();
    std::vector<std::string> lines = {
        absl::StrCat("#", id, " ", thunk["kind"].ToText()),
        thunk["name"].ToText(), thunk["implementation"].ToText()};
    for (const Value& output : thunk["outputs"].list()) {
      lines.push_back(output["shape"].ToText());
    }
    std::erase(lines, "");
    absl::StrAppend(&text_, "t", id, " [label=", Label(lines), "];\n");
    for (const Value& earlier : thunk["after"].list()) {
      absl::StrAppend(&edges_, "t", earlier.integer(), " -> t", id, ";\n");
    }
    for (const auto& [sequence, nested] : children_[id]) {
      absl::StrAppend(&text_, "subgraph cluster_", id, "_", sequence,
                      " {\nlabel=\"#", id, ", sequence ", sequence, "\";\n");
      for (const Value* inner : nested) WriteThunk(*inner);
      text_ += "}\n";
      absl::StrAppend(&edges_, "t", id, " -> t", (*nested[0])["id"].integer(),
                      " [style=dashed];\n");
    }
  }

  // By parent, then by sequence.
  std::map<int64_t, std::map<int64_t, std::vector<const Value*>>> children_;
  std::string text_;
  std::string edges_;
};

}  // namespace

std::string EntryToDot(const Value& entry) {
  return DotWriter(entry["thunks"].list()).Write(entry["name"].ToText());
}

}  // namespace thunkrt::cli
