#ifndef THUNKRT_COMPILER_ONNX_OPERATORS_AXIS_LIST_H_
#define THUNKRT_COMPILER_ONNX_OPERATORS_AXIS_LIST_H_

#include <cstdint>
#include <optional>

#include "compiler/onnx/array.h"

namespace thunkrt::onnx_import {

// Distinct axes of an array, which may arrive with the call. Whatever depends
// on them is spelt as formulas, so that one graph serves them all.
class AxisList {
 public:
  // They may count from the end. Bad ones fail, and leave the list empty.
  AxisList(Array x, const Sizes& axes);

  size_t size() const { return axes_.size(); }
  std::optional<Dims> known() const;
  Claim Has(int64_t axis) const;

  // For each axis of the array, the one of `values` that is in its place in the
  // list, or else its own of `others`.
  Sizes Spread(SizesView values, Sizes others) const;
  // Of `values`, one for each axis of the array, those that are not listed.
  Sizes Dropped(const Sizes& values) const;
  // The reverse of Dropped, with 1 for the listed axes.
  Sizes Inserted(const Sizes& values) const;

 private:
  // The place of `axis` among those that are not listed.
  Size PlaceAmongOthers(int64_t axis) const;

  int rank_;
  Sizes axes_;
};

}  // namespace thunkrt::onnx_import

#endif  // THUNKRT_COMPILER_ONNX_OPERATORS_AXIS_LIST_H_
