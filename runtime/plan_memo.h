#ifndef THUNKRT_RUNTIME_PLAN_MEMO_H_
#define THUNKRT_RUNTIME_PLAN_MEMO_H_

#include <cstddef>
#include <list>
#include <memory>
#include <typeinfo>
#include <utility>

#include "base/shape.h"
#include "program/expression.h"

namespace thunkrt {

// The latest few things that were compiled from expressions for one thunk, so
// that other sizes need not compile them again. It serves one thread at a time.
class PlanMemo {
 public:
  // `key` must have all else that the T depends on, but for the thunk's
  // settings. Null if it is not here.
  template <typename T>
  std::shared_ptr<const T> Find(const Expression& expression, const Dims& key) {
    for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
      if (entry->key == key && *entry->type == typeid(T) &&
          entry->expression == expression) {
        entries_.splice(entries_.begin(), entries_, entry);
        return std::static_pointer_cast<const T>(entry->value);
      }
    }
    return nullptr;
  }

  template <typename T>
  void Keep(const Expression& expression, Dims key,
            std::shared_ptr<const T> value) {
    if (entries_.size() == kMaxEntries) entries_.pop_back();
    entries_.push_front(
        {&typeid(T), expression, std::move(key), std::move(value)});
  }

 private:
  // A product has an epilogue for each width of block, and few widths.
  static constexpr size_t kMaxEntries = 24;

  struct Entry {
    const std::type_info* type;
    Expression expression;
    Dims key;
    std::shared_ptr<const void> value;
  };
  std::list<Entry> entries_;  // The latest to be used first.
};

}  // namespace thunkrt

#endif  // THUNKRT_RUNTIME_PLAN_MEMO_H_
