#include "compiler/sequence/spec_writer.h"

#include <utility>

#include "compiler/sequence/inference.h"
#include "compiler/sequence/values.h"

namespace thunkrt::sequence {
namespace {

struct SpecWriter {
  absl::FunctionRef<Json(const Expression&)> write_expression;
  absl::FunctionRef<Json(const SequenceDef&)> write_thunks;
  Json object = Object();

  // The reader infers what a fusion leaves out, so defaults are written too.
  void operator()(const spec::Fusion& fusion) {
    Set("dims", fusion.dims);
    if (fusion.row_rank != DefaultRowRank(fusion.expression))
      Set("row_rank", fusion.row_rank);
    Set("expression", fusion.expression);
  }

  template <typename Op>
  void operator()(const spec::WithEpilogue<Op>& spec) {
    (*this)(spec.op);
    if (!spec.epilogue.empty()) Set("epilogue", spec.epilogue);
  }

  template <typename Spec>
  void operator()(const Spec& spec) {
    ForEachField<Spec>([&]<typename T>(const char* name, T Spec::* member) {
      if (std::is_enum_v<T> || spec.*member != DefaultOf<Spec>().*member)
        Set(name, spec.*member);
    });
  }

  template <typename T>
  void Set(const char* name, const T& value) {
    Json json = Write(value);
    if (json.kind != Json::Kind::kNull)
      object.Set(KeyOfField(name), std::move(json));
  }

  Json Write(const Expression& value) const { return write_expression(value); }
  Json Write(const SequenceDef& thunks) const { return write_thunks(thunks); }
  Json Write(const std::vector<SequenceDef>& branches) const {
    Json list{Json::Kind::kList};
    for (const SequenceDef& branch : branches) {
      if (list.items.emplace_back(Write(branch)).kind == Json::Kind::kNull)
        return {};
    }
    return list;
  }
  static Json Write(const std::optional<Size>& size) {
    return size ? ToJson(*size) : Json();
  }
  template <typename T>
  static Json Write(const T& value) {
    return ToJson(value);
  }
};

}  // namespace

Json WriteSpec(const ThunkSpec& spec,
               absl::FunctionRef<Json(const Expression&)> write_expression,
               absl::FunctionRef<Json(const SequenceDef&)> write_thunks) {
  SpecWriter writer{write_expression, write_thunks};
  std::visit(writer, spec);
  return std::move(writer.object);
}

}  // namespace thunkrt::sequence
