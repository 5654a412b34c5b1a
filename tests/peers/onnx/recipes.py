"""For each standard operator, inputs that fit one another and the attributes that depend on them."""

import math

import numpy as np
import onnx
from draws import Input, known
from onnx import numpy_helper

RECIPES = {}


def recipe(ops):
    def register(function):
        RECIPES.update(dict.fromkeys(ops.split(), function))
        return function

    return register


@recipe(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Expm1 Floor Gelu HardSigmoid "
    "HardSwish Identity IsInf IsNaN LeakyRelu Log Log1p Mish Neg Not Reciprocal Relu Round Selu Sigmoid Sign Sin Sinh "
    "Size Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu"
)
def unary(d):
    return [d.with_specials(d.input(0, d.shape(), among="f" if d.op == "Erf" else "fiub"))]


@recipe("Shrink DynamicQuantizeLinear")
def finite_unary(d):
    return [d.input(0, d.shape(), among="f")]


@recipe("Add And BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less LessOrEqual Mul Or Sub Xor")
def binary(d):
    shape = d.shape()
    return [d.with_specials(d.input(i, d.narrowed(shape))) for i in (0, 1)]


@recipe("Div Mod")
def division(d):
    a, b = binary(d)
    if a.dtype.kind == "f" and d.opset < 28:
        d.must("fmod", 1)
    return [a, b if b.dtype.kind == "f" else np.where(b == 0, 3, b).astype(b.dtype)]


@recipe("BitShift")
def shift(d):
    d.must("direction", d.pick("LEFT", "RIGHT"))
    shape = d.shape()
    return [d.input(0, shape, -100, 100), d.input(1, d.narrowed(shape), *((-2, 70) if d.opset >= 28 else (0, 7)))]


@recipe("Pow")
def power(d):
    shape = d.shape()
    whole = d.type(0).kind != "f"
    return [d.input(0, shape, 0 if whole else -4), d.input(1, d.narrowed(shape), 0 if whole else -3, 3)]


@recipe("Max Min Mean Sum")
def variadic(d):
    shape = d.shape()
    return [d.input(0, d.narrowed(shape) if d.opset >= 8 else shape) for _ in range(d.between(1, 4))]


@recipe("PRelu")
def slope(d):
    shape = d.shape()
    return [d.input(0, shape), d.input(1, d.narrowed(shape))]


@recipe("GeGLU SwiGLU")
def gated(d):
    shape = d.shape()
    return [d.input(0, shape), d.input(1, shape)]


@recipe("Where")
def where(d):
    shape = d.shape()
    return [d.input(i, d.narrowed(shape)) for i in range(3)]


@recipe("Clip")
def clip(d):
    return [d.input(0, d.shape()), *(d.input(0, []) for _ in d.schema.inputs[1:])]


@recipe("Cast CastLike")
def cast(d):
    d.must("to", d.type_number("T2"))
    x = d.input(0, d.shape(), 0 if d.type("T2").kind == "u" else -100, 100)
    return [x, *(d.input(1, d.shape()) for _ in d.schema.inputs[1:])]


@recipe("BitCast")
def bit_cast(d):
    x = d.input(0, d.shape(), among="fiu")
    d.must("to", onnx.helper.np_dtype_to_tensor_dtype(np.dtype(f"{d.pick('i', 'u')}{x.itemsize}")))
    return [x]


@recipe("Dropout")
def dropout(d):
    d.set("ratio", 0.25)
    d.num_outputs = 1 if d.opset < 12 else 2  # The older mask is not defined outside training.
    return [d.input(0, d.shape()), known(0.25, np.float32), known(False, bool)][: len(d.schema.inputs)]


@recipe("OptionalGetElement OptionalHasElement")
def optional(d):
    d.opset = max(d.opset, 18)  # The first to take a tensor.
    return [d.values(np.float32, d.shape())]


@recipe("Softmax LogSoftmax Hardmax LpNormalization ArgMax ArgMin LogCumSumExp")
def along_axis(d):
    shape = d.shape(2)
    d.set("axis", d.axis(len(shape)))
    if "max" in d.op and d.opset < 13:  # Only ONNX Runtime knows the old meaning.
        return [d.values(np.float32, shape)]
    return [d.input(0, shape)]


@recipe(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare"
)
def reduce(d):
    shape = d.shape(most_rank=3)
    low, high = {"ReduceLogSum": (1, 4), "ReduceProd": (-1, 1)}.get(d.op, (-4, 4))
    x = d.input(0, shape, low, high, among="f" if "Log" in d.op else "fi" if "Square" in d.op else "fiub")
    return [x, *d.list_at("axes", d.axes(len(shape), least=0))]


