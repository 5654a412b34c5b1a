#include "runtime/stages/numbered_script.h"

#include <ranges>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

namespace thunkrt {
namespace {

using Statements = std::vector<NumberedStatement>;
using Variables = std::unordered_set<int32_t>;

class Numbering {
 public:
  int32_t operator()(std::string_view name) {
    return numbers_.try_emplace(name, size()).first->second;
  }
  int32_t size() const { return static_cast<int32_t>(numbers_.size()); }

  Statements operator()(const Script& script) {
    Statements statements;
    for (const Statement& def : script) {
      NumberedStatement statement{&def};
      for (const std::string& name : def.inputs)
        statement.inputs.push_back({(*this)(name)});
      for (const std::string& name : def.outputs)
        statement.outputs.push_back((*this)(name));
      statement.body = (*this)(def.body);
      statement.otherwise = (*this)(def.otherwise);
      statements.push_back(std::move(statement));
    }
    return statements;
  }

 private:
  std::unordered_map<std::string_view, int32_t> numbers_;
};

// Adds to `read` what the statements may read before they assign it.
void FindEarlyReads(const Statements& statements, Variables assigned,
                    Variables& read) {
  for (const NumberedStatement& statement : statements) {
    for (const auto& input : statement.inputs) {
      if (!assigned.contains(input.variable)) read.insert(input.variable);
    }
    for (const Statements* body : {&statement.body, &statement.otherwise}) {
      if (!body->empty()) FindEarlyReads(*body, assigned, read);
    }
    assigned.insert(statement.outputs.begin(), statement.outputs.end());
  }
}

// `live` goes from the variables that are read after the statements to those
// that are read from their start on.
void MarkLastReads(Statements& statements, Variables& live) {
  for (NumberedStatement& statement : std::views::reverse(statements)) {
    if (statement.def->kind == Statement::Kind::kWhile) {
      live.insert(statement.inputs[0].variable);
      FindEarlyReads(statement.body, {}, live);
      Variables in_body = live;
      MarkLastReads(statement.body, in_body);
    } else if (statement.def->kind == Statement::Kind::kIf) {
      Variables in_body = live;
      MarkLastReads(statement.body, in_body);
      MarkLastReads(statement.otherwise, live);
      live.merge(in_body);
    }
    for (const int32_t output : statement.outputs) live.erase(output);
    for (auto& input : std::views::reverse(statement.inputs))
      input.is_last = live.insert(input.variable).second;
  }
}

}  // namespace

NumberedScript NumberedScript::Of(const EntryDef& entry) {
  Numbering number;
  for (const SymbolicPort& port : entry.signature.parameters) number(port.name);
  NumberedScript script{number(entry.script)};
  for (const SymbolicPort& port : entry.signature.results)
    script.results.push_back(number(port.name));
  script.num_variables = number.size();
  Variables live(script.results.begin(), script.results.end());
  MarkLastReads(script.statements, live);
  return script;
}

}  // namespace thunkrt
