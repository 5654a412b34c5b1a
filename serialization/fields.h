#ifndef THUNKRT_SERIALIZATION_FIELDS_H_
#define THUNKRT_SERIALIZATION_FIELDS_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "serialization/program_def.h"
#include "serialization/recording.h"

// The stored fields of every struct in a ProgramDef. The FlatBuffer encoder and
// decoder and the JSON reader and writer all work from these lists.
//
// A field's position is its id in program.fbs, and its default is the struct's,
// so only append, here and there. A test compares the two.

namespace thunkrt {

template <typename Struct, typename Value>
struct Field {
  const char* name;
  Value Struct::* member;
};

template <typename Struct>
inline constexpr auto kFields = nullptr;

// Calls `visit(name, member_pointer)` for each field, in order.
template <typename Struct, typename Visit>
void ForEachField(Visit visit) {
  std::apply([&](auto... field) { (visit(field.name, field.member), ...); },
             kFields<Struct>);
}

// What a field holds when a file leaves it out.
template <typename Struct>
const Struct& DefaultOf() {
  static const Struct* const kDefault = new Struct();
  return *kDefault;
}

// A Scalar's bytes, as two little-endian words.
struct StoredScalar {
  ElementType type = ElementType::kF32;
  uint64_t low = 0;
  uint64_t high = 0;
};

// Where a Tensor's elements lie in the file's data.
struct StoredTensor {
  Shape shape;
  int64_t offset = 0;
};

using Property = std::pair<std::string, std::string>;

#define THUNKRT_FIELDS(Struct, ...)            \
  template <>                                  \
  inline constexpr auto kFields<Struct> = [] { \
    using Self [[maybe_unused]] = Struct;      \
    return std::tuple{__VA_ARGS__};            \
  }()
#define FIELD(member) \
  Field { #member, &Self::member }

// Arrays and expressions.
THUNKRT_FIELDS(Shape, FIELD(type), FIELD(dims));
THUNKRT_FIELDS(Layout, FIELD(minor_to_major));
THUNKRT_FIELDS(StoredScalar, FIELD(type), FIELD(low), FIELD(high));
THUNKRT_FIELDS(StoredTensor, FIELD(shape), FIELD(offset));
THUNKRT_FIELDS(Term, FIELD(op), FIELD(type), FIELD(arguments), FIELD(index),
               FIELD(exponent_bits), FIELD(mantissa_bits), FIELD(constant));
THUNKRT_FIELDS(Expression, FIELD(terms), FIELD(results));
THUNKRT_FIELDS(WindowDimension, FIELD(size), FIELD(stride), FIELD(padding_low),
               FIELD(padding_high), FIELD(window_dilation),
               FIELD(base_dilation));

// The kinds of thunk, in the order of ThunkSpec.
THUNKRT_FIELDS(spec::Fusion, FIELD(dims), FIELD(row_rank), FIELD(expression));
THUNKRT_FIELDS(spec::Eltwise, FIELD(op));
THUNKRT_FIELDS(spec::Reorder);
THUNKRT_FIELDS(spec::Copy);
THUNKRT_FIELDS(op::Matmul, FIELD(type), FIELD(block_size));
THUNKRT_FIELDS(spec::Matmul, FIELD(op), FIELD(epilogue));
THUNKRT_FIELDS(op::Convolution, FIELD(type), FIELD(window), FIELD(groups));
THUNKRT_FIELDS(spec::Convolution, FIELD(op), FIELD(epilogue));
THUNKRT_FIELDS(op::Attention, FIELD(scores));
THUNKRT_FIELDS(op::Concatenate, FIELD(dimension));
THUNKRT_FIELDS(op::Reduce, FIELD(dimensions), FIELD(combiner));
THUNKRT_FIELDS(op::ReduceWindow, FIELD(window), FIELD(combiner));
THUNKRT_FIELDS(op::Cumulative, FIELD(dimension), FIELD(reverse),
               FIELD(combiner));
THUNKRT_FIELDS(op::SelectAndScatter, FIELD(window), FIELD(select),
               FIELD(scatter));
THUNKRT_FIELDS(op::Gather, FIELD(offset_dims), FIELD(collapsed_slice_dims),
               FIELD(operand_batching_dims), FIELD(indices_batching_dims),
               FIELD(start_index_map), FIELD(index_vector_dim),
               FIELD(slice_sizes));
THUNKRT_FIELDS(op::Scatter, FIELD(update_window_dims),
               FIELD(inserted_window_dims), FIELD(operand_batching_dims),
               FIELD(indices_batching_dims),
               FIELD(scatter_dims_to_operand_dims), FIELD(index_vector_dim),
               FIELD(combiner));
THUNKRT_FIELDS(op::Sort, FIELD(dimension), FIELD(comparator));
THUNKRT_FIELDS(op::TopK, FIELD(k), FIELD(largest));
THUNKRT_FIELDS(op::Fft, FIELD(kind), FIELD(lengths));
THUNKRT_FIELDS(op::TriangularSolve, FIELD(left_side), FIELD(lower),
               FIELD(unit_diagonal), FIELD(transpose));
THUNKRT_FIELDS(op::Decomposition, FIELD(kind), FIELD(lower),
               FIELD(full_matrices));
THUNKRT_FIELDS(op::CustomCall, FIELD(target), FIELD(config),
               FIELD(has_side_effect), FIELD(results));
THUNKRT_FIELDS(spec::While, FIELD(trip_count), FIELD(condition), FIELD(body));
THUNKRT_FIELDS(spec::Conditional, FIELD(branches));
THUNKRT_FIELDS(spec::Call, FIELD(body));

// Thunks and their memory.
THUNKRT_FIELDS(Allocation, FIELD(kind), FIELD(index), FIELD(size));
THUNKRT_FIELDS(DynamicOffset, FIELD(allocation), FIELD(offset), FIELD(type),
               FIELD(limit), FIELD(stride));
THUNKRT_FIELDS(Operand, FIELD(allocation), FIELD(offset), FIELD(shape),
               FIELD(strides), FIELD(dynamic_offsets));
THUNKRT_FIELDS(NamedValue, FIELD(name), FIELD(operand));
THUNKRT_FIELDS(ThunkInfo, FIELD(name), FIELD(source), FIELD(inputs),
               FIELD(outputs), FIELD(values));
THUNKRT_FIELDS(ThunkDef, FIELD(info), FIELD(spec));

// Programs.
THUNKRT_FIELDS(Port, FIELD(name), FIELD(number), FIELD(shape),
               FIELD(host_layout), FIELD(device_layout));
THUNKRT_FIELDS(Alias, FIELD(parameter), FIELD(result));
THUNKRT_FIELDS(Signature, FIELD(name), FIELD(parameters), FIELD(results),
               FIELD(aliases), FIELD(denormals));
THUNKRT_FIELDS(EntryDef, FIELD(signature), FIELD(allocations), FIELD(thunks));
THUNKRT_FIELDS(Property, Field{"key", &Self::first},
               Field{"value", &Self::second});
THUNKRT_FIELDS(ProgramDef, FIELD(entries), FIELD(constants), FIELD(timing_only),
               FIELD(metadata));
THUNKRT_FIELDS(RecordedCall, FIELD(entry), FIELD(inputs), FIELD(results),
               FIELD(num_threads));

#undef FIELD
#undef THUNKRT_FIELDS

// The names of each stored enum's values, in order. ElementType and ScalarOp
// have theirs in base/.
template <typename Enum>
inline constexpr auto kEnumNames = nullptr;
template <>
inline constexpr std::array kEnumNames<Denormals> = {"keep", "flush"};
template <>
inline constexpr std::array kEnumNames<Allocation::Kind> = {
    "parameter", "result", "constant", "temporary"};
template <>
inline constexpr std::array kEnumNames<op::Fft::Kind> = {
    "forward", "inverse", "real-forward", "real-inverse"};
template <>
inline constexpr std::array kEnumNames<op::TriangularSolve::Transpose> = {
    "none", "transpose", "adjoint"};
template <>
inline constexpr std::array kEnumNames<op::Decomposition::Kind> = {
    "cholesky",       "lu", "qr", "householder-product", "eigh", "svd",
    "singular-values"};

template <typename Enum>
inline constexpr int kEnumSize = kEnumNames<Enum>.size();
template <>
inline constexpr int kEnumSize<ElementType> = kNumElementTypes;
template <>
inline constexpr int kEnumSize<ScalarOp> = kNumScalarOps;

template <typename Enum>
std::string_view EnumName(Enum value) {
  return kEnumNames<Enum>[static_cast<int>(value)];
}
inline std::string_view EnumName(ElementType type) {
  return ElementTypeName(type);
}
inline std::string_view EnumName(ScalarOp op) { return ScalarOpName(op); }

// Alternative `index` of ThunkSpec, with its defaults.
inline ThunkSpec DefaultSpec(size_t index) {
  return [index]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    constexpr std::array kMakers = {
        +[] { return ThunkSpec(std::in_place_index<kIndex>); }...};
    return kMakers[index]();
  }(std::make_index_sequence<std::variant_size_v<ThunkSpec>>());
}

}  // namespace thunkrt

#endif  // THUNKRT_SERIALIZATION_FIELDS_H_
