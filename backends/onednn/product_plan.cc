#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "backends/highway/product/epilogue.h"
#include "backends/onednn/exactness.h"
#include "backends/onednn/plans.h"
#include "backends/onednn/primitive.h"
#include "base/status.h"
#include "base/tensor.h"

namespace thunkrt {
namespace {

using Desc = dnnl::memory::desc;

struct OneDnnPlan final : ThunkPlan {
  explicit OneDnnPlan(OneDnnPrimitive made) : primitive(std::move(made)) {}

  absl::StatusOr<std::unique_ptr<ThunkState>> CreateState() const override {
    return primitive.CreateCall();
  }

  absl::Status Run(const Thunk& thunk,
                   const ExecuteParams& params) const override {
    std::byte* const* data = LocateOperands(thunk, params);
    std::byte* sums = sums_in_output ? data[thunk.inputs().size()]
                                     : params.scratch + sums_offset;
    ExecuteParams inner = params;
    inner.scratch += scratchpad_offset;
    RETURN_IF_ERROR(
        static_cast<OneDnnCall*>(params.StateOf(thunk))
            ->Run(inner,
                  {data[0], packed ? packed.Data(params) : data[1], sums}));
    if (!epilogue) return absl::OkStatus();
    split.Run(params, [&](int64_t row, int64_t end, std::byte* scratch) {
      epilogue->Complete(data, {row, end - row, 0, columns},
                         sums + row * sums_stride, scratch);
    });
    return absl::OkStatus();
  }

