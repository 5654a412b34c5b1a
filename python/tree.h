#ifndef THUNKRT_PYTHON_TREE_H_
#define THUNKRT_PYTHON_TREE_H_

#include <nanobind/nanobind.h>

#include <string_view>
#include <vector>

#include "python/interpreter.h"

namespace thunkrt::python {

namespace nb = nanobind;

// A tree of _trees.py, which a call follows without returning to Python.
class Tree {
 public:
  // Its leaves must be below `num_leaves`.
  Tree(nb::handle tree, size_t num_leaves) {
    if (tree.is_none()) return;
    if (nb::isinstance<nb::int_>(tree)) {
      kind_ = Kind::kLeaf;
      leaf_ = nb::cast<size_t>(tree);
      if (leaf_ >= num_leaves) throw nb::value_error("a leaf has no port");
      return;
    }
    for (nb::handle child : tree[1]) {
      keys_.emplace_back(child[0]);
      children_.emplace_back(child[1], num_leaves);
    }
    const nb::str name(tree[0]);
    const std::string_view kind = name.c_str();
    kind_ = kind == "dict"    ? Kind::kDict
            : kind == "list"  ? Kind::kList
            : kind == "tuple" ? Kind::kTuple
            : kind == "fixed" ? Kind::kFixed
                              : Kind::kRecord;
    if (kind_ == Kind::kRecord) {
      record_type_ = CallPython("thunkrt._trees", "record_type",
                                nb::make_tuple(TupleOf(keys_)));
    }
  }

  // False unless `node` is made of built-in containers with the tree's keys.
  bool Flatten(nb::handle node, std::vector<nb::object>& leaves) const {
    if (kind_ == Kind::kLeaf) leaves[leaf_] = nb::borrow(node);
    if (kind_ == Kind::kLeaf || kind_ == Kind::kNone) return true;
    if (kind_ == Kind::kFixed) return node.is_none();
    if (!IsContainer(node.ptr()) || nb::len(node) != keys_.size()) return false;
    for (size_t i = 0; i < keys_.size(); ++i) {
      const auto get =
          kind_ == Kind::kRecord ? PyObject_GetAttr : PyObject_GetItem;
      const nb::object child = nb::steal(get(node.ptr(), keys_[i].ptr()));
      if (!child.is_valid()) PyErr_Clear();
      if (!child.is_valid() || !children_[i].Flatten(child, leaves)) {
        return false;
      }
    }
    return true;
  }

  // Recursion is as deep as the JSON that Python was able to parse.
  nb::object Build(const std::vector<nb::object>& leaves) const {
    if (kind_ == Kind::kLeaf) return leaves[leaf_];
    if (kind_ == Kind::kNone || kind_ == Kind::kFixed) return nb::none();
    if (kind_ == Kind::kDict) {
      nb::dict dict;
      for (size_t i = 0; i < keys_.size(); ++i) {
        dict[keys_[i]] = children_[i].Build(leaves);
      }
      return dict;
    }
    nb::list list;
    for (const Tree& child : children_) list.append(child.Build(leaves));
    if (kind_ == Kind::kList) return list;
    if (kind_ == Kind::kTuple) return nb::tuple(list);
    // The class's own constructor is Python code.
    static const auto new_tuple =
        reinterpret_cast<newfunc>(PyType_GetSlot(&PyTuple_Type, Py_tp_new));
    return Own(new_tuple(reinterpret_cast<PyTypeObject*>(record_type_.ptr()),
                         nb::make_tuple(list).ptr(), nullptr));
  }

 private:
  enum class Kind { kNone, kFixed, kLeaf, kDict, kList, kTuple, kRecord };

  static nb::tuple TupleOf(const std::vector<nb::object>& items) {
    nb::list list;
    for (const nb::object& item : items) list.append(item);
    return nb::tuple(list);
  }

  bool IsContainer(PyObject* node) const {
    if (kind_ == Kind::kDict) return PyDict_CheckExact(node);
    if (kind_ == Kind::kRecord) return PyTuple_Check(node);
    return PyList_CheckExact(node) || PyTuple_CheckExact(node);
  }

  Kind kind_ = Kind::kNone;
  size_t leaf_ = 0;
  std::vector<nb::object> keys_;
  std::vector<Tree> children_;
  nb::object record_type_;
};

}  // namespace thunkrt::python

#endif  // THUNKRT_PYTHON_TREE_H_
