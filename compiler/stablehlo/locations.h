#ifndef THUNKRT_COMPILER_STABLEHLO_LOCATIONS_H_
#define THUNKRT_COMPILER_STABLEHLO_LOCATIONS_H_

#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"

namespace thunkrt::stablehlo {

// What a location says. Either part may be empty.
struct Place {
  std::string name;         // "jit(f)/dense/add", or an argument's path.
  std::string source_line;  // "model.py:12", the innermost.
};

// Reads what is inside loc(...). A location changes no result, so what is not
// understood in one is passed over.
class Locations {
 public:
  // #alias = loc(location)
  void Define(std::string_view alias, std::string_view location);
  Place Resolve(std::string_view location) const;

 private:
  absl::flat_hash_map<std::string_view, Place> aliases_;
};

}  // namespace thunkrt::stablehlo

#endif  // THUNKRT_COMPILER_STABLEHLO_LOCATIONS_H_