  OneDnnPrimitive primitive;
  PackedConstant packed;
  bool sums_in_output = false;
  int64_t scratchpad_offset = 0;
  int64_t sums_offset = 0;
  int64_t sums_stride = 0;
  std::optional<Epilogue> epilogue;
  int64_t rows = 0;
  int64_t columns = 0;
  WorkSplit split;  // Of the rows.
};

bool IsAskedFor(const ProductSpec& product) {
  return product.settings().backend == Backend::kOneDnn;
}

// Whether the sums can wait in the first output for an epilogue in place.
bool SumsFitInOutput(const ProductSpec& product) {
  const Operand& output = product.info->outputs[0];
  return output.IsDense() && output.shape.type == product.SumType() &&
         std::ranges::none_of(product.info->inputs, [&](const Operand& input) {
           return input.slice().Overlaps(output.slice());
         });
}

absl::Status PlanEpilogue(const ProductSpec& product, int num_threads,
                          OneDnnPlan& plan) {
  const ElementType type = product.SumType();
  plan.columns = product.shape.dims.back();
  plan.rows = product.shape.num_elements() / plan.columns;
  plan.sums_stride = plan.columns * ByteWidth(type);
  plan.sums_in_output = SumsFitInOutput(product);
  plan.scratch_bytes = RoundUp(plan.primitive.scratch_bytes(), kAlignment);
  plan.scratchpad_offset = product.table_bytes();
  plan.sums_offset = plan.scratchpad_offset + plan.scratch_bytes;
  if (!plan.sums_in_output) plan.scratch_bytes += plan.rows * plan.sums_stride;
  if (plan.sums_in_output && product.epilogue.empty()) return absl::OkStatus();

  ASSIGN_OR_RETURN(plan.epilogue,
                   Epilogue::Create(product, ResultRows(product),
                                    {.sum_type = type,
                                     .max_columns = plan.columns,
                                     .sums_stride = plan.sums_stride,
                                     .fold = false}));
  plan.task_scratch_bytes = plan.epilogue->scratch_bytes();
  const Target& target = product.target();
  plan.split = WorkSplit(
      target.product_grain, plan.rows,
      product.shape.num_elements() * target.costs.strided_element, num_threads);
  return absl::OkStatus();
}

absl::Status PackWeights(const Operand& weights, const Desc& plain,
                         const PrepareParams& params, OneDnnPlan& plan) {
  const Desc wanted = plan.primitive.desc(DNNL_ARG_WEIGHTS);
  std::string format = "onednn:";
  RETURN_IF_ERROR(CatchOneDnn([&] {
    const std::vector<uint8_t> blob = Desc(wanted).get_blob();
    format.append(blob.begin(), blob.end());
  }));
  const auto pack = [&](const std::byte* source, std::byte* packed) {
    return OneDnnReorder(plain, source, wanted, packed);
  };
  ASSIGN_OR_RETURN(plan.packed,
                   params.PackConstant(weights, format, wanted.get_size(), pack,
                                       /*unpack=*/nullptr));
  return absl::OkStatus();
}

// `describe` is given the weights' descriptor, and `plain` is how they lie.
PlanOrError Plan(const ProductSpec& product, const Desc& plain,
                 const PrepareParams& params,
                 absl::FunctionRef<dnnl::primitive_desc_base(
                     const Desc&, const dnnl::primitive_attr&)>
                     describe) {
  const Operand& weights = product.operand(1);
  const bool constant = params.IsConstant(weights);
  const auto describe_all = [&](dnnl::primitive_attr& attributes) {
    if (!constant) return describe(plain, attributes);
    return describe(Desc(plain.get_dims(), plain.get_data_type(),
                         dnnl::memory::format_tag::any),
                    attributes);
  };
  ASSIGN_OR_RETURN(
      OneDnnPrimitive primitive,
      OneDnnPrimitive::Create(params.num_threads(),
                              {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST},
                              describe_all));
  if (primitive.is_reference() && !IsAskedFor(product)) {
    return Unimplemented("only reference code");
  }
  if (!IsExactOn(primitive.implementation(), product, params))
    return Unimplemented("only a kernel that is not exact");
  auto plan = std::make_unique<OneDnnPlan>(std::move(primitive));
  plan->implementation = plan->primitive.implementation();
  RETURN_IF_ERROR(PlanEpilogue(product, params.num_threads(), *plan));
  if (constant) RETURN_IF_ERROR(PackWeights(weights, plain, params, *plan));
  return plan;
}

Operand DenseSums(const ProductSpec& product) {
  return Operand::Dense(0, 0, {product.SumType(), product.shape.dims});
}

// oneDNN's word for an operand with the dimensions that `order` picks. One that
// broadcasts, or whose elements overlap, is not for its fast code.
absl::StatusOr<Desc> Describe(Operand operand, DimsView order,
                              int min_rank = 1) {
  if (!HasDistinctElements(operand)) return Unimplemented("a broadcast");
  if (operand.IsDense()) operand.strides = RowMajorStrides(operand.shape.dims);
  operand.shape.dims = Pick(operand.shape.dims, order);
  operand.strides = Pick(operand.strides, order);
  return OneDnnDesc(operand, min_rank);
}

// From [spatial..., I, O] to [G, O / G, I, spatial...], or without G if it
// is 1.
absl::StatusOr<Desc> DescribeKernel(Operand kernel, int64_t groups) {
  const int spatial = kernel.shape.rank() - 2;
  Dims order = Sequence(spatial);
  order.insert(order.begin(), {spatial + 1, spatial});
  if (groups > 1) {
    const int64_t outputs = kernel.shape.dims.back() /= groups;
    kernel.shape.dims.push_back(groups);
    kernel.strides.push_back(outputs * kernel.strides.back());
    order.insert(order.begin(), spatial + 2);
  }
  return Describe(std::move(kernel), order);
}

PlanOrError PlanMatmul(const ProductSpec& product,
                       const PrepareParams& params) {
  const int rank = product.shape.rank();
  const auto describe = [rank](const Operand& operand) {
    return Describe(operand, Sequence(operand.shape.rank()), rank);
  };
  ASSIGN_OR_RETURN(const Desc lhs, describe(product.operand(0)));
  ASSIGN_OR_RETURN(const Desc rhs, describe(product.operand(1)));
  ASSIGN_OR_RETURN(const Desc sums, describe(DenseSums(product)));
  return Plan(product, rhs, params,
              [&](const Desc& weights, const dnnl::primitive_attr& attributes) {
                return dnnl::matmul::primitive_desc(OneDnnEngine(), lhs,
                                                    weights, sums, attributes);
              });
}

PlanOrError PlanConvolution(const ProductSpec& product,
                            const PrepareParams& params) {
  constexpr int kMaxSpatial = 3;
  const op::Convolution& op = *product.convolution;
  const int spatial = static_cast<int>(op.window.size());
  const bool can_be_fast =
      product.operand(0).IsDense() && params.IsConstant(product.operand(1));
  if (spatial < 1 || spatial > kMaxSpatial ||
      product.operand(0).shape.num_elements() == 0 ||
      !(can_be_fast || IsAskedFor(product))) {
    return Unimplemented("unusual operands");
  }
  Dims strides, dilations, low, high;
  Dims channels_first = {0, spatial + 1};
  for (const WindowDimension& w : op.window) {
    const int64_t reach = (w.size - 1) * w.window_dilation + 1;
    if (w.base_dilation != 1 || std::min(w.padding_low, w.padding_high) < 0 ||
        std::max(w.padding_low, w.padding_high) >= reach) {
      return Unimplemented("an unusual window");
    }
    strides.push_back(w.stride);
    dilations.push_back(w.window_dilation - 1);
    low.push_back(w.padding_low);
    high.push_back(w.padding_high);
    channels_first.push_back(std::ssize(strides));
  }
  ASSIGN_OR_RETURN(const Desc input,
                   Describe(product.operand(0), channels_first));
  ASSIGN_OR_RETURN(const Desc kernel,
                   DescribeKernel(product.operand(1), op.groups));
  ASSIGN_OR_RETURN(const Desc sums,
                   Describe(DenseSums(product), channels_first));
  return Plan(product, kernel, params,
              [&](const Desc& weights, const dnnl::primitive_attr& attributes) {
                return dnnl::convolution_forward::primitive_desc(
                    OneDnnEngine(), dnnl::prop_kind::forward_inference,
                    dnnl::algorithm::convolution_direct, input, weights, sums,
                    strides, dilations, low, high, attributes);
              });
}

}  // namespace

PlanOrError PlanOnOneDnn(const ProductSpec& product,
                         const PrepareParams& params) {
  if (!OneDnnCanBeExact(product, params)) return Unimplemented("not exact");
  return product.convolution ? PlanConvolution(product, params)
                             : PlanMatmul(product, params);
}

}  // namespace thunkrt
