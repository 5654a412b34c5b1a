// Matmul and attention. Names give rows x depth x columns.

#include "bench/product_benchmark.h"

namespace thunkrt::bench {
namespace {

using enum ElementType;

std::string Name(std::string_view kind, ElementType type, int64_t m, int64_t k,
                 int64_t n) {
  return absl::StrCat(kind, "_", ElementTypeName(type), "_", m, "x", k, "x", n);
}

// Constant weights, a bias and a relu.
ProductBenchmark Layer(ElementType type, int64_t m, int64_t k, int64_t n,
                       int copies = 1) {
  const ElementType sums = IsInteger(type) ? kS32 : kF32;
  return {Name("layer", type, m, k, n),
          spec::Matmul{{sums}, BiasRelu(sums)},
          {{{IsInteger(type) ? kU8 : kF32, {m, k}}},
           {{type, {k, n}}, true},
           {{kF32, {n}}, true}},
          {kF32, {m, n}},
          2.0 * m * k * n,
          copies};
}

// Two parameters. `form` has a 't' for each that is transposed, else an 'n'.
ProductBenchmark Plain(std::string_view form, ElementType type, int64_t m,
                       int64_t k, int64_t n, int copies = 1) {
  return {Name(form, type, m, k, n),
          spec::Matmul{{type}},
          {{{type, {m, k}}, false, form[0] == 't'},
           {{type, {k, n}}, false, form[1] == 't'}},
          {type, {m, n}},
          2.0 * m * k * n,
          copies};
}

ProductBenchmark Blocked(ElementType type, int64_t m, int64_t k, int64_t n,
                         int copies) {
  constexpr int64_t kBlock = 32;
  const Input blocks{{kF32, {k / kBlock, n}}, true};
  return {Name("blocked", type, m, k, n),
          spec::Matmul{{kF32, kBlock}},
          {{{kF32, {m, k}}}, {{type, {k, n}}, true}, blocks, blocks},
          {kF32, {m, n}},
          2.0 * m * k * n,
          copies};
}

ProductBenchmark Attention(int64_t heads, int64_t m, int64_t d, int64_t n) {
  const Shape queries{kF32, {heads, m, d}};
  const Shape keys{kF32, {heads, n, d}};
  return {Name("attention", kF32, m, d, n),
          op::Attention{},
          {{queries}, {keys}, {keys}},
          queries,
          4.0 * heads * m * d * n};
}

[[maybe_unused]] const bool registered = RegisterProducts({
    Layer(kF32, 256, 1024, 1024),      Layer(kF32, 128, 384, 1536, 16),
    Layer(kF32, 128, 1536, 384, 16),   Layer(kF32, 197, 768, 768, 16),
    Layer(kF32, 16, 384, 1536, 16),    Layer(kF32, 256, 1024, 10),
    Layer(kF32, 1, 784, 256),          Layer(kF32, 1, 768, 3072, 8),
    Layer(kF32, 4, 192, 512),          Layer(kF32, 16, 48, 80, 16),
    Layer(kBF16, 8, 1024, 4096, 2),    Layer(kF16, 128, 1024, 1024),
    Layer(kS8, 64, 1024, 1024, 3),     Layer(kS8, 128, 384, 1536, 6),
    Layer(kS8, 16, 384, 1536, 16),     Blocked(kU4, 1, 2048, 2048, 4),
    Blocked(kU4, 64, 1024, 1024, 1),   Plain("nn", kF32, 1024, 1024, 1024),
    Plain("nn", kF32, 128, 784, 512),  Plain("tn", kF32, 784, 128, 512),
    Plain("nt", kF32, 128, 512, 512),  Plain("nn", kF32, 1, 4096, 4096),
    Plain("nn", kF32, 4096, 4096, 1),  Plain("nn", kF32, 8, 1024, 1024),
    Plain("nn", kF32, 32, 32, 32, 16), Plain("nn", kF32, 16, 16, 16, 100),
    Plain("nn", kF64, 512, 512, 512),  Plain("nn", kC64, 256, 256, 256),
    Plain("nn", kF64, 6, 6, 6, 100),   Plain("tn", kF64, 6, 6, 1, 100),
    Attention(12, 128, 32, 128),       Attention(12, 197, 64, 197),
    Attention(12, 1, 64, 256),         Attention(2, 1024, 64, 1024),
});

}  // namespace
}  // namespace thunkrt::bench
