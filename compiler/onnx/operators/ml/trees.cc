// The three operators of tree ensembles.

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/onnx/operators/ml/ensemble.h"
#include "compiler/onnx/operators/ml/scores.h"
#include "compiler/onnx/operators/table.h"

namespace thunkrt::onnx_import {
namespace {

using Combine = op::TreeEnsemble::Combine;
using Link = Ensemble::Link;

// In the order of TreeEnsemble's numbers for them.
enum class Aggregate : uint8_t { kAverage, kSum, kMinimum, kMaximum };

constexpr std::string_view kModeNames[] = {"BRANCH_LEQ", "BRANCH_LT",
                                           "BRANCH_GTE", "BRANCH_GT",
                                           "BRANCH_EQ",  "BRANCH_NEQ"};

template <typename List>
List Sized(const Call& call, std::string_view name, List list, size_t size) {
  if (list.size() != size) {
    call.Invalid("the attribute ", name, " has ", list.size(),
                 " elements, not ", size);
  }
  return list;
}

Dims SizedInts(const Call& call, const std::string& name, size_t size) {
  return Sized(call, name, call.Ints(name), size);
}

Dims ReadTrueForNan(const Call& call, size_t size) {
  const Dims given = call.Ints("nodes_missing_value_tracks_true", Dims());
  return given.empty()
             ? Dims(size, 0)
             : Sized(call, "nodes_missing_value_tracks_true", given, size);
}

// The nodes of the older operators, which are known by two numbers.
class NumberedNodes {
 public:
  explicit NumberedNodes(const Call& call) : call_(call) {}

  void Add(int64_t tree, int64_t node, Link link) {
    if (!links_.try_emplace({tree, node}, link).second)
      call_.Invalid("tree ", tree, " has two nodes numbered ", node);
  }
  Link Find(int64_t tree, int64_t node) const {
    const auto found = links_.find({tree, node});
    if (found != links_.end()) return found->second;
    call_.Invalid("tree ", tree, " has no node ", node);
    return 0;
  }

