#include "thunks/sorting/key_functions.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "backends/highway/sort_keys.h"

namespace thunkrt {
namespace {

using enum ElementType;

struct Key {
  int32_t term = 0;  // Of the comparator, on the side of `a`.
  bool descending = false;
};

// Finds the keys that a comparator orders by.
class ComparatorReader {
 public:
  explicit ComparatorReader(const Expression& comparator)
      : terms_(comparator.terms) {
    using Identity = std::tuple<ScalarOp, ElementType, std::array<int32_t, 3>,
                                int32_t, int32_t, int32_t, std::string>;
    std::map<Identity, int32_t> forms;
    for (const Term& term : terms_) {
      uint8_t sides =
          term.op == ScalarOp::kInput ? (term.index % 2 == 0 ? kA : kB) : 0;
      std::array<int32_t, 3> arguments = {-1, -1, -1};
      for (int i = 0; i < Arity(term.op); ++i) {
        sides |= sides_[term.arguments[i]];
        arguments[i] = forms_[term.arguments[i]];
      }
      const std::string bits(
          reinterpret_cast<const char*>(term.constant.data()),
          ByteWidth(term.constant.type()));
      const Identity identity{term.op,
                              term.type,
                              arguments,
                              term.index / 2,
                              term.exponent_bits,
                              term.mantissa_bits,
                              bits};
      forms_.push_back(
          forms.try_emplace(identity, forms_.size()).first->second);
      sides_.push_back(sides);
    }
  }

  // The keys of `term`, most significant first.
  std::optional<std::vector<Key>> ReadChain(int32_t term) const {
    std::vector<Key> keys;
    while (keys.size() < SortKeys::kMaxWords / 2) {
      if (const std::optional<Key> last = AsOrdering(term)) {
        keys.push_back(*last);
        return keys;
      }
      const std::optional<Link> link = AsLink(term);
      if (!link) break;
      keys.push_back(link->key);
      term = link->rest;
    }
    return std::nullopt;
  }

 private:
  static constexpr uint8_t kA = 1;
  static constexpr uint8_t kB = 2;

  // Orders by `key`, and then by the term `rest`.
  struct Link {
    Key key;
    int32_t rest = 0;
  };

  // The argument on the side of `a`, if the term is `op` of key(a) and key(b).
  std::optional<int32_t> ComparedKey(int32_t term, ScalarOp op) const {
    if (terms_[term].op != op) return std::nullopt;
    const auto [x, y, unused] = terms_[term].arguments;
    if (forms_[x] != forms_[y] || sides_[x] * sides_[y] != kA * kB ||
        IsComplex(terms_[x].type)) {
      return std::nullopt;
    }
    return sides_[x] == kA ? x : y;
  }

  std::optional<Key> AsOrdering(int32_t term) const {
    for (ScalarOp op : {ScalarOp::kLess, ScalarOp::kGreater}) {
      if (const std::optional<int32_t> key = ComparedKey(term, op)) {
        const bool a_first = *key == terms_[term].arguments[0];
        return Key{*key, a_first == (op == ScalarOp::kGreater)};
      }
    }
    return std::nullopt;
  }

  // The link, if `ordering` and `test`, of kind `op`, compare the same key.
  std::optional<Link> LinkOf(int32_t ordering, int32_t test, ScalarOp op,
                             int32_t rest) const {
    const std::optional<Key> key = AsOrdering(ordering);
    const std::optional<int32_t> tested = ComparedKey(test, op);
    if (!key || !tested || forms_[*tested] != forms_[key->term])
      return std::nullopt;
    return Link{*key, rest};
  }

  // before | (equal & rest), or a select on equality.
  std::optional<Link> AsLink(int32_t term) const {
    const auto [x, y, z] = terms_[term].arguments;
    if (terms_[term].op == ScalarOp::kSelect) {
      const std::optional<Link> link = LinkOf(z, x, ScalarOp::kEqual, y);
      return link ? link : LinkOf(y, x, ScalarOp::kNotEqual, z);
    }
    if (terms_[term].op != ScalarOp::kOr) return std::nullopt;
    const auto [before, tie] =
        terms_[x].op == ScalarOp::kAnd ? std::pair(y, x) : std::pair(x, y);
    if (terms_[tie].op != ScalarOp::kAnd) return std::nullopt;
    const auto [p, q, unused] = terms_[tie].arguments;
    const std::optional<Link> link = LinkOf(before, p, ScalarOp::kEqual, q);
    return link ? link : LinkOf(before, q, ScalarOp::kEqual, p);
  }

