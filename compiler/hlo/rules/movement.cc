#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "compiler/hlo/rules.h"

namespace thunkrt::hlo {
namespace {

Values Constant(Site& site) {
  Values values;
  for (const Tensor& tensor : site.instruction.literal) {
    const Shape& shape = site.instruction.type.arrays[values.size()].shape;
    values.push_back(
        site.builder.BroadcastTo(site.builder.Constant(tensor), shape.dims));
  }
  return values;
}

Values Iota(Site& site) {
  return site.Add(
      op::Iota{site.shape(), site.attributes.Integer("iota_dimension")});
}

Values GetTupleElement(Site& site) {
  const int64_t index = site.attributes.Integer("index");
  if (site.num_operands() != 1 || !site.operand_type(0).whole.is_tuple) {
    return site.Fail("get-tuple-element takes one tuple");
  }
  const std::vector<Type::Part>& elements = site.operand_type(0).whole.elements;
  if (index < 0 || index >= std::ssize(elements)) {
    return site.Fail("a tuple of ", elements.size(), " has no element ", index);
  }
  const Value* arrays = site.operand(0).data();
  return Values(arrays + elements[index].begin, arrays + elements[index].end);
}

Values FirstOperand(Site& site) {
  return site.num_operands() == 0 ? site.Fail("an operand is missing")
                                  : site.operand(0);
}

// (copy, original, context), of which copy-done takes the first.
Values CopyStart(Site& site) {
  Values results = site.inputs;
  results.insert(results.end(), site.inputs.begin(), site.inputs.end());
  results.push_back(site.builder.Constant(ElementType::kU32, 0));
  return results;
}

Values CopyDone(Site& site) {
  site.inputs.resize(site.inputs.size() / 2);
  return site.inputs;
}

Values GetDimensionSize(Site& site) {
  const Dims dimensions = site.attributes.Integers("dimensions");
  if (dimensions.size() != 1) return site.Fail("one dimension must be named");
  if (!site.CheckDimension(dimensions[0], site.inputs[0])) return {};
  return {site.builder.SizeValue(ElementType::kS32,
                                 site.inputs[0]->dims()[dimensions[0]])};
}

Values Broadcast(Site& site) {
  return {site.builder.Broadcast(site.inputs[0], site.shape().dims,
                                 site.attributes.Integers("dimensions"))};
}

Values Reshape(Site& site) {
  return {site.builder.Reshape(site.inputs[0], site.shape().dims)};
}

Values Transpose(Site& site) {
  return {site.builder.Transpose(site.inputs[0],
                                 site.attributes.Integers("dimensions"))};
}

Values Reverse(Site& site) {
  return site.Add(op::Reverse{site.attributes.Integers("dimensions")});
}

Values Slice(Site& site) {
  op::Slice slice;
  site.attributes.Read("slice", [&](Scanner& scanner) {
    scanner.List("{", "}", [&] {
      scanner.Expect("[");
      slice.starts.push_back(scanner.Integer());
      scanner.Expect(":");
      slice.limits.push_back(scanner.Integer());
      slice.strides.push_back(scanner.Accept(":") ? scanner.Integer() : 1);
      scanner.Expect("]");
    });
  });
  return site.Add(std::move(slice));
}

Values DynamicSlice(Site& site) {
  return site.Add(
      op::DynamicSlice{site.attributes.Integers("dynamic_slice_sizes")});
}

Values DynamicUpdateSlice(Site& site) {
  return site.Add(op::DynamicUpdateSlice{});
}

Values Pad(Site& site) {
  op::Pad pad;
  for (const Dims& row : site.attributes.Table("padding")) {
    if (row.size() != 2 && row.size() != 3) {
      return site.Fail("padding is low_high or low_high_interior");
    }
    pad.low.push_back(row[0]);
    pad.high.push_back(row[1]);
    pad.interior.push_back(row.size() == 3 ? row[2] : 0);
  }
  return site.Add(std::move(pad));
}

Values Concatenate(Site& site) {
  const Dims dimensions = site.attributes.Integers("dimensions");
  if (dimensions.size() != 1) return site.Fail("one dimension must be named");
  return site.Add(op::Concatenate{dimensions[0]});
}

Values Gather(Site& site) {
  return site.Add(ReadGather(site, site.attributes.Integers("slice_sizes")));
}

// Two 4-bit values make a byte, the first of them its low half.
Value PackNibbles(Builder& b, Value x) {
  const Value nibbles =
      b.Convert(b.Convert(x, ElementType::kU4), ElementType::kU8);
  const Value pairs =
      b.Reshape(nibbles, {FloorDiv(x->shape().num_elements(), 2), 2});
  const Value high =
      b.Binary(ScalarOp::kShiftLeft, b.SliceInDim(pairs, 1, 1, 2), 4);
  return b.Binary(ScalarOp::kOr, b.SliceInDim(pairs, 1, 0, 1), high);
}

Value UnpackNibbles(Builder& b, Value x, const SymbolicShape& shape) {
  const SymbolicShape column{ElementType::kU8, {x->shape().num_bytes(), 1}};
  const Value bytes = b.Add(op::Reinterpret{column}, {x});
  const Value high = b.Binary(ScalarOp::kShiftRightLogical, bytes, 4);
  return b.Reshape(b.Convert(b.Concatenate({bytes, high}, 1), shape.type),
                   shape.dims);
}

// The row-major bits of `x`, read as `shape`.
Value ReadBitsAs(Site& site, Value x, const SymbolicShape& shape) {
  const auto stored_bits = [](const SymbolicShape& of) {
    return of.num_bytes() * (BitWidth(of.type) == 4 ? 4 : 8);
  };
  Builder& b = site.builder;
  if (!ValidateShape(shape).ok() ||
      !Assume(Equal(stored_bits(x->shape()), stored_bits(shape)),
              "a bitcast must keep the size")) {
    return b.Fail(InvalidArgument(x->shape().ToString(), " and ",
                                  shape.ToString(), " differ in size"));
  }
  const int from = BitWidth(x->type());
  const int to = BitWidth(shape.type);
  if (x->type() == shape.type) return b.Reshape(x, shape.dims);
  if (from == to && !IsComplex(x->type()) && !IsComplex(shape.type)) {
    return b.Add(op::Elementwise{ScalarOp::kBitcast, shape.type},
                 {b.Reshape(x, shape.dims)});
  }
  if (to == 4) return UnpackNibbles(b, x, shape);
  return b.Add(op::Reinterpret{shape}, {from == 4 ? PackNibbles(b, x) : x});
}

Values BitcastConvert(Site& site) {
  const Value x = site.inputs[0];
  SymbolicShape shape = site.shape();
  for (int d = 0; d < std::min(shape.rank(), x->rank()); ++d) {
    if (shape.dims[d] == kUndeclaredSize) shape.dims[d] = x->dims()[d];
  }
  return {ReadBitsAs(site, x, shape)};
}

// The same memory under another shape and layout.
Values Bitcast(Site& site) {
  const Array& from = site.operand_type(0).arrays.front();
  const Array& to = site.instruction.type.arrays.front();
  if (from.tiled || to.tiled) return site.Refuse("bitcast of a tiled layout");
  const auto major_to_minor = [](const Array& array) {
    return Dims(array.layout.minor_to_major.rbegin(),
                array.layout.minor_to_major.rend());
  };
  const Dims order = major_to_minor(to);
  const Value memory =
      site.builder.Transpose(site.inputs[0], major_to_minor(from));
  const Value read =
      ReadBitsAs(site, memory, {to.shape.type, Pick(to.shape.dims, order)});
  return {site.builder.Transpose(read, InversePermutation(order))};
}

}  // namespace

op::Gather ReadGather(Site& site, Sizes slice_sizes) {
  Attributes& a = site.attributes;
  return {.offset_dims = a.Integers("offset_dims"),
          .collapsed_slice_dims = a.Integers("collapsed_slice_dims"),
          .operand_batching_dims = a.Integers("operand_batching_dims"),
          .indices_batching_dims = a.Integers("start_indices_batching_dims"),
          .start_index_map = a.Integers("start_index_map"),
          .index_vector_dim = a.Integer("index_vector_dim"),
          .slice_sizes = std::move(slice_sizes)};
}

Rules MovementRules() {
  constexpr int kAny = Rule::kAny;
  return {
      {"add-dependency", kAny, FirstOperand},
      {"after-all", kAny, PassThrough},
      {"bitcast", 1, Bitcast},
      {"bitcast-convert", 1, BitcastConvert},
      {"broadcast", 1, Broadcast},
      {"concatenate", kAny, Concatenate},
      {"constant", kAny, Constant},
      {"copy", kAny, PassThrough},
      {"copy-done", kAny, CopyDone},
      {"copy-start", kAny, CopyStart},
      {"domain", kAny, PassThrough},
      {"dynamic-slice", kAny, DynamicSlice},
      {"dynamic-update-slice", kAny, DynamicUpdateSlice},
      {"gather", 2, Gather},
      {"get-dimension-size", 1, GetDimensionSize},
      {"get-tuple-element", kAny, GetTupleElement},
      {"iota", 0, Iota},
      {"opt-barrier", kAny, PassThrough},
      {"pad", 2, Pad},
      {"reshape", 1, Reshape},
      {"reverse", 1, Reverse},
      {"slice", 1, Slice},
      {"transpose", 1, Transpose},
      {"tuple", kAny, PassThrough},
  };
}

}  // namespace thunkrt::hlo