 private:
  const Call& call_;
  absl::flat_hash_map<std::pair<int64_t, int64_t>, Link> links_;
};

void ReadWeights(const Call& call, const std::string& prefix,
                 const NumberedNodes& numbered, Ensemble& ensemble) {
  const Dims targets = call.Ints(prefix + "_ids");
  const Dims trees = SizedInts(call, prefix + "_treeids", targets.size());
  const Dims nodes = SizedInts(call, prefix + "_nodeids", targets.size());
  const std::string name = prefix + "_weights";
  const auto values =
      Sized(call, name, FloatsOrTensor(call, name), targets.size());
  for (size_t i = 0; i < targets.size() && call.ok(); ++i) {
    // Some converters give weights to forks, where no walk ends.
    const Link link = numbered.Find(trees[i], nodes[i]);
    if (link < 0) ensemble.leaves[~link].push_back({targets[i], values[i]});
  }
}

// The names of the attributes for leaves start with `prefix`.
Ensemble ReadNumberedTrees(const Call& call, const std::string& prefix,
                           int64_t targets) {
  // How often each node was reached in training.
  call.Ignore({"nodes_hitrates", "nodes_hitrates_as_tensor"});
  const auto modes = call.Get<std::vector<std::string>>("nodes_modes");
  const size_t size = modes.size();
  const Dims trees = SizedInts(call, "nodes_treeids", size);
  const Dims nodes = SizedInts(call, "nodes_nodeids", size);
  const Dims features = SizedInts(call, "nodes_featureids", size);
  const Dims if_true = SizedInts(call, "nodes_truenodeids", size);
  const Dims if_false = SizedInts(call, "nodes_falsenodeids", size);
  const Dims true_for_nan = ReadTrueForNan(call, size);
  const auto values =
      Sized(call, "nodes_values", FloatsOrTensor(call, "nodes_values"), size);

  Ensemble ensemble{targets};
  NumberedNodes numbered(call);
  absl::flat_hash_set<int64_t> begun;
  int64_t forks = 0;
  for (size_t i = 0; i < size && call.ok(); ++i) {
    const Link link =
        modes[i] == "LEAF" ? ~std::ssize(ensemble.leaves) : forks++;
    if (link < 0) ensemble.leaves.emplace_back();
    numbered.Add(trees[i], nodes[i], link);
    if (begun.insert(trees[i]).second) ensemble.roots.push_back(link);
  }
  for (size_t i = 0; i < size && call.ok(); ++i) {
    if (modes[i] == "LEAF") continue;
    const auto* mode = std::ranges::find(kModeNames, modes[i]);
    if (mode == std::end(kModeNames)) call.Unsupported("the mode ", modes[i]);
    ensemble.forks.push_back(
        {.feature = features[i],
         .mode = static_cast<Ensemble::Mode>(mode - kModeNames),
         .value = values[i],
         .is_true_for_nan = true_for_nan[i] != 0,
         .if_true = numbered.Find(trees[i], if_true[i]),
         .if_false = numbered.Find(trees[i], if_false[i])});
  }
  ReadWeights(call, prefix, numbered, ensemble);
  return ensemble;
}

// The links that TreeEnsemble's forks take if their tests give `outcome`.
Dims ReadLinks(const Call& call, std::string_view outcome, size_t forks,
               size_t leaves) {
  Dims links =
      SizedInts(call, absl::StrCat("nodes_", outcome, "nodeids"), forks);
  const Dims is_leaf =
      SizedInts(call, absl::StrCat("nodes_", outcome, "leafs"), forks);
  for (size_t i = 0; i < forks && call.ok(); ++i) {
    if (links[i] < 0 || links[i] >= (is_leaf[i] != 0 ? leaves : forks)) {
      call.Invalid("there is no ", is_leaf[i] != 0 ? "leaf " : "node ",
                   links[i]);
    }
    if (is_leaf[i] != 0) links[i] = ~links[i];
  }
  return links;
}

// The sets of the forks that have one, in their order. NaN ends each.
void ReadMembers(const Call& call, Ensemble& ensemble) {
  const auto all = ElementsOf(call.Get<Tensor>("membership_values", Tensor()));
  auto next = all.begin();
  for (Ensemble::Fork& fork : ensemble.forks) {
    if (fork.mode != Ensemble::Mode::kMember) continue;
    if (next == all.end()) call.Invalid("membership_values has too few sets");
    for (; next != all.end() && !std::isnan(*next); ++next)
      fork.members.push_back(*next);
    if (next != all.end()) ++next;  // A NaN ends each set.
  }
}

template <typename Enum>
Enum Numbered(const Call& call, std::string_view name, double number,
              Enum last) {
  if (number >= 0 && number <= static_cast<int>(last))
    return static_cast<Enum>(static_cast<int>(number));
  call.Unsupported(name, "=", number);
  return last;
}

Ensemble ReadIndexedTrees(const Call& call) {
  call.Ignore({"nodes_hitrates"});  // How often each was reached in training.
  const auto numbers = [&](std::string_view name, size_t size) {
    return Sized(call, name, ElementsOf(call.Get<Tensor>(name)), size);
  };
  const Dims targets = call.Ints("leaf_targetids");
  const auto weights = numbers("leaf_weights", targets.size());
  const Dims features = call.Ints("nodes_featureids");
  const size_t size = features.size();
  const auto modes = numbers("nodes_modes", size);
  const auto values = numbers("nodes_splits", size);
  const Dims true_for_nan = ReadTrueForNan(call, size);
  const Dims if_true = ReadLinks(call, "true", size, targets.size());
  const Dims if_false = ReadLinks(call, "false", size, targets.size());

  Ensemble ensemble{call.Count("n_targets")};
  for (size_t i = 0; i < targets.size() && call.ok(); ++i)
    ensemble.leaves.push_back({{targets[i], weights[i]}});
  for (size_t i = 0; i < size && call.ok(); ++i) {
    ensemble.forks.push_back({.feature = features[i],
                              .mode = Numbered(call, "nodes_modes", modes[i],
                                               Ensemble::Mode::kMember),
                              .value = values[i],
                              .is_true_for_nan = true_for_nan[i] != 0,
                              .if_true = if_true[i],
                              .if_false = if_false[i]});
  }
  for (const int64_t root : call.Ints("tree_roots")) {
    if (root < 0 || root >= size) call.Invalid("there is no node ", root);
    ensemble.roots.push_back(root);
  }
  ReadMembers(call, ensemble);
  return ensemble;
}

// The rows, in the type that they are compared and summed in.
Array Features(const Call& call) {
  const Array x = AsRows(call.Input(0));
  const bool is_wide =
      x.type() == kF64 ||
      call.Get<Tensor>("nodes_values_as_tensor", Tensor()).shape().type == kF64;
  return x.As(is_wide ? kF64 : kF32);
}

Array Aggregated(const Ensemble& ensemble, Array x, Aggregate aggregate) {
  if (aggregate == Aggregate::kSum || aggregate == Aggregate::kAverage) {
    const Array sums = RunEnsemble(ensemble, x, Combine::kSum).values;
    return aggregate == Aggregate::kSum ? sums : sums / ensemble.roots.size();
  }
  const auto [values, is_scored] = RunEnsemble(
      ensemble, x,
      aggregate == Aggregate::kMinimum ? Combine::kMinimum : Combine::kMaximum);
  return is_scored ? Where(*is_scored, values, 0) : values;
}

Array PlusBase(const Call& call, Array scores, const std::vector<double>& base,
               int64_t targets) {
  if (base.empty()) return scores;
  return scores + call.emitter().Vector(
                      scores.type(), Sized(call, "base_values", base, targets));
}

Arrays TreeEnsemble(const Call& call) {
  const Aggregate aggregate =
      Numbered(call, "aggregate_function", call.Int("aggregate_function", 1),
               Aggregate::kMaximum);
  const PostTransform transform =
      Numbered(call, "post_transform", call.Int("post_transform", 0),
               PostTransform::kProbit);
  const Ensemble ensemble = ReadIndexedTrees(call);
  const Array x = AsRows(call.Input(0)).Widened();
  return call.Result(
      Transformed(Aggregated(ensemble, x, aggregate), transform));
}

Arrays TreeEnsembleRegressor(const Call& call) {
  const std::string name =
      call.Choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  const Aggregate aggregate = name == "SUM"       ? Aggregate::kSum
                              : name == "AVERAGE" ? Aggregate::kAverage
                              : name == "MIN"     ? Aggregate::kMinimum
                                                  : Aggregate::kMaximum;
  const Ensemble ensemble =
      ReadNumberedTrees(call, "target", call.Count("n_targets"));
  const Array scores =
      PlusBase(call, Aggregated(ensemble, Features(call), aggregate),
               FloatsOrTensor(call, "base_values"), ensemble.targets);
  return {Transformed(scores, ReadPostTransform(call)).As(kF32)};
}

// Converters write two classes as the weights of one. The standard does not say
// what that means, so this does as ONNX Runtime does: the sum is the second
// class's probability, or its margin if any weight is negative.
Arrays ClassifyByOneScore(const Call& call, Ensemble ensemble, int64_t column,
                          const Dims& classes) {
  const PostTransform transform = ReadPostTransform(call);
  const std::vector<double> base = FloatsOrTensor(call, "base_values");
  if (base.size() > 2) return call.Invalid("it has too many base_values");
  bool is_margin = transform == PostTransform::kLogistic;
  ensemble.targets = 1;
  for (std::vector<Ensemble::Weight>& leaf : ensemble.leaves) {
    for (Ensemble::Weight& weight : leaf) {
      weight.target = 0;
      is_margin |= weight.value < 0;
    }
  }
  const Array score = Aggregated(ensemble, Features(call), Aggregate::kSum) +
                      (column < base.size() ? base[column] : 0);
  const Array label = EitherClass(score > (is_margin ? 0 : 0.5), classes);
  const Array is_first = call.emitter().Iota(kS32, 2) < 1;
  if (column == 1 || base.size() == 2) {
    const Array scores =
        column == 0 ? Where(is_first, score, 0) : Where(is_first, 0, score);
    return {label, Transformed(scores, transform).As(kF32)};
  }
  const Array scores = Where(is_first, (is_margin ? 0 : 1) - score, score);
  const bool transforms = transform == PostTransform::kLogistic ||
                          transform == PostTransform::kProbit;
  return {label,
          (transforms ? Transformed(scores, transform) : scores).As(kF32)};
}

Arrays TreeEnsembleClassifier(const Call& call) {
  const Dims classes = ReadClasses(call, "classlabels_int64s");
  Ensemble ensemble = ReadNumberedTrees(call, "class", std::ssize(classes));
  const Dims ids = call.Ints("class_ids");
  for (const int64_t column : {0, 1}) {
    if (classes.size() == 2 && std::ranges::count(ids, column) == ids.size())
      return ClassifyByOneScore(call, std::move(ensemble), column, classes);
  }
  const std::vector<double> base = FloatsOrTensor(call, "base_values");
  const auto [sums, is_scored] =
      RunEnsemble(ensemble, Features(call), Combine::kSum);
  const Array scores = PlusBase(call, sums, base, ensemble.targets);
  // A class that has no score cannot win, which matters only if one that has
  // can be at 0 or below.
  const bool hides_unscored =
      is_scored && base.empty() &&
      std::ranges::any_of(FloatsOrTensor(call, "class_weights"),
                          [](double weight) { return weight <= 0; });
  return {
      BestClass(hides_unscored ? Where(*is_scored, scores, -INFINITY) : scores,
                classes),
      Transformed(scores, ReadPostTransform(call)).As(kF32)};
}

}  // namespace

Operators TreeOperators() {
  return {{"ai.onnx.ml.TreeEnsemble", TreeEnsemble},
          {"ai.onnx.ml.TreeEnsembleClassifier", TreeEnsembleClassifier},
          {"ai.onnx.ml.TreeEnsembleRegressor", TreeEnsembleRegressor}};
}

}  // namespace thunkrt::onnx_import