@recipe("CumSum CumProd")
def cumulative(d):
    shape = d.shape(1)
    return [d.input(0, shape), known(d.axis(len(shape)), d.type(1))]


@recipe("TopK")
def top_k(d):
    shape = [size + (d.opset < 10) for size in d.shape(1)]
    k = d.between(int(d.opset < 10), shape[d.set("axis", d.axis(len(shape)), -1)])
    d.set("sorted", 1)
    d.must("k", k)
    return [d.input(0, shape), known([k])][: len(d.schema.inputs)]


@recipe("Shape")
def shape_of(d):
    d.set("start", d.between(-5, 5))
    d.set("end", d.between(-5, 5))
    return [d.input(0, d.shape())]


@recipe("Reshape")
def reshape(d):
    shape = d.shape(1)
    sizes = d.random.permutation([math.prod(shape[:2]), *shape[2:], 1]).tolist()
    if not d.set("allowzero", d.pick(0, 1)):
        sizes = [0 if new == old and d.chance() else new for new, old in zip(sizes, [*shape, None], strict=False)]
    if d.chance():
        sizes[d.axis(len(sizes))] = -1
    return [d.input(0, shape), known(sizes)]


@recipe("Flatten")
def flatten(d):
    shape = d.shape(1)
    d.set("axis", d.pick(d.axis(len(shape)), len(shape)))
    return [d.input(0, shape)]


@recipe("Squeeze Unsqueeze")
def squeeze(d):
    shape = d.shape(1)
    axes = d.axes(len(shape))
    for axis in axes:
        shape[axis] = 1
    x = d.input(0, shape)
    return [x if d.op == "Squeeze" else np.squeeze(x, tuple(axes)), *d.list_at("axes", axes)]


@recipe("Transpose")
def transpose(d):
    shape = d.shape(1)
    d.set("perm", d.random.permutation(len(shape)).tolist())
    return [d.input(0, shape)]


@recipe("Expand")
def expand(d):
    shape = d.shape()
    return [d.input(0, d.narrowed(shape)), known(d.narrowed(shape))]


@recipe("Tile")
def tile(d):
    shape = d.shape(1, 3)
    return [d.input(0, shape), known([d.size() for _ in shape])]


@recipe("DepthToSpace SpaceToDepth")
def blocks(d):
    size = d.must("blocksize", d.between(1, 3))
    d.set("mode", d.pick("DCR", "CRD"))
    factors = [1, size * size, 1, 1] if d.op == "DepthToSpace" else [1, 1, size, size]
    return [d.input(0, [factor * d.size() for factor in factors])]


@recipe("Concat")
def concat(d):
    shape = d.shape(1)
    axis = d.must("axis", d.axis(len(shape))) % len(shape)
    return [d.input(0, [*shape[:axis], d.size(), *shape[axis + 1 :]]) for _ in range(d.between(1, 3))]


@recipe("Split")
def split(d):
    shape = d.shape(1)
    axis = d.set("axis", d.axis(len(shape)), 0)
    d.num_outputs = d.between(1, 3)
    d.omit("split", "num_outputs")
    if d.chance():
        sizes = [d.size() for _ in range(d.num_outputs)]
        shape[axis] = sum(sizes)
        return [d.input(0, shape), *d.list_at("split", sizes, needed=True)]
    uneven = d.must("num_outputs", d.num_outputs) and d.num_outputs > 1 and d.chance()
    shape[axis] = d.num_outputs * d.between(2, 3) - bool(uneven)
    return [d.input(0, shape), None]


@recipe("Slice")
def slice_(d):
    shape = d.shape(1)
    axes = d.axes(len(shape))
    starts, ends = ([d.pick(*d.between(-6, 6, 4), 2**31 - 1, -(2**31)) for _ in axes] for _ in range(2))
    if d.opset < 10:
        return [d.input(0, shape), *d.list_at("starts", starts), *d.list_at("ends", ends), *d.list_at("axes", axes)]
    steps = [d.pick(1, 2, 7, *[-1, -3] * (end < 2**31 - 1)) for end in ends]  # ONNX Runtime reads that end as either.
    return [d.input(0, shape), *(known(values, d.type(1)) for values in (starts, ends, axes, steps))]


