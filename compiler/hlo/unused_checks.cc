#include "compiler/hlo/unused_checks.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/hlo/attributes.h"

namespace thunkrt::hlo {
namespace {

// What an instruction or a computation holds, at any depth.
struct Contents {
  bool check = false;
  bool side_effect = false;

  void Add(const Contents& other) {
    check |= other.check;
    side_effect |= other.side_effect;
  }
};

using KnownContents = absl::flat_hash_map<const Computation*, Contents>;

Contents ContentsOf(const Source& source, const Instruction& instruction,
                    KnownContents& known) {
  Contents contents;
  if (instruction.opcode == "custom-call") {
    Attributes attributes(source, instruction.attributes, instruction.name);
    contents.check = attributes.Text("custom_call_target") == kAssertIfUsed;
    contents.side_effect =
        !contents.check && attributes.Flag("custom_call_has_side_effect");
  }
  for (const Attribute& attribute : instruction.attributes) {
    for (const Computation* callee : attribute.computations)
      contents.Add(known[callee]);
  }
  return contents;
}

std::vector<bool> NeededInstructions(const Computation& computation,
                                     const std::vector<Contents>& contents) {
  std::vector<bool> needed(contents.size());
  needed[computation.root] = true;
  for (size_t i = needed.size(); i-- > 0;) {
    const Instruction& instruction = computation.instructions[i];
    // The check itself has no result: what holds it is used or not.
    if (contents[i].side_effect ||
        (contents[i].check && instruction.opcode == "custom-call")) {
      needed[i] = true;
    }
    if (!needed[i]) continue;
    for (const size_t operand : instruction.operands) needed[operand] = true;
    for (const size_t size : instruction.shape_operands) needed[size] = true;
  }
  return needed;
}

}  // namespace

absl::flat_hash_set<const Instruction*> FindUnusedChecks(const Source& source,
                                                         const Syntax& syntax) {
  absl::flat_hash_set<const Instruction*> unused;
  KnownContents known;
  for (const Computation& computation : syntax.computations) {
    const std::vector<Instruction>& instructions = computation.instructions;
    std::vector<Contents> contents;
    Contents whole;
    for (const Instruction& instruction : instructions)
      whole.Add(contents.emplace_back(ContentsOf(source, instruction, known)));
    known[&computation] = whole;
    if (!whole.check) continue;
    const std::vector<bool> needed = NeededInstructions(computation, contents);
    const auto is_unused = [&](size_t i) {
      return unused.contains(&instructions[i]);
    };
    for (size_t i = 0; i < instructions.size(); ++i) {
      if ((contents[i].check && !needed[i]) ||
          std::ranges::any_of(instructions[i].operands, is_unused) ||
          std::ranges::any_of(instructions[i].shape_operands, is_unused)) {
        unused.insert(&instructions[i]);
      }
    }
  }
  return unused;
}

}  // namespace thunkrt::hlo
