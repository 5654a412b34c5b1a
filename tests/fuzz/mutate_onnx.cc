// Changes an ONNX model as a message, so that every result still parses.

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>
#include <onnx/onnx_pb.h>

#include <cstring>
#include <functional>
#include <limits>

#include "compiler/onnx/operators/table.h"
#include "tests/fuzz/targets.h"

namespace thunkrt::fuzz {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr int kNumDataTypes = onnx::TensorProto::DataType_ARRAYSIZE;

float AwkwardFloat(Random& random) {
  using Float = std::numeric_limits<float>;
  constexpr float kEdges[] = {Float::quiet_NaN(),  Float::infinity(),
                              -Float::infinity(),  Float::max(),
                              Float::denorm_min(), 0.5F};
  if (random() % 2 == 0) return kEdges[random() % std::size(kEdges)];
  return static_cast<float>(AwkwardNumber(1, random));
}

// Lists the ways in which a model can be changed.
class Edits {
 public:
  Edits(onnx::ModelProto& model, Random& random) : random_(random) {
    Collect(model);
  }

  void ApplyOne() {
    if (!nodes_.empty() && random_() % 3 == 0) return ChangeNode(*Any(nodes_));
    if (!tensors_.empty() && random_() % 4 == 0) {
      return ChangeElement(*Any(tensors_));
    }
    if (!inputs_.empty() && random_() % 3 == 0) return ChangeInputs();
    if (!fields_.empty()) Any(fields_)();
  }

  // Makes an input of the graph a constant of small or awkward numbers, as
  // operators need for their axes, sizes and bounds.
  void FreezeInput(onnx::GraphProto& graph) {
    if (graph.input().empty()) return;
    const auto& input = graph.input(random_() % graph.input_size());
    const auto& type = input.type().tensor_type();
    onnx::TensorProto& tensor = *graph.add_initializer();
    tensor.set_name(input.name());
    tensor.set_data_type(type.elem_type());
    for (const auto& dim : type.shape().dim()) tensor.add_dims(dim.dim_value());
    Refill(tensor);
  }

 private:
  template <typename T>
  const T& Any(const std::vector<T>& items) {
    return items[random_() % items.size()];
  }

  void Collect(Message& message) {
    using google::protobuf::DynamicCastMessage;
    if (auto* node = DynamicCastMessage<onnx::NodeProto>(&message)) {
      nodes_.push_back(node);
      names_.insert(names_.end(), node->input().begin(), node->input().end());
    } else if (auto* tensor = DynamicCastMessage<onnx::TensorProto>(&message)) {
      tensors_.push_back(tensor);
    } else if (auto* type =
                   DynamicCastMessage<onnx::TypeProto::Tensor>(&message)) {
      inputs_.push_back(type);
    }
    const auto* reflection = message.GetReflection();
    std::vector<const FieldDescriptor*> fields;
    reflection->ListFields(message, &fields);
    for (const FieldDescriptor* field : fields) {
      fields_.push_back([&, this, field] { ChangeField(message, field); });
      if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) continue;
      if (!field->is_repeated()) {
        Collect(*reflection->MutableMessage(&message, field));
        continue;
      }
      for (int i = 0; i < reflection->FieldSize(message, field); ++i) {
        Collect(*reflection->MutableRepeatedMessage(&message, field, i));
      }
    }
  }

