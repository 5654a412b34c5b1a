#include "program/sizes/stored_sizes.h"

#include "base/status.h"

namespace thunkrt {

StoredSizes StoredSizes::Of(const SizeSpace& space,
                            absl::Span<const Size> used) {
  StoredSizes stored{.variables = space.variables()};
  std::vector<Size> sizes(used.begin(), used.end());
  for (const auto& [holds, what, selects_case] : space.conditions()) {
    stored.conditions.push_back({holds.ToString(), what, selects_case});
    sizes.push_back(holds);
  }
  for (const Formula* formula : FormulasIn(sizes)) {
    if (!formula->definition.empty())
      stored.definitions.push_back({formula->text, formula->definition});
  }
  return stored;
}

absl::StatusOr<std::shared_ptr<SizeSpace>> StoredSizes::Restore() const {
  auto space = std::make_shared<SizeSpace>();
  for (const SizeVariable& variable : variables) {
    if (space->Find(variable.name))
      return InvalidArgument("two sizes are called '", variable.name, "'");
    if (variable.least > variable.most ||
        (variable.is_dimension() && variable.least < 0)) {
      return InvalidArgument("the size '", variable.name, "' cannot be from ",
                             variable.least, " to ", variable.most);
    }
    space->Declare(variable);
  }
  for (const auto& [name, formula] : definitions) {
    ASSIGN_OR_RETURN(const Size size, space->Parse(formula));
    if (!space->Define(name, size))
      return InvalidArgument("two sizes are called '", name, "'");
  }
  for (const auto& [formula, what, selects_case] : conditions) {
    ASSIGN_OR_RETURN(const Size holds, space->Parse(formula));
    space->AddCondition({holds, what, selects_case});
  }
  return space;
}

}  // namespace thunkrt
