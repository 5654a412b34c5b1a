"""Draws one node of a standard operator from its schema, with the help of a recipe for its inputs."""

import zlib
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.defs import OpSchema

TYPES = {"tensor(float)": np.dtype("f4"), "tensor(double)": np.dtype("f8")}
TYPES |= {f"tensor({dtype})": dtype for dtype in map(np.dtype, "ebhilBHIL?")}
OLDEST_OPSET = 7
OPTIONAL = OpSchema.FormalParameterOption.Optional

# The values of the attributes that mean the same wherever they are. Other integers are flags.
ATTRIBUTES = {
    "approximate": ["none", "tanh"],
    "epsilon": [1e-5, 1e-3, 0.1],
    "k": [-5, -1, 0, 1, 2],
    "p": [1, 2],
    "round_mode": ["up", "down", "nearest"],
    "stash_type": [onnx.TensorProto.FLOAT],
}


@dataclass
class Input:
    array: np.ndarray
    known: bool = False  # It decides a shape, so it is an initializer.
    needed: bool = False  # The rest of the draw relies on it, though the schema calls it optional.


def known(values, dtype=np.int64, needed=False):
    return Input(np.array(values, dtype), known=True, needed=needed)


def versions(op):
    found = {s.since_version for s in onnx.defs.get_all_schemas_with_history() if (s.domain, s.name) == ("", op)}
    return sorted({max(version, OLDEST_OPSET) for version in found})


class Draw:
    def __init__(self, op, opsets, seed):
        self.op = op
        self.random = np.random.default_rng([seed, zlib.crc32(op.encode())])
        self.opset = self.pick(*opsets, opsets[-1])
        self.schema = onnx.defs.get_schema(op, self.opset)
        self.attributes = {}
        self.considered = set()
        self.types = {}
        self.num_outputs = len(self.schema.outputs)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, share=0.5):
        return self.random.random() < share

    def between(self, low, high, count=None):
        return self.random.integers(low, high + 1, count).tolist()

    def size(self):
        return 0 if self.chance(0.04) else self.pick(1, 1, 2, 3, 4, 5)

    def shape(self, least_rank=0, most_rank=4):
        return [self.size() for _ in range(self.between(least_rank, most_rank))]

    def narrowed(self, shape):
        """A shape that broadcasts to `shape`."""
        return [self.pick(size, size, 1) for size in shape[self.between(0, len(shape)) :]]

    def signed(self, axis, rank):
        return axis - rank if self.opset >= 11 and self.chance() else axis

    def axis(self, rank):
        return self.signed(self.between(0, rank - 1), rank)

    def axes(self, rank, least=1):
        chosen = self.random.permutation(rank)[: self.between(min(least, rank), rank)]
        return [self.signed(int(axis), rank) for axis in chosen]

    def set(self, name, value, default=None, share=0.6):
        """Gives the attribute `value`, or leaves it out if the schema lets it. Returns what then holds."""
        self.considered.add(name)
        attribute = self.schema.attributes.get(name)
        if attribute is None or not (attribute.required or self.chance(share)):
            return default
        self.attributes[name] = value
        return value

    def must(self, name, value):
        return self.set(name, value, share=1)

    def omit(self, *names):
        self.considered.update(names)

    def list_at(self, name, values, needed=False):
        """The inputs for a list that older opsets take as an attribute."""
        if name not in self.schema.attributes:
            return [known(values, needed=needed)]
        self.set(name, values, share=1 if needed else 0.6)
        return []

    def type(self, parameter="T", among="fiub"):
        """One for each of the schema's type parameters, which may be given as the position of an input."""
        if isinstance(parameter, int):
            parameter = self.schema.inputs[min(parameter, len(self.schema.inputs) - 1)].type_str
        if parameter not in self.types:
            constraints = {c.type_param_str: c.allowed_type_strs for c in self.schema.type_constraints}
            allowed = constraints.get(parameter, [parameter])
            types = [dtype for name, dtype in TYPES.items() if name in allowed and dtype.kind in among]
            self.types[parameter] = types[0] if self.chance() else self.pick(*types)
        return self.types[parameter]

    def type_number(self, parameter, among="fiub"):
        return helper.np_dtype_to_tensor_dtype(self.type(parameter, among))

    def values(self, dtype, shape, low=-4, high=4):
        """Floats are often halves, so that there are ties."""
        if dtype == np.bool_:
            return np.array(self.random.random(shape) < 0.5)
        if np.dtype(dtype).kind != "f":
            return np.array(self.random.integers(max(low, np.iinfo(dtype).min), high + 1, shape), dtype)
        values = self.random.uniform(low, high, shape)
        return np.array(np.clip(np.round(values * 2) / 2, low, high) if self.chance(0.3) else values, dtype)

    def input(self, position, shape, low=-4, high=4, among="fiub"):
        return self.values(self.type(position, among), shape, low, high)

    def with_specials(self, array):
        if array.dtype.kind == "f" and self.chance(0.3):
            specials = self.random.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], array.shape)
            return np.where(self.random.random(array.shape) < 0.3, specials, array).astype(array.dtype)
        return array

    def _draw_other_attributes(self):
        for name, attribute in sorted(self.schema.attributes.items()):
            if name in self.considered:
                continue
            by_type = {OpSchema.AttrType.INT: [0, 1], OpSchema.AttrType.FLOAT: [0.25, 0.75, 1.0, 2.0]}
            self.set(name, self.pick(*ATTRIBUTES.get(name) or by_type[attribute.type]))

    def model(self, recipe):
        """The model and its arguments. A recipe gives every input, or None for one that must be left out."""
        given = [Input(np.asarray(x)) if isinstance(x, np.ndarray | np.generic) else x for x in recipe(self)]
        assert len(given) >= len(self.schema.inputs), f"the recipe of {self.op} lacks an input"
        self._draw_other_attributes()
        names, arguments, initializers = [], {}, []
        for i, x in enumerate(given):
            is_optional = i < len(self.schema.inputs) and self.schema.inputs[i].option == OPTIONAL
            if x is None or (is_optional and not x.needed and self.chance(0.4)):
                names.append("")
                continue
            names.append(f"x{i}")
            if x.known or self.chance(0.2):
                initializers.append(numpy_helper.from_array(x.array, names[i]))
            else:
                arguments[names[i]] = x.array
        outputs = [f"y{i}" for i in range(self.num_outputs)]
        while len(outputs) > 1 and self.schema.outputs[: len(outputs)][-1].option == OPTIONAL and self.chance(0.4):
            outputs.pop()
        while names and not names[-1]:
            names.pop()
        node = helper.make_node(self.op, names, outputs)
        for name, value in self.attributes.items():
            kind = onnx.AttributeProto.AttributeType.Value(self.schema.attributes[name].type.name)
            node.attribute.append(helper.make_attribute(name, value, attr_type=kind))
        ports = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
            for name, array in arguments.items()
        ]
        graph = helper.make_graph([node], "drawn", ports, [onnx.ValueInfoProto(name=y) for y in outputs], initializers)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10), arguments
