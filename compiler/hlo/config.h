#ifndef THUNKRT_COMPILER_HLO_CONFIG_H_
#define THUNKRT_COMPILER_HLO_CONFIG_H_

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/hlo/site.h"

namespace thunkrt::hlo {

// A part of the backend config of a custom call: proto3's JSON, in which a
// field at its default may be missing and an integer may be in quotes, or an
// MLIR dictionary. What is read is noted. Errors stick in the site.
class Config {
 public:
  // Follows `rule` with `site.config` set, then refuses any key that the rule
  // has not read, unless it has its default.
  static Values Follow(Site& site, const Rule& rule);

  bool present() const { return json_ != nullptr; }
  Config operator[](std::string_view field) const;
  // The entries of a repeated field, or a single value as a list of one.
  std::vector<Config> Entries() const;

  // For a part that cannot change a result.
  void Ignore() const;
  std::string Text() const;
  bool Flag() const;
  double Number() const;
  int32_t Integer() const;
  Dims Integers(int64_t bias = 0) const;

 private:
  struct Whole;
  Config(Whole& whole, const nlohmann::json* json)
      : whole_(&whole), json_(json) {}

  void RefuseUnread(const std::string& path, int depth) const;
  template <typename T>
  T Parse(bool (*parse)(std::string_view, T*), std::string_view wanted) const;

  Whole* whole_;
  const nlohmann::json* json_;
};

}  // namespace thunkrt::hlo

#endif  // THUNKRT_COMPILER_HLO_CONFIG_H_