  void ChangeField(Message& message, const FieldDescriptor* field) {
    const auto* reflection = message.GetReflection();
    if (field->is_repeated()) return ChangeList(message, field);
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT64:
        return reflection->SetInt64(
            &message, field,
            AwkwardNumber(reflection->GetInt64(message, field), random_));
      case FieldDescriptor::CPPTYPE_INT32:  // Most are types.
        return reflection->SetInt32(&message, field, random_() % kNumDataTypes);
      case FieldDescriptor::CPPTYPE_FLOAT:
        return reflection->SetFloat(&message, field, AwkwardFloat(random_));
      case FieldDescriptor::CPPTYPE_STRING:
        return reflection->SetString(&message, field, Any(names_));
      default:
        return reflection->ClearField(&message, field);
    }
  }

  // Drops, repeats or changes one item.
  template <typename T, typename Change>
  void ChangeItem(Message& message, const FieldDescriptor* field,
                  Change change) {
    const auto list =
        message.GetReflection()->GetMutableRepeatedFieldRef<T>(&message, field);
    const int index = random_() % list.size();
    const T item = list.Get(index);
    switch (random_() % 4) {
      case 0:
        return list.RemoveLast();
      case 1:
        return list.Add(item);
      default:
        return list.Set(index, change(item));
    }
  }

  void ChangeList(Message& message, const FieldDescriptor* field) {
    const auto* reflection = message.GetReflection();
    const auto awkward = [&](int64_t n) { return AwkwardNumber(n, random_); };
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT64:
        return ChangeItem<int64_t>(message, field, awkward);
      case FieldDescriptor::CPPTYPE_INT32:
        return ChangeItem<int32_t>(message, field, awkward);
      case FieldDescriptor::CPPTYPE_FLOAT:
        return ChangeItem<float>(message, field,
                                 [&](float) { return AwkwardFloat(random_); });
      case FieldDescriptor::CPPTYPE_STRING:
        return ChangeItem<std::string>(
            message, field, [&](const std::string&) { return Any(names_); });
      default:
        break;
    }
    const int size = reflection->FieldSize(message, field);
    const int index = random_() % size;
    if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE &&
        random_() % 2 == 0) {
      return reflection->AddMessage(&message, field)
          ->CopyFrom(reflection->GetRepeatedMessage(message, field, index));
    }
    reflection->SwapElements(&message, field, index, size - 1);
    reflection->RemoveLast(&message, field);
  }

  // Gives it another operator, or the input or attributes of another node.
  void ChangeNode(onnx::NodeProto& node) {
    switch (random_() % 4) {
      case 0:
        return node.add_input(Any(names_));
      case 1:
        return node.mutable_attribute()->MergeFrom(
            onnx::NodeProto(*Any(nodes_)).attribute());
      default:
        const std::string_view name = Any(onnx_import::AllOperators()).name;
        const size_t dot = name.rfind('.');
        node.set_domain(dot == name.npos ? "" : name.substr(0, dot));
        node.set_op_type(name.substr(dot + 1));
    }
  }

  // Changes one number, or else the shape, which the data then follows.
  void ChangeElement(onnx::TensorProto& tensor) {
    if (random_() % 3 == 0) {
      if (tensor.dims().empty() || random_() % 3 == 0) tensor.add_dims(1);
      tensor.set_dims(random_() % tensor.dims_size(), random_() % 5);
      if (random_() % 4 == 0) tensor.mutable_dims()->RemoveLast();
      return Refill(tensor);
    }
    const auto overwrite = [&](auto value) {
      std::string& data = *tensor.mutable_raw_data();
      const size_t count = data.size() / sizeof value;
      if (count == 0) return;
      std::memcpy(&data[random_() % count * sizeof value], &value,
                  sizeof value);
    };
    if (!tensor.has_raw_data()) return Refill(tensor);
    if (tensor.data_type() == onnx::TensorProto::FLOAT) {
      return overwrite(AwkwardFloat(random_));
    }
    overwrite(AwkwardNumber(0, random_));
  }

  void Refill(onnx::TensorProto& tensor) {
    constexpr uint64_t kMaxElements = 1024;
    uint64_t count = 1;
    for (const int64_t dim : tensor.dims()) count *= dim;
    tensor.clear_raw_data();
    tensor.clear_float_data();
    tensor.clear_int32_data();
    tensor.clear_int64_data();
    for (uint64_t i = 0; i < std::min(count, kMaxElements); ++i) {
      const int64_t number = AwkwardNumber(0, random_);
      if (tensor.data_type() == onnx::TensorProto::FLOAT) {
        tensor.add_float_data(AwkwardFloat(random_));
      } else if (tensor.data_type() == onnx::TensorProto::INT64) {
        tensor.add_int64_data(number);
      } else {
        tensor.add_int32_data(static_cast<int32_t>(number));
      }
    }
  }

  // Changing a size or a type everywhere keeps the inputs consistent.
  void ChangeInputs() {
    const onnx::TypeProto::Tensor chosen = *Any(inputs_);
    const int rank = chosen.shape().dim_size();
    if (rank == 0 || random_() % 3 == 0) {
      const int type = random_() % kNumDataTypes;
      for (onnx::TypeProto::Tensor* input : inputs_) {
        if (input->elem_type() == chosen.elem_type())
          input->set_elem_type(type);
      }
      return;
    }
    const int64_t before = chosen.shape().dim(random_() % rank).dim_value();
    const int64_t after = AwkwardNumber(before, random_);
    for (onnx::TypeProto::Tensor* input : inputs_) {
      for (auto& dim : *input->mutable_shape()->mutable_dim()) {
        if (dim.dim_value() == before) dim.set_dim_value(after);
      }
    }
  }

  Random& random_;
  std::vector<std::function<void()>> fields_;
  std::vector<onnx::NodeProto*> nodes_;
  std::vector<onnx::TensorProto*> tensors_;
  std::vector<onnx::TypeProto::Tensor*> inputs_;
  std::vector<std::string> names_ = {""};
};

}  // namespace

std::string MutateOnnx(std::string file, std::string_view other,
                       Random& random) {
  onnx::ModelProto model;
  if (random() % 16 == 0 || !model.ParseFromString(file)) {
    return MutateBytes(std::move(file), other, random);
  }
  Edits edits(model, random);
  if (random() % 12 == 0) {
    edits.FreezeInput(*model.mutable_graph());
  } else {
    edits.ApplyOne();
  }
  return model.SerializeAsString();
}

}  // namespace thunkrt::fuzz
