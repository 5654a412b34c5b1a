"""The nesting of a function's arguments and results, as JSON that a file can carry and that needs no JAX to follow.

A tree is a port's position, None for anything, or [kind, [[key, tree], ...], settings]. A file cannot hold a class, so
the kind of any node but a list, tuple or named tuple is "dict". A leaf that is no port has the kind "fixed". The
settings, if any, spell what was fixed at export: such a leaf under the name "", or a node's other attributes.
"""

import re
import sys
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from functools import cache
from typing import Any, TypeAlias

Tree: TypeAlias = int | None | list[Any]
Key: TypeAlias = str | int

METADATA_KEY = "python.trees"


def _as_key(key: object) -> Key:
    return key if isinstance(key, str | int) else str(key)


def is_named_tuple(node: object) -> bool:
    return isinstance(node, tuple) and hasattr(node, "_fields")


def split(node: Any) -> list[tuple[Key, Any]]:
    """The keys and children of a node of a JAX pytree, in JAX's order. A leaf is its own only child."""
    jax = sys.modules["jax"]
    children, _ = jax.tree_util.tree_flatten_with_path(node, is_leaf=lambda child: child is not node)
    steps = [(path[0] if path else None, child) for path, child in children]
    return [
        (_as_key(next((getattr(step, field) for field in ("key", "name", "idx") if hasattr(step, field)), "")), child)
        for step, child in steps
    ]


def tuple_of(trees: Iterable[Tree]) -> Tree:
    return ["tuple", [*enumerate(trees)]]


def renumbered(tree: Tree, numbers: list[int | None]) -> Tree:
    """The same tree for other positions of its ports. One that has none takes anything."""
    if isinstance(tree, int):
        return numbers[tree]
    return tree and [tree[0], [[key, renumbered(child, numbers)] for key, child in tree[1]], *tree[2:]]


def has_ports(tree: Tree) -> bool:
    return isinstance(tree, int) or (tree is not None and any(has_ports(child) for _, child in tree[1]))


def _spell(value: Any) -> str:
    """The same in any process."""
    return str(getattr(value, "__name__", None) or re.sub(" at 0x[0-9a-f]+", "", repr(value)))


def _is_setting(value: Any, leaves: set[int]) -> bool:
    """Whether an attribute is a simple value, and not among the `leaves`, which are given by identity."""
    if type(value) is tuple:
        return all(_is_setting(part, leaves) for part in value)
    is_simple = value is None or isinstance(value, str | int | float | Enum) or hasattr(value, "__name__")
    return is_simple and id(value) not in leaves


def fixed(leaf: Any) -> Tree:
    return ["fixed", [], {"": _spell(leaf)}]


def describe(node: Any, name: str, visit: Callable[[str, Any], Tree]) -> Tree:
    """The tree of a JAX pytree. `visit` gets the path and value of each leaf, in JAX's order, and gives its tree."""
    children = split(node)
    if children and children[0][1] is node:
        return visit(name, node)
    if node is None:
        return fixed(None)
    kind = "namedtuple" if is_named_tuple(node) else type(node).__name__ if type(node) in (list, tuple) else "dict"
    if kind == "namedtuple" and [key for key, _ in children] != list(node._fields):
        kind = "dict"
    trees = [[key, describe(child, f"{name}[{key!r}]", visit)] for key, child in children]
    leaves = {*map(id, sys.modules["jax"].tree.leaves(node))}
    others = {key: value for key, value in getattr(node, "__dict__", {}).items() if key not in dict(children)}
    settings = {key: _spell(value) for key, value in others.items() if key[0] != "_" and _is_setting(value, leaves)}
    return [kind, trees, settings]


def _children(node: Any) -> Mapping[Key, Any]:
    if type(node) is dict:
        return {_as_key(key): child for key, child in node.items()}
    if type(node) in (list, tuple):
        return dict(enumerate(node))
    if "jax" in sys.modules and all(child is not node for _, child in split(node)):
        return dict(split(node))
    if is_named_tuple(node):
        return dict(zip(node._fields, node, strict=True))
    return node if isinstance(node, Mapping) else getattr(node, "__dict__", {})


def _check_unchanged(value: Any, spelling: str, name: str) -> None:
    if _spell(value) != spelling:
        raise ValueError(f"{name} was fixed at export as {spelling}, so it cannot be {_spell(value):.80}")


def flatten(tree: Tree, node: Any, name: str, leaves: list[Any]) -> None:
    """Puts each leaf of `node` at its position in `leaves`."""
    if isinstance(tree, int):
        leaves[tree] = node
    elif tree is not None:
        settings: dict[str, str] = dict(*tree[2:])
        for key, spelling in settings.items():
            if not key and node is not None:
                _check_unchanged(node, spelling, name)
            elif key in getattr(node, "__dict__", ()):
                _check_unchanged(vars(node)[key], spelling, f"{name}.{key}")
        children = {} if tree[0] == "fixed" else _children(node)
        if len(children) != len(tree[1]) or any(key not in children for key, _ in tree[1]):
            expected = [key for key, _ in tree[1]]
            raise TypeError(f"{name} must hold the keys {expected}, but this {type(node).__name__} has {[*children]}")
        for key, subtree in tree[1]:
            flatten(subtree, children[key], f"{name}[{key!r}]", leaves)


def rebuild(like: Any, result: Any) -> Any:
    """A `result` in the classes of the pytree `like`, such as an Equinox module, which gives what is not data."""
    import jax

    leaves, structure = jax.tree.flatten(like)
    positions = iter(range(len(leaves)))
    found = [None] * len(leaves)
    flatten(describe(like, "", lambda *_: next(positions)), result, "result", found)
    return jax.tree.unflatten(structure, [old if new is None else new for old, new in zip(leaves, found, strict=True)])


def _record(fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return record_type(fields)._make(values)


@cache
def record_type(fields: tuple[str, ...]) -> Any:
    """A named tuple that pickles, though no module holds its class."""
    base = namedtuple("base", fields)  # type: ignore[misc]
    return type("Record", (base,), {"__reduce__": lambda self: (_record, (fields, tuple(self)))})
