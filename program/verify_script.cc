#include "program/verify_script.h"

#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/status.h"

namespace thunkrt {
namespace {

using Kind = Statement::Kind;
using Names = std::vector<std::string_view>;

// What a statement takes and gives. Only its first input may be a list.
struct Form {
  size_t least_inputs = 1;
  size_t most_inputs = 1;
  size_t outputs = 1;
  bool takes_list = true;
  bool gives_list = false;
};

class ScriptVerifier {
 public:
  ScriptVerifier(const EntryDef& entry, const Limits& limits)
      : entry_(entry), limits_(limits) {}

  absl::Status Verify() && {
    for (const SymbolicPort& port : entry_.signature.parameters) {
      if (assigned_.contains(port.name))
        return InvalidArgument("two parameters are called '", port.name, "'");
      RETURN_IF_ERROR(Assign(port.name, /*is_list=*/false));
    }
    RETURN_IF_ERROR(Verify(entry_.script, 0));
    for (const SymbolicPort& port : entry_.signature.results)
      RETURN_IF_ERROR(Read(port.name, /*is_list=*/false));
    return absl::OkStatus();
  }

 private:
  absl::Status Verify(const Script& script, int64_t depth) {
    RETURN_IF_ERROR(CheckLimit("max_nesting", depth, limits_.max_nesting));
    for (const Statement& statement : script) {
      const absl::Status status = Verify(statement, depth);
      if (status.ok()) continue;
      return Annotate(status, absl::StrCat("the ", EnumName(statement.kind),
                                           " statement ", statement.source));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Form> FormOf(const Statement& statement) const {
    const size_t count = statement.inputs.size();
    switch (statement.kind) {
      case Kind::kRun: {
        if (statement.stage < 0 || statement.stage >= entry_.stages.size())
          return InvalidArgument("stage ", statement.stage, " does not exist");
        const SymbolicSignature& stage =
            entry_.stages[statement.stage].signature;
        return Form{stage.parameters.size(), stage.parameters.size(),
                    stage.results.size(), false};
      }
      case Kind::kMove:
        return Form{count, count, count};
      case Kind::kIf:
      case Kind::kWhile:
        return Form{.outputs = 0, .takes_list = false};
      case Kind::kList:
        return Form{count, count, 1, false, true};
      case Kind::kInsert:
        return Form{.least_inputs = 2, .most_inputs = 3, .gives_list = true};
      case Kind::kErase:
        return Form{.most_inputs = 2, .gives_list = true};
      case Kind::kAt:
        return Form{.least_inputs = 2, .most_inputs = 2};
      case Kind::kLength:
        return Form();
      case Kind::kJoin:
      case Kind::kStack:
        return Form{.most_inputs = 2};
    }
    return InvalidArgument("it is of no known kind");
  }

  absl::Status Verify(const Statement& statement, int64_t depth) {
    const auto& inputs = statement.inputs;
    ASSIGN_OR_RETURN(const Form form, FormOf(statement));
    if (inputs.size() < form.least_inputs || inputs.size() > form.most_inputs ||
        statement.outputs.size() != form.outputs) {
      return InvalidArgument("it cannot have ", inputs.size(), " inputs and ",
                             statement.outputs.size(), " outputs");
    }
    const bool moves = statement.kind == Kind::kMove;
    for (size_t i = 0; i < inputs.size(); ++i) {
      RETURN_IF_ERROR(Read(
          inputs[i], moves ? IsList(inputs[i]) : i == 0 && form.takes_list));
    }
    for (size_t i = 0; i < form.outputs; ++i) {
      RETURN_IF_ERROR(Assign(statement.outputs[i],
                             moves ? IsList(inputs[i]) : form.gives_list));
    }
    const bool branches = statement.kind == Kind::kIf;
    if ((!branches && !statement.otherwise.empty()) ||
        (!branches && statement.kind != Kind::kWhile &&
         !statement.body.empty())) {
      return InvalidArgument("it cannot hold those statements");
    }
    // A body may not run, so only what both branches assign stays assigned.
    ASSIGN_OR_RETURN(const Names first, Try(statement.body, depth));
    ASSIGN_OR_RETURN(const Names second, Try(statement.otherwise, depth));
    const std::unordered_set<std::string_view> in_first(first.begin(),
                                                        first.end());
    for (const std::string_view name : second) {
      if (in_first.contains(name)) RETURN_IF_ERROR(Assign(name, IsList(name)));
    }
    return absl::OkStatus();
  }

  // Returns what a body is the first to assign, and forgets that again.
  absl::StatusOr<Names> Try(const Script& body, int64_t depth) {
    const size_t before = in_order_.size();
    if (!body.empty()) RETURN_IF_ERROR(Verify(body, depth + 1));
    Names added(in_order_.begin() + before, in_order_.end());
    for (const std::string_view name : added) assigned_.erase(name);
    in_order_.resize(before);
    return added;
  }

  bool IsList(std::string_view name) const {
    return is_list_.contains(name) && is_list_.at(name);
  }

  absl::Status Read(std::string_view name, bool is_list) const {
    if (!assigned_.contains(name))
      return InvalidArgument("'", name, "' may be read before it is assigned");
    if (IsList(name) == is_list) return absl::OkStatus();
    return InvalidArgument("'", name, "' is not ",
                           is_list ? "a list" : "an array");
  }

  absl::Status Assign(std::string_view name, bool is_list) {
    is_list_.try_emplace(name, is_list);
    if (assigned_.insert(name).second) in_order_.push_back(name);
    return Read(name, is_list);
  }

  const EntryDef& entry_;
  const Limits& limits_;
  std::unordered_map<std::string_view, bool> is_list_;
  std::unordered_set<std::string_view> assigned_;
  Names in_order_;
};

}  // namespace

absl::Status VerifyScript(const EntryDef& entry, const Limits& limits) {
  return ScriptVerifier(entry, limits).Verify();
}

}  // namespace thunkrt
