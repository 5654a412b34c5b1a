#include "program/signature.h"

#include <string>
#include <vector>

#include "tests/testing/status_matchers.h"

namespace thunkrt {
namespace {

using ::testing::ElementsAre;
using testing::FailsWith;

// Ports are numbered by position; one without a name is left out.
absl::StatusOr<std::vector<int>> Match(
    const std::vector<std::string>& port_names,
    const std::vector<std::string>& tensor_names) {
  std::vector<Port> ports;
  for (int i = 0; i < port_names.size(); ++i) {
    if (!port_names[i].empty()) ports.push_back({port_names[i], i});
  }
  std::vector<NamedTensor> tensors;
  for (const std::string& name : tensor_names) tensors.push_back({name});
  return MatchTensors(ports, tensors);
}

TEST(MatchTensors, PrefersNamesThenNumbersThenOrder) {
  EXPECT_THAT(*Match({"x", "y", "z", "w"}, {"", "arg0", "z"}),
              ElementsAre(1, 0, 2, -1));
  EXPECT_THAT(*Match({"arg1", "arg0"}, {"arg0"}), ElementsAre(-1, 0));
}

TEST(MatchTensors, MatchesPathsByComponent) {
  EXPECT_THAT(*Match({"p['a']['b']", "p['a'][0]", "q.r"},
                     {"p/a/0", "['q']['r']", "p.a.b"}),
              ElementsAre(2, 0, 1));
  EXPECT_THAT(*Match({"a.b", "a/b"}, {"a/b"}), ElementsAre(-1, 0));
  EXPECT_THAT(Match({"a_b"}, {"a.b"}), FailsWith("matches no parameter"));
}

TEST(MatchTensors, MatchesPathsThatJaxHasMangled) {
  EXPECT_THAT(*Match({"w__up_1___0_", "w__up_1___1_"}, {"w.up_1.1"}),
              ElementsAre(-1, 0));
}

TEST(MatchTensors, KeepsTheSourceNumbers) {
  EXPECT_THAT(*Match({"", "", "x"}, {"arg2"}), ElementsAre(0));
  EXPECT_THAT(Match({"", "", "x"}, {"arg0"}), FailsWith("--weights"));
}

TEST(MatchTensors, ExplainsEachMistake) {
  EXPECT_THAT(Match({"bias", "kernel"}, {"kernal"}),
              FailsWith("the nearest is 'kernel'"));
  EXPECT_THAT(Match({"x"}, {"arg1"}), FailsWith("keep_unused=True"));
  EXPECT_THAT(Match({"x"}, {"", ""}), FailsWith("no parameter is left"));
  EXPECT_THAT(Match({"x"}, {"x", "arg0"}), FailsWith("given twice"));
  EXPECT_THAT(Match({"x", "x"}, {"x"}), FailsWith("several parameters"));
  EXPECT_THAT(Match({}, {"x"}), FailsWith("there are none"));
}

}  // namespace
}  // namespace thunkrt
