#ifndef THUNKRT_PROGRAM_OPERATIONS_SEARCHING_H_
#define THUNKRT_PROGRAM_OPERATIONS_SEARCHING_H_

#include "program/operation.h"

// Operations that find a list of unknown length. Their results are s64. The
// last is that length, with shape [1], and zeros fill each list beyond it.

namespace thunkrt::op {

// (pred [n]) -> (the positions that hold true [n], count).
struct FindTrue {
  static constexpr Traits kTraits = {
      .name = "find-true", .tag = 32, .since = 2};
  friend THUNKRT_FIELDS(FindTrue);
  bool operator==(const FindTrue&) const = default;

  static Inferred InferShapes(Inputs inputs);
  static double Work(Inputs inputs, Inputs results);
  static void Evaluate(In in, Out out);
};

// (s64 [n, m]) -> (each group's first row [n], each row's group [n], each
// group's size [n], count), where equal rows form a group. Groups are in
// lexicographic order if `sorted`, and otherwise in that of their first rows.
struct GroupRows {
  static constexpr Traits kTraits = {
      .name = "group-rows", .tag = 33, .since = 2};
  bool sorted = true;
  friend THUNKRT_FIELDS(GroupRows, sorted);
  bool operator==(const GroupRows&) const = default;

  static Inferred InferShapes(Inputs inputs);
  static double Work(Inputs inputs, Inputs results);
  void Evaluate(In in, Out out) const;
};

}  // namespace thunkrt::op

#endif  // THUNKRT_PROGRAM_OPERATIONS_SEARCHING_H_