@recipe("Pad")
def pad(d):
    mode = d.set("mode", d.pick("constant", "edge", "reflect", "wrap" if d.opset >= 19 else "edge"), "constant")
    shape = d.shape(1) if mode == "constant" else d.between(3, 5, d.between(1, 3))
    has_axes = d.opset >= 18 and d.chance()
    axes = d.axes(len(shape)) if has_axes else range(len(shape))
    pads = [d.between(-1 if shape[axis] > 4 else 0, 2) for axis in [*axes, *axes]]
    rest = [d.input(0, []), known(axes, needed=True) if has_axes else None] if d.opset >= 11 else []
    return [d.input(0, shape), *d.list_at("pads", pads), *rest]


@recipe("CenterCropPad")
def center_crop_pad(d):
    shape = d.shape(1)
    axes = d.set("axes", d.axes(len(shape)), shape)
    return [d.input(0, shape), known(d.between(1, 6, len(axes)), d.type(1))]


def indices(d, shape, size):
    return d.input(1, shape, -size if d.opset >= 11 else 0, max(size - 1, 0))


@recipe("Gather")
def gather(d):
    shape = d.shape(1, 3)
    size = shape[d.set("axis", d.axis(len(shape)), 0)]
    return [d.input(0, shape), indices(d, d.shape(0, 2) if size else [0], size)]


def reduction(d):
    names = ["none", "add", "mul", *["max", "min"] * (d.opset >= 18), *["mean"] * (d.opset >= 29)]
    return d.set("reduction", d.pick(*names), "none")


@recipe("GatherElements Scatter ScatterElements")
def elements(d):
    if d.op == "Scatter":
        d.opset = 9  # The next deprecates it.
    shape = d.shape(1, 3)
    axis = d.set("axis", d.axis(len(shape)), 0)
    part = [d.pick(size, d.between(min(size, 1), size)) for size in shape]
    x, places = d.input(0, shape, among="fiu"), indices(d, part, shape[axis])
    if d.op == "GatherElements":
        return [x, places]
    if reduction(d) == "none":
        places = np.argsort(d.random.random(part), axis).astype(places.dtype)
    return [x, places, d.input(0, part)]


@recipe("GatherND ScatterND")
def index_vectors(d):
    shape = d.between(1, 4, d.between(1, 4))
    batch = d.set("batch_dims", d.between(0, len(shape) - 1), 0)
    length = d.between(1, len(shape) - batch)
    outer = shape[:batch] + d.shape(0, 2)
    x = d.input(0, shape, among="fiu")
    places = np.stack([indices(d, outer, size) for size in shape[batch : batch + length]], -1)
    if d.op == "GatherND":
        return [x, places]
    if reduction(d) == "none":
        places = np.unique(places.reshape(-1, length) % shape[:length], axis=0).astype(places.dtype)
    return [x, places, d.input(0, [*places.shape[:-1], *shape[length:]])]


@recipe("TensorScatter")
def tensor_scatter(d):
    shape = d.between(1, 4, d.between(3, 4))
    axis = d.set("axis", d.signed(d.between(1, len(shape) - 1), len(shape)), -2)
    part = list(shape)
    part[axis] = d.between(1, shape[axis])
    last = 9 if d.set("mode", d.pick("linear", "circular")) == "circular" else shape[axis] - part[axis]
    return [d.input(0, shape), d.input(0, part), d.input(2, shape[:1], 0, last)]


@recipe("ReverseSequence")
def reverse_sequence(d):
    shape = d.shape(2)
    batch = d.must("batch_axis", d.pick(0, 1))
    return [d.input(0, shape), d.input(1, [shape[batch]], 0, shape[d.must("time_axis", 1 - batch)])]


@recipe("Constant")
def constant(d):
    d.omit(*d.schema.attributes)
    forms = {"value_int": 3, "value_ints": [1, -2], "value_float": 0.3, "value_floats": [0.1]} if d.opset >= 12 else {}
    d.must(*d.pick(("value", numpy_helper.from_array(d.values(d.type(), d.shape()))), *forms.items()))
    return []


@recipe("ConstantOfShape")
def constant_of_shape(d):
    d.set("value", numpy_helper.from_array(d.values(d.type("T2"), [1])))
    return [known(d.shape())]


@recipe("EyeLike")
def eye_like(d):
    d.set("dtype", d.type_number("T2"))
    return [d.input(0, d.shape(2, 2))]


@recipe("Trilu")
def trilu(d):
    return [d.input(0, d.shape(2)), d.input(1, [])]