  const std::vector<Term>& terms_;
  std::vector<int32_t> forms_;  // Equal for terms that differ only in side.
  std::vector<uint8_t> sides_;  // Whose elements each term depends on.
};

// Copies what `keys` need of the comparator, and renumbers them.
Expression ExtractKeys(const Expression& comparator, std::vector<Key>& keys) {
  std::vector<bool> needed(comparator.terms.size());
  for (const Key& key : keys) needed[key.term] = true;
  for (size_t t = needed.size(); t-- > 0;) {
    const Term& term = comparator.terms[t];
    for (int i = 0; needed[t] && i < Arity(term.op); ++i)
      needed[term.arguments[i]] = true;
  }
  Expression function;
  std::vector<int32_t> copies(needed.size());
  for (size_t t = 0; t < needed.size(); ++t) {
    if (!needed[t]) continue;
    Term term = comparator.terms[t];
    term.index /= 2;
    for (int i = 0; i < Arity(term.op); ++i)
      term.arguments[i] = copies[term.arguments[i]];
    copies[t] = function.Add(term);
  }
  for (Key& key : keys) key.term = copies[key.term];
  return function;
}

// Makes all zeros alike, and all NaNs.
int32_t AddCanonical(Expression& e, int32_t x) {
  const ElementType type = e.terms[x].type;
  const int32_t zero = e.AddConstant(Scalar::FromDouble(type, 0));
  const int32_t nan = e.AddConstant(Scalar::FromDouble(type, std::nan("")));
  const int32_t number =
      e.AddOp(ScalarOp::kSelect, type,
              {e.AddOp(ScalarOp::kEqual, kPred, {x, zero}), zero, x});
  return e.AddOp(ScalarOp::kSelect, type,
                 {e.AddOp(ScalarOp::kNotEqual, kPred, {x, x}), nan, number});
}

// Adds the results that sort as `x` does in the total order.
void AddWords(Expression& e, int32_t x, bool descending) {
  const ElementType type = e.terms[x].type;
  const bool wide = ByteWidth(type) == 8;
  if (IsFloat(type))
    x = e.AddOp(ScalarOp::kTotalOrderKey, wide ? kS64 : kS32, {x});
  const auto add_word = [&](int32_t word, bool is_unsigned) {
    if (e.terms[word].type != kS32)
      word = e.AddOp(ScalarOp::kConvert, kS32, {word});
    const int32_t flips = (is_unsigned ? INT32_MIN : 0) ^ (descending ? -1 : 0);
    if (flips != 0) {
      word = e.AddOp(ScalarOp::kXor, kS32,
                     {word, e.AddConstant(Scalar::FromInt(kS32, flips))});
    }
    e.results.push_back(word);
  };
  if (wide) {
    const ElementType integer = e.terms[x].type;
    const int32_t half = e.AddConstant(Scalar::FromInt(integer, 32));
    add_word(e.AddOp(ScalarOp::kShiftRightLogical, integer, {x, half}),
             type == kU64);
  }
  add_word(x, wide || type == kU32);
}

}  // namespace

std::optional<Expression> KeyFunctionOf(const Expression& comparator) {
  std::optional<std::vector<Key>> keys =
      ComparatorReader(comparator).ReadChain(comparator.results[0]);
  if (!keys) return std::nullopt;
  Expression function = ExtractKeys(comparator, *keys);
  for (const auto [term, descending] : *keys) {
    const bool is_float = IsFloat(function.terms[term].type);
    AddWords(function, is_float ? AddCanonical(function, term) : term,
             descending);
  }
  return function;
}

Expression TotalOrderKeyFunction(ElementType type, bool descending) {
  Expression function;
  AddWords(function, function.AddInput(0, type), descending);
  return function;
}

}  // namespace thunkrt
