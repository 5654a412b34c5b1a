#include "compiler/onnx/operators/axis_list.h"

#include <algorithm>

#include "compiler/onnx/emitter.h"

namespace thunkrt::onnx_import {

AxisList::AxisList(Array x, const Sizes& axes) : rank_(x.rank()) {
  Emitter& emitter = x.emitter();
  if (AreFixed(axes)) {
    axes_ = x.Axes(Fixed(axes));
  } else if (emitter.Expect(axes.size() <= rank_, "the axes ", axes,
                            " repeat")) {
    for (const Size given : axes) {
      emitter.Expect((given >= -rank_) & (given < rank_), x.shape(),
                     " has no axis ", given);
      const Size axis = Mod(given, rank_);
      for (const Size earlier : axes_)
        emitter.Expect(!Equal(axis, earlier), "the axes ", axes, " repeat");
      axes_.push_back(axis);
    }
  }
  if (!emitter.ok()) axes_.clear();
}

std::optional<Dims> AxisList::known() const {
  return AreFixed(axes_) ? std::optional(Fixed(axes_)) : std::nullopt;
}

Claim AxisList::Has(int64_t axis) const {
  Claim has = size() == rank_;
  for (const Size listed : axes_) has = has | Equal(listed, axis);
  return has;
}

Sizes AxisList::Spread(SizesView values, Sizes others) const {
  for (int d = 0; d < rank_; ++d) {
    for (size_t i = 0; i < size(); ++i)
      others[d] = Select(Equal(axes_[i], d), values[i], others[d]);
  }
  return others;
}

Size AxisList::PlaceAmongOthers(int64_t axis) const {
  Size place = axis;
  for (const Size listed : axes_) place -= (listed < axis).value();
  return place;
}

Sizes AxisList::Dropped(const Sizes& values) const {
  Sizes kept(rank_ - size());
  for (size_t i = 0; i < kept.size(); ++i) {
    // The last axis to have a place is the one that is not listed.
    kept[i] = values[i];
    for (size_t d = i + 1; d <= i + size(); ++d)
      kept[i] = Select(Equal(PlaceAmongOthers(d), i), values[d], kept[i]);
  }
  return kept;
}

Sizes AxisList::Inserted(const Sizes& values) const {
  Sizes all(rank_, 1);
  for (size_t i = 0; i < std::min(values.size(), rank_ - size()); ++i) {
    for (size_t d = i; d <= i + size(); ++d) {
      all[d] =
          Select(Equal(PlaceAmongOthers(d), i) & !Has(d), values[i], all[d]);
    }
  }
  return all;
}

}  // namespace thunkrt::onnx_import