@recipe("OneHot")
def one_hot(d):
    shape = d.shape(0, 3)
    d.set("axis", d.axis(len(shape) + 1))
    places = d.input(0, shape, -5 if d.opset >= 11 else 0, 5, among="i")
    return [places, known(d.between(1, 4), d.type(1)), d.input(2, [2], among="fi")]


@recipe("Range")
def range_(d):
    return [known(value, d.type()) for value in (d.input(0, []), d.input(0, [], -9, 9), d.pick(1, 2, 3, -1, -2))]


@recipe("BlackmanWindow HammingWindow HannWindow")
def window_function(d):
    d.set("output_datatype", d.type_number("T2", "f"))
    return [known(d.between(2, 9), d.type(0))]


@recipe("MelWeightMatrix")
def mel_weights(d):
    d.set("output_datatype", d.type_number("T3", "f"))
    counts = [known(count, d.type(0)) for count in (d.between(1, 6), d.pick(16, 31, 64), 8000)]
    return [*counts, d.values(np.float32, [], 10, 300), d.values(np.float32, [], 2000, 3900)]


@recipe("DFT")
def dft(d):
    shape = [d.between(1, 2), *d.between(2, 6, d.between(1, 2))]
    inverse, one_sided = d.set("inverse", d.pick(0, 1)), d.set("onesided", d.pick(0, 1))
    parts = (2 if inverse else 1) if one_sided else d.pick(1, 2)
    axis = d.between(1, len(shape) - 1)
    d.set("axis", axis)
    return [d.input(0, [*shape, parts]), known(d.between(2, 8)), known(axis)][: len(d.schema.inputs)]


@recipe("STFT")
def stft(d):
    length, has_window = d.between(2, 6), d.chance()
    parts = 1 if d.set("onesided", d.pick(0, 1), 1) else d.pick(1, 2)
    window = Input(d.input(0, [length]), needed=True) if has_window else None
    signal = d.input(0, [d.between(1, 2), d.between(6, 14), parts])
    return [signal, known(d.between(1, 3)), window, known(length, needed=not has_window)]


def product_shapes(d):
    batch, rows, depth, columns = d.shape(0, 2), d.size(), d.size(), d.size()
    left, right = [*d.narrowed(batch), rows, depth], [*d.narrowed(batch), depth, columns]
    return d.pick(left, left, [depth]), d.pick(right, right, [depth])


@recipe("MatMul")
def matmul(d):
    return [d.input(0, shape) for shape in product_shapes(d)]


@recipe("Gemm")
def gemm(d):
    rows, depth, columns = d.size(), d.size(), d.size()
    left = [depth, rows] if d.set("transA", d.pick(0, 1)) else [rows, depth]
    right = [columns, depth] if d.set("transB", d.pick(0, 1)) else [depth, columns]
    batch = d.shape(0, 1) if d.opset >= 29 else []
    return [d.input(0, shape, among="f") for shape in (batch + left, right, d.narrowed([rows, columns]))]


@recipe("GroupedMatMul")
def grouped_matmul(d):
    groups, rows, depth, columns = d.between(1, 3), d.size(), d.size(), d.size()
    matrix = [columns, depth] if d.set("transB", d.pick(0, 1)) else [depth, columns]
    picks = d.input(2, [rows, d.size()], 0, groups - 1)
    return [d.input(0, [rows, depth]), d.input(1, [groups, *matrix]), picks, d.input(3, [groups, columns])]


@recipe("Einsum")
def einsum(d):
    sizes = {label: d.between(1, 4) for label in "abcD."}  # An empty operand can crash ONNX Runtime.
    terms = ["".join(d.pick(*"abcD") for _ in range(d.between(1, 3))) for _ in range(d.between(1, 3))]
    output = "".join(label for label in d.random.permutation(sorted(set("".join(terms)))) if d.chance())
    dots = d.pick("", ".")
    equation = ",".join(dots + term for term in terms) + d.pick("", "->" + dots + output)
    d.must("equation", equation.replace(".", "..."))
    return [d.input(0, [sizes[label] for label in dots + term], -2, 2, among="fi") for term in terms]


@recipe("Det")
def det(d):
    return [d.input(0, d.shape(0, 2) + [d.between(1, 4)] * 2)]


def scale(d, shape=(), dtype=np.float32):
    """Powers of two, so that a tie is the same tie however the product is arranged."""
    return np.array(2.0 ** d.random.integers(-3, 2, shape), dtype)


@recipe("MatMulInteger QLinearMatMul")
def integer_matmul(d):
    left, right = product_shapes(d)
    columns = right[1:] if len(right) == 2 and d.chance() else []
    a, b = d.input(0, left, -9, 9, "iu"), d.input(1 if d.op == "MatMulInteger" else 3, right, -9, 9, "iu")
    a_zero, b_zero = d.values(a.dtype, []), d.values(b.dtype, columns)
    if d.op == "MatMulInteger":
        return [a, b, a_zero, b_zero]
    return [a, scale(d), a_zero, b, scale(d, columns), b_zero, scale(d), d.input(7, [], among="iu")]


@recipe("QuantizeLinear DequantizeLinear")
def quantize(d):
    shape = d.shape(2)
    axis = d.set("axis", d.axis(len(shape)), 1)
    scales = [shape[axis]] if d.opset >= 13 and d.chance() else []
    if block := d.set("block_size", d.between(1, 3), share=0.3):
        scales = list(shape)
        scales[axis] = -(-shape[axis] // block)
    if d.op == "DequantizeLinear":
        x = d.input(0, shape, -100, 100, "iu")
        d.set("output_dtype", onnx.TensorProto.FLOAT)
        return [x, scale(d, scales), d.values(x.dtype, scales) * x.dtype.type(x.itemsize < 4)]
    zero = d.input(2, scales, among="iu")
    d.set("output_dtype", onnx.helper.np_dtype_to_tensor_dtype(zero.dtype))
    d.set("precision", d.pick(onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16))
    return [d.values(np.float32, shape, -90, 90), scale(d, scales), zero]


def window(d, rank):
    """Returns the taps, and spatial sizes that the window fits."""
    taps = d.between(1, 3, rank)
    d.set("kernel_shape", taps)
    d.set("strides", d.between(1, 3, rank))
    padding = d.set("auto_pad", d.pick("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), "NOTSET", share=0.4)
    d.omit("pads")
    if padding.startswith("SAME") and d.op != "Conv":  # The peers get gaps between taps or windows wrong.
        d.omit("dilations")
        d.must("strides", [d.between(1, size) for size in taps])
        return taps, [size + d.between(0, 4) for size in taps]
    if padding == "NOTSET":
        d.set("pads", [d.between(0, size - 1) for size in taps * 2])
    dilations = d.set("dilations", d.between(1, 2, rank), [1] * rank)
    return taps, [(size - 1) * dilation + d.between(1, 5) for size, dilation in zip(taps, dilations, strict=True)]


@recipe("Conv ConvInteger QLinearConv")
def convolution(d):
    taps, sizes = window(d, d.between(1, 3))
    groups, channels = d.set("group", d.between(1, 3), 1), d.between(1, 2)
    outputs = groups * d.between(1, 2)
    x = d.input(0, [d.size(), groups * channels, *sizes])
    w = d.input(3 if d.op == "QLinearConv" else 1, [outputs, channels, *taps], among="i" if x.dtype == "i1" else "fiu")
    if d.op == "Conv":
        return [x, w, d.input(2, [outputs])]
    x_zero, w_zero = d.values(x.dtype, []), d.values(w.dtype, [])
    if d.op == "ConvInteger":
        return [x, w, x_zero, w_zero]
    w_scale = scale(d, d.pick([], [outputs]))
    return [x, scale(d), x_zero, w, w_scale, w_zero, scale(d), d.values(x.dtype, []), d.input(8, [outputs])]


@recipe("ConvTranspose")
def transposed_convolution(d):
    taps, sizes = window(d, d.between(1, 2))
    strides = d.attributes.get("strides", [1] * len(taps))
    d.set("output_padding", [d.between(0, stride - 1) for stride in strides], share=0.3)
    wanted = [(size - 1) * stride + d.between(1, tap) for size, stride, tap in zip(sizes, strides, taps, strict=True)]
    d.set("output_shape", wanted, share=0.2)
    groups, outputs = d.set("group", d.between(1, 2), 1), d.between(1, 2)
    channels = groups * d.between(1, 2)
    shapes = [d.size(), channels, *sizes], [channels, outputs, *taps], [groups * outputs]
    return [d.values(np.float32, shape) for shape in shapes]  # The reference, which has other types, errs in groups.


@recipe("AveragePool LpPool MaxPool")
def pool(d):
    shape = [d.size(), d.between(1, 3), *window(d, d.between(1, 3))[1]]
    if d.set("ceil_mode", d.pick(0, 1)):  # The reference, which has other types, gets it wrong.
        return [d.values(np.float32, shape)]
    return [d.input(0, shape)]


@recipe("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def global_pool(d):
    return [d.input(0, [d.size(), *d.between(1, 4, d.between(2, 4))])]


@recipe("MaxUnpool")
def max_unpool(d):
    taps, sizes = window(d, 2)
    strides, pads = d.attributes.get("strides", [1, 1]), d.attributes.get("pads", [0] * 4)
    full = [2, 1] + [(sizes[i] - 1) * strides[i] + taps[i] - pads[i] - pads[2 + i] for i in (0, 1)]
    x = d.input(0, [2, 1, *sizes])
    places = np.resize(d.random.permutation(max(math.prod(full), 1)), x.shape)
    return [(places % 7).astype(x.dtype), places, known(full)]


@recipe("Col2Im")
def col2im(d):
    rank = d.between(2, 3)
    taps, sizes = window(d, rank)
    pads, ones = d.attributes.get("pads", [0] * 2 * rank), [1] * rank
    reach = (np.array(taps) - 1) * d.attributes.get("dilations", ones) + 1
    places = (np.add(pads[:rank], pads[rank:]) + sizes - reach) // d.attributes.get("strides", ones) + 1
    x = d.input(0, [d.between(1, 2), d.between(1, 2) * math.prod(taps), math.prod(places)], among="f")
    return [x, known(sizes), known(taps)]


@recipe("LRN")
def lrn(d):
    d.must("size", d.between(1, 5))
    return [d.input(0, d.between(1, 5, 4))]


@recipe("BatchNormalization InstanceNormalization GroupNormalization")
def channel_norm(d):
    groups = d.must("num_groups", d.between(1, 3)) or 1
    shape = [d.between(1, 3), groups * d.between(1, 3), *d.between(2, 4, d.between(1, 2))]
    d.set("spatial", 1)
    d.num_outputs = 3 if d.set("training_mode", d.pick(0, 1)) else 1
    count = groups if d.op == "GroupNormalization" and d.opset < 21 else shape[1]
    x = d.input(0, shape)
    return [x, *(d.values(x.dtype, [count], 0.5, 2) for _ in d.schema.inputs[1:])]


@recipe("LayerNormalization RMSNormalization")
def layer_norm(d):
    shape = d.shape(1)
    row = shape[d.set("axis", d.axis(len(shape)), -1) :]
    x = d.input(0, shape)
    return [x, *(d.values(x.dtype, d.pick(row, d.narrowed(shape))) for _ in d.schema.inputs[1:])]


@recipe("MeanVarianceNormalization")
def mean_variance(d):
    d.set("axes", d.axes(4, least=2 * (d.opset < 29)))
    return [d.input(0, d.between(3, 4, 4))]


@recipe("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(d):
    batch, classes, rest = d.between(1, 3), d.between(1, 4), d.between(1, 3, d.between(0, 2))
    d.set("reduction", d.pick("none", "sum", "mean"))
    labels = d.input(1, [batch, *rest], 0, classes - 1)
    if (ignored := d.set("ignore_index", d.pick(-100, 1, 9))) is not None:
        labels[d.random.random(labels.shape) < 0.3] = ignored
    return [d.input(0, [batch, classes, *rest]), labels, d.input(0, [classes], 0.5, 2)]


@recipe("Resize Upsample")
def resize(d):
    if d.op == "Upsample":
        d.opset = min(d.opset, 9)  # The next deprecates it.
    shape = [d.between(1, 2), d.between(1, 2), *d.between(1, 9, 2)]
    mode = d.set("mode", d.pick("nearest", "linear", "cubic" if d.opset >= 11 else "nearest"), "nearest")
    scales = [1, 1, *(d.pick(1, 1.5, 2, 3, *[0.5, 0.75] * (d.op == "Resize")) for _ in range(2))]
    x = d.input(0, shape, among="fiu") if mode == "nearest" and d.opset >= 11 else d.values(np.float32, shape)
    if d.opset < 11:
        return [x] if d.must("scales", [float(s) for s in scales]) else [x, known(scales, np.float32)]
    transformations = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize"]
    d.set("coordinate_transformation_mode", d.pick(*transformations, *["half_pixel_symmetric"] * (d.opset >= 19)))
    d.set("nearest_mode", d.pick("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"))
    d.set("cubic_coeff_a", d.pick(-0.5, -0.75))
    d.set("exclude_outside", d.pick(0, int(mode == "cubic")))
    d.set("antialias", d.pick(0, int(mode != "nearest")))
    axes = d.set("axes", d.pick([2, 3], [3, 2], [-1]), [0, 1, 2, 3])
    bounds = [[0, 0, d.pick(0, 0.25), d.pick(-0.25, 0.5)], [1, 1, d.pick(1, 1.25), 0.75]]
    roi = known(np.take(bounds, axes, 1).ravel(), np.float32, needed=True)
    by_sizes = d.chance()
    policy = d.pick("stretch", *["not_larger", "not_smaller"] * (by_sizes and len(axes) < 4))
    d.set("keep_aspect_ratio_policy", policy)
    if not by_sizes:
        return [x, roi, known(np.take(scales, axes), np.float32, needed=True), None]
    sizes = known(np.take(shape[:2] + d.between(1, 12, 2), axes), needed=True)
    return [x, roi, known([], np.float32, needed=True) if d.opset < 13 else None, sizes]


@recipe("GridSample")
def grid_sample(d):
    rank = 2 if d.opset < 20 else d.between(2, 3)
    prefix = "bi" if d.opset < 20 else ""
    d.set("mode", d.pick("nearest", prefix + "linear", prefix + ("cubic" if rank == 2 else "linear")))
    d.set("padding_mode", d.pick("zeros", "border", "reflection"))
    batch = d.between(1, 2)
    grid = d.random.uniform(-1.7, 1.7, [batch, *d.between(1, 3, rank), rank])
    x = d.input(0, [batch, *d.between(1, 4, rank + 1)], among="f")
    return [x, grid.astype(x.dtype)]


@recipe("AffineGrid")
def affine_grid(d):
    rank, batch = d.between(2, 3), d.between(1, 2)
    least = 2 if d.set("align_corners", d.pick(0, 1)) else 1  # One pixel cannot be at both corners.
    return [d.input(0, [batch, rank, rank + 1]), known([batch, 1, *d.between(least, 4, rank)])]


@recipe("RNN GRU LSTM")
def recurrent(d):
    gates, functions = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[d.op]
    ways = 2 if d.set("direction", d.pick("forward", "reverse", "bidirectional")) == "bidirectional" else 1
    steps, batch, width, hidden = d.between(1, 4, 4)
    d.must("hidden_size", hidden)
    d.omit("activations", "activation_alpha", "activation_beta")
    batch_first = d.set("layout", d.pick(0, 1), share=0.3)
    names = [d.pick("Tanh", "Sigmoid", "Softsign", "HardSigmoid") for _ in range(ways * functions)]
    if batch_first:  # Only the reference has it, and overlooks these and the lengths.
        d.omit("clip", "input_forget")
    elif d.set("activations", names, share=0.3):
        d.must("activation_alpha", [0.25] * len(names))
        d.must("activation_beta", [0.5] * len(names))
    x, state = (
        ([batch, steps, width], [batch, ways, hidden])
        if batch_first
        else ([steps, batch, width], [ways, batch, hidden])
    )
    rows = gates * hidden
    shapes = [x, [ways, rows, width], [ways, rows, hidden], [ways, 2 * rows], state, state, [ways, 3 * hidden]]
    inputs = [d.values(np.float32, shape, -1, 1) for shape in shapes]
    inputs.insert(4, None if batch_first else d.input(4, [batch], 0, steps))
    return inputs[: len(d.schema.inputs)]


@recipe("Scan")
def scan(d):
    d.opset = max(d.opset, 9)
    d.schema = onnx.defs.get_schema("Scan", d.opset)
    d.must(
        "body",
        onnx.parser.parse_graph(
            "g (float[2] s, float[2] x) => (float[2] t, float[2] y) { t = Add(s, x) y = Mul(t, x) }"
        ),
    )
    d.must("num_scan_inputs", 1)
    d.set("scan_input_directions", [d.pick(0, 1)])
    d.set("scan_output_directions", [d.pick(0, 1)])
    d.set("scan_output_axes", [d.axis(2)])
    (axis,) = d.set("scan_input_axes", [d.axis(2)], [0])
    d.num_outputs = 2
    return [d.values(np.float32, [2]), np.moveaxis(d.values(np.float32, [d.between(1, 4), 2]), 0, axis).copy()]


@recipe("Loop")
def loop(d):
    body = """g (int64 i, bool goes, float v) => (bool more, float w) <float limit = {20}, float one = {1}> {
        size = Abs(v) grown = Add(size, size) w = Add(grown, one) more = Less(w, limit) }"""
    d.must("body", onnx.parser.parse_graph(body))
    return [d.input(0, [], 0, 5), Input(d.input(1, []), needed=True), d.values(np.float32, [])]


@recipe("If")
def if_(d):
    for name, value in (("then_branch", 1), ("else_branch", 2)):
        d.must(name, onnx.parser.parse_graph(f"g () => (float y) {{ y = Constant<value = float {{{value}}}>() }}"))
    return [d.input(0, d.pick([], [1]))]


@recipe("RotaryEmbedding")
def rotary(d):
    batch, heads, length = d.between(1, 3, 3)
    size = 2 * d.between(1, 3)
    half = d.set("rotary_embedding_dim", 2 * d.between(1, size // 2), size) // 2
    d.must("num_heads", heads)
    x = d.input(0, d.pick([batch, heads, length, size], [batch, length, heads * size]))
    positions = Input(d.input(3, [batch, length], 0, 4), needed=True) if d.chance() else None
    table = [5, half] if positions else [batch, length, half]
    return [x, d.input(1, table), d.input(2, table), positions]


@recipe("NonZero")
def non_zero(d):
    return [d.with_specials(d.input(0, d.shape(1), -1, 1))]


@recipe("Compress")
def compress(d):
    shape = d.shape(1)
    axis = d.set("axis", d.axis(len(shape)))
    size = math.prod(shape) if axis is None else shape[axis]
    return [d.input(0, shape), d.values(np.bool_, [d.pick(size, d.between(0, size))])]


@recipe("Unique")
def unique(d):
    shape = [size + 1 for size in d.shape(1, 3)]
    d.set("axis", d.axis(len(shape)))
    return [d.values(np.int64, shape, -1, 1).astype(d.type(0))]


@recipe("NonMaxSuppression")
def non_max_suppression(d):
    batch, classes, count = d.size(), d.size(), d.pick(d.size(), 40)
    boxes, scores = d.values(np.float32, [batch, count, 4], 0, 6), d.values(np.float32, [batch, classes, count])
    limit = Input(np.array([d.pick(-1, 2, 7, 2**63 - 1)]), needed=d.chance(0.8))
    return [boxes, scores, limit, np.float32([d.pick(0, 0.25, 0.5, 1)]), np.float32([d.pick(-1, 0, 2)])]


def images_and_boxes(d):
    """The boxes may be upside down, and reach outside."""
    x, count = d.input(0, [d.between(1, 3), d.pick(1, 3, 20), *d.between(1, 9, 2)]), d.size()
    boxes = d.random.uniform(-3, 12, [count, 2, 2])
    boxes = np.sort(boxes, axis=1) if d.chance(0.8) else boxes
    return x, boxes.reshape(count, 4).astype(x.dtype), d.values(np.int64, [count], 0, len(x) - 1)


@recipe("RoiAlign")
def roi_align(d):
    d.set("mode", d.pick("avg", "max"))
    d.set("coordinate_transformation_mode", d.pick("half_pixel", "output_half_pixel"))
    d.set("output_height", d.between(1, 4))
    d.set("output_width", d.between(1, 4))
    d.set("sampling_ratio", d.between(0, 3))
    return images_and_boxes(d)


@recipe("MaxRoiPool")
def max_roi_pool(d):
    d.must("pooled_shape", d.between(1, 4, 2))
    d.opset, d.types["T"] = min(d.opset, 21), np.dtype("f4")  # No peer runs another type, or opset 22.
    x, boxes, images = images_and_boxes(d)
    return [x, np.column_stack([images, boxes]).astype(x.dtype)]


@recipe("DeformConv")
def deform_conv(d):
    groups, offset_groups = d.set("group", d.between(1, 3), 1), d.set("offset_group", d.between(1, 2), 1)
    batch, channels, outputs = d.between(1, 2), groups * offset_groups * d.between(1, 2), groups * d.between(1, 2)
    kernel, sides = d.between(1, 3, 2), d.between(5, 7, 2)
    d.set("kernel_shape", kernel)
    strides, dilations = (np.array(d.set(name, d.between(1, 2, 2), [1, 1])) for name in ("strides", "dilations"))
    pads = np.reshape(d.set("pads", d.between(0, 2, 4), [0] * 4), (2, 2))
    places = (sides + pads.sum(0) - (np.array(kernel) - 1) * dilations - 1) // strides + 1
    taps = offset_groups * math.prod(kernel)
    shapes = [batch, channels, *sides], [outputs, channels // groups, *kernel], [batch, 2 * taps, *places]
    return [d.input(0, shape, -2, 2) for shape in (*shapes, [outputs], [batch, taps, *places])]
