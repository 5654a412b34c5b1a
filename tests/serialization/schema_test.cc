// Holds the encoder and decoder to program.fbs, with FlatBuffers' own tools on
// the other side.

#include <flatbuffers/idl.h>
#include <flatbuffers/reflection.h>
#include <sys/mman.h>

#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "serialization/decoder.h"
#include "serialization/encoder.h"
#include "serialization/fields.h"
#include "tests/testing/status_matchers.h"
#include "tests/testing/tensors.h"

namespace thunkrt {
namespace {

using flatbuffers::FieldDef;
using flatbuffers::StructDef;
using flatbuffers::Type;
using testing::FailsWith;

template <typename T>
concept IsVector = std::is_same_v<T, std::vector<typename T::value_type>>;

// Compares a C++ type, and all that it holds, with the schema's.
class TypeChecker {
 public:
  template <typename Struct>
  void CheckTable(const StructDef* table) {
    ASSERT_NE(table, nullptr);
    if (!seen_.insert(table).second) return;
    SCOPED_TRACE(table->name);
    const std::vector<FieldDef*>& fields = table->fields.vec;
    size_t id = 0;
    ForEachField<Struct>([&](const char* name, auto member) {
      const auto& default_value = DefaultOf<Struct>().*member;
      id += std::is_same_v<decltype(default_value), const ThunkSpec&>;
      CheckField(*fields.at(id++), name, default_value);
    });
    EXPECT_EQ(id, fields.size());
  }

 private:
  template <typename T>
  void CheckField(const FieldDef& field, const char* name, const T& value) {
    SCOPED_TRACE(name);
    EXPECT_EQ(field.name, name);
    if constexpr (std::is_scalar_v<T>) {
      EXPECT_EQ(field.value.constant, std::to_string(int64_t(value)));
    }
    EXPECT_EQ(field.IsScalarOptional(),
              (std::is_same_v<T, std::optional<Size>>));
    Check(field.value.type, value);
  }

  template <typename T>
  void Check(const Type& type, const T&) {
    if constexpr (std::is_scalar_v<T>) {
      EXPECT_TRUE(IsScalar(type.base_type));
      EXPECT_EQ(SizeOf(type.base_type), sizeof(T));
      if constexpr (std::is_enum_v<T>) CheckEnum<T>(*type.enum_def);
    } else if constexpr (IsVector<T>) {
      ASSERT_TRUE(flatbuffers::IsVector(type));
      Type element = type.VectorType();
      if constexpr (IsVector<typename T::value_type>) {
        element = element.struct_def->fields.vec.at(0)->value.type;
      }
      Check(element, typename T::value_type());
    } else {
      CheckTable<T>(type.struct_def);
    }
  }

  template <typename Enum>
  void CheckEnum(const flatbuffers::EnumDef& values) {
    ASSERT_EQ(values.size(), EnumSize<Enum>());
    for (int i = 0; i < EnumSize<Enum>(); ++i) {
      const std::string name = absl::AsciiStrToLower(values.Vals()[i]->name);
      const std::string ours =
          absl::StrReplaceAll(EnumName(static_cast<Enum>(i)), {{"-", ""}});
      // ScalarOpName uses HLO's longer names, which begin alike.
      const size_t length = std::is_same_v<Enum, ScalarOp> ? 2 : name.npos;
      EXPECT_EQ(name.substr(0, length), ours.substr(0, length)) << name;
    }
  }

  void Check(const Type& type, const ThunkSpec&) {
    ASSERT_EQ(type.enum_def->size(), std::variant_size_v<ThunkSpec> + 1);
    for (const ThunkSpec& kind : EveryKindOfThunk()) {
      const op::Traits& traits = TraitsOf(kind);
      const flatbuffers::EnumVal* stored =
          type.enum_def->ReverseLookup(traits.tag);
      ASSERT_NE(stored, nullptr) << traits.name;
      EXPECT_EQ(absl::AsciiStrToLower(stored->name),
                absl::StrReplaceAll(traits.name, {{"-", ""}}));
      std::visit([&](const auto& spec) { Check(stored->union_type, spec); },
                 kind);
    }
  }
  void Check(const Type& type, const std::string&) {
    EXPECT_TRUE(IsString(type));
  }
  void Check(const Type& type, const Size&) { Check(type, int64_t{}); }
  void Check(const Type& type, const Sizes&) { Check(type, Dims()); }
  void Check(const Type& type, const std::optional<Size>&) {
    Check(type, int64_t{});
  }
  void Check(const Type& type, const std::shared_ptr<SizeSpace>&) {
    Check(type, FormulaTable());
  }
  void Check(const Type& type, const std::array<int32_t, 3>&) {
    Check(type, std::vector<int32_t>());
  }
  void Check(const Type& type, const std::map<std::string, std::string>&) {
    Check(type, std::vector<Property>());
  }
  void Check(const Type& type, const Scalar&) { Check(type, StoredScalar()); }
  void Check(const Type& type, const Tensor&) { Check(type, StoredTensor()); }

  std::set<const StructDef*> seen_;
};

// Gives every field a random value, however little sense it makes.
class Scrambler {
 public:
  template <typename T>
  void Fill(T& value) {
    if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(random_() % EnumSize<T>());
    } else if constexpr (std::is_scalar_v<T>) {
      value = static_cast<T>(random_() % 3 == 0 ? 0 : random_());
    } else if constexpr (IsVector<T>) {
      value.resize(random_() % 4);
      for (auto& element : value) Fill(element);
    } else {
      ForEachField<T>([&](const char*, auto member) { Fill(value.*member); });
    }
  }

  void Fill(std::string& text) { text.assign(random_() % 300, random_()); }
  void Fill(Size& size) {
    size = random_() % 3 == 0 ? 0 : static_cast<int64_t>(random_());
    if (space_ == nullptr || random_() % 2 == 0) return;
    size = random_() % 8 == 0 ? Size(INT64_MIN + 1)
                              : *space_->Find("n") * (random_() % 5);
  }
  void Fill(Sizes& sizes) { Fill<std::vector<Size>>(sizes); }
  void Fill(std::optional<Size>& value) {
    if (random_() % 2 == 0) Fill(value.emplace());
  }
  void Fill(EntryDef& entry) {
    FillCase(entry);
    entry.special_cases.resize(random_() % 2);
    for (EntryDef& special : entry.special_cases) FillCase(special);
    entry.stages.resize(random_() % 2);
    for (EntryDef& stage : entry.stages) FillCase(stage);
    Fill(entry.script);
  }
  void Fill(Script& script) {
    script.resize(random_() % 3 == 0);
    for (Statement& statement : script) Fill(statement);
  }
  void Fill(std::array<int32_t, 3>& arguments) {
    for (int32_t& argument : arguments) argument = random_() % 3 - 1;
  }
  void Fill(std::map<std::string, std::string>& properties) {
    Fill(properties["key"]);
  }
  void Fill(Tensor& tensor) {
    Shape shape{.dims = {static_cast<int64_t>(random_() % 40)}};
    Fill(shape.type);
    tensor = testing::RandomTensor(shape, random_());
  }
  void Fill(Scalar& scalar) {
    ElementType type;
    Fill(type);
    const uint64_t words[2] = {random_(), random_()};
    scalar = Scalar::Load(type, words);
  }
  void Fill(ThunkSpec& spec) {
    spec = EveryKindOfThunk()[next_kind_++ % std::variant_size_v<ThunkSpec>];
    std::visit([this](auto& kind) { Fill(kind); }, spec);
  }

 private:
  void FillCase(EntryDef& entry) {
    if (random_() % 2 == 0) {
      entry.sizes = std::make_shared<SizeSpace>();
      const Size n = entry.sizes->Declare({"n", 1, 99, 7, 0, 3, "a reason"});
      entry.sizes->AddCondition({Equal(Mod(n, 3), 1).value(), "what", true});
    }
    space_ = entry.sizes.get();
    Fill(entry.signature);
    Fill(entry.allocations);
    Fill(entry.thunks);
  }

  SizeSpace* space_ = nullptr;  // Of the entry being filled.
  std::mt19937_64 random_{1};
  size_t next_kind_ = 0;
};

class SchemaTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(const auto schema,
                         ReadFile("serialization/program.fbs"));
    ASSERT_TRUE(parser_.Parse(std::string(schema.view()).c_str()))
        << parser_.error_;
  }

  // Decodes what FlatBuffers itself makes of `json`, with 128 bytes of data.
  absl::StatusOr<DecodedProgram> DecodeJson(const std::string& json) {
    EXPECT_TRUE(parser_.ParseJson(json.c_str())) << parser_.error_;
    return DecodeProgram(BytesOf(parser_.builder_), {*AllocateBytes(128), 128},
                         {});
  }

  static std::string BytesOf(const flatbuffers::FlatBufferBuilder& builder) {
    return {reinterpret_cast<const char*>(builder.GetBufferPointer()),
            builder.GetSize()};
  }

  flatbuffers::Parser parser_;
};

TEST_F(SchemaTest, AgreesWithTheFieldLists) {
  const std::vector<FieldDef*>& file = parser_.root_struct_def_->fields.vec;
  ASSERT_EQ(file.size(), 2);
  TypeChecker checker;
  checker.CheckTable<ProgramDef>(file[0]->value.type.struct_def);
  checker.CheckTable<RecordedCall>(file[1]->value.type.struct_def);
}

TEST_F(SchemaTest, EveryFieldSurvivesInAValidFlatBuffer) {
  parser_.Serialize();
  const auto& schema =
      *reflection::GetSchema(parser_.builder_.GetBufferPointer());
  Scrambler scrambler;
  for (int trial = 0; trial < 100; ++trial) {
    ProgramDef program;
    RecordedCall call;
    scrambler.Fill(program);
    scrambler.Fill(call);
    ASSERT_OK_AND_ASSIGN(const auto encoded, EncodeProgram(program, &call));
    EXPECT_TRUE(flatbuffers::Verify(
        schema, *schema.root_table(),
        reinterpret_cast<const uint8_t*>(encoded.flatbuffer.data()),
        encoded.flatbuffer.size()));

    const std::string joined = absl::StrJoin(encoded.data, "");
    const int64_t size = joined.size();
    const auto data = Tensor::CopyOf({ElementType::kU8, {size}}, joined.data());
    ASSERT_OK_AND_ASSIGN(
        const DecodedProgram decoded,
        DecodeProgram(encoded.flatbuffer, {data->shared_data(), size}, {}));
    ASSERT_TRUE(decoded.program == program && decoded.call == call) << trial;
  }
}

TEST_F(SchemaTest, ConstantsMayLieBeyondFourGigabytes) {
  constexpr int64_t kSize = int64_t{5} << 30;
  // Only addresses are worked out, so the range needs no memory behind it.
  void* range = mmap(nullptr, kSize + 4, PROT_NONE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(range, MAP_FAILED);
  const FileBytes data{{static_cast<const std::byte*>(range),
                        [range](auto) { munmap(range, kSize + 4); }},
                       kSize + 4};
  const ProgramDef program{
      .constants = {Tensor({ElementType::kU8, {kSize}}, data.At(0)),
                    Tensor(Shape(), data.At(kSize))}};
  ASSERT_OK_AND_ASSIGN(const auto encoded, EncodeProgram(program, nullptr));
  ASSERT_OK_AND_ASSIGN(const DecodedProgram decoded,
                       DecodeProgram(encoded.flatbuffer, data, {}));
  EXPECT_EQ(decoded.program.constants[0].shape().num_bytes(), kSize);
  EXPECT_EQ(decoded.program.constants[1].data(), data.At(kSize).get());
}

TEST_F(SchemaTest, ReadsWhatAnotherWriterEmits) {
  ASSERT_OK_AND_ASSIGN(const DecodedProgram decoded, DecodeJson(R"({program: {
      constants: [{shape: {type: S8, dims: [2, 3]}, offset: 64}],
      entries: [{thunks: [{spec_type: TopK, spec: {k: 5}},
                          {spec_type: While, spec: {trip_count: 0}}]}]}})"));
  EXPECT_EQ(decoded.program.constants.at(0).shape().ToString(), "s8[2,3]");
  const SequenceDef expected = {{{}, op::TopK{5, true}}, {{}, spec::While{0}}};
  EXPECT_TRUE(decoded.program.entries.at(0).thunks == expected);
}

TEST_F(SchemaTest, RefusesWhatFlatBuffersAllows) {
  const std::pair<std::string, std::string> cases[] = {
      {"constants: [{shape: {type: 19}}]", "an enum has the value 19"},
      {"constants: [{shape: {dims: [-1]}}]", "negative size"},
      {"constants: [{shape: {dims: [17]}, offset: 64}]", "outside the data"},
      {"constants: [{offset: -64}]", "outside the data"},
      {"constants: [{offset: 4}]", "misaligned"},
      {"constants: [{shape: {dims: [32]}}, {}]", "overlap"},
      {R"(metadata: [{key: "a"}, {key: "a"}])", "repeated"},
      {R"(entries: [{sizes: {formulas: ["n"]}}])", "no size called 'n'"},
      {R"(entries: [{sizes: {space: {variables: [{name: "n", least: -1}]}}}])",
       "cannot be from -1"},
      {"entries: [{allocations: [{size: -9223372036854775808}], sizes: {}}]",
       "has no formula"},
      {"entries: [{stages: [{stages: [{stages: [{}]}]}]}]", "too deeply"},
      {"entries: [{thunks: [{}]}]", "no kind"},
      {"entries: [{thunks: [{spec_type: Copy}]}]", "no kind"},
      {"entries: [{thunks: [{spec_type: Fusion, spec: {expression: "
       "{terms: [{arguments: [0, 0, 0, 0]}]}}}]}]",
       "too many arguments"},
  };
  for (const auto& [fields, problem] : cases) {
    EXPECT_THAT(DecodeJson("{program: {" + fields + "}}"), FailsWith(problem));
  }
}

TEST_F(SchemaTest, RefusesSharingThatWouldExplode) {
  flatbuffers::FlatBufferBuilder builder;
  using Offset = flatbuffers::Offset<void>;
  const auto table_with = [&](int id, Offset value, bool is_call = false) {
    const auto start = builder.StartTable();
    builder.AddOffset(flatbuffers::FieldIndexToOffset(id), value);
    if (is_call) {
      builder.AddElement<uint8_t>(flatbuffers::FieldIndexToOffset(id - 1),
                                  spec::Call::kTraits.tag);
    }
    return Offset(builder.EndTable(start));
  };
  const auto twice = [&](Offset table) {
    return builder.CreateVector(std::vector<Offset>(2, table)).Union();
  };
  Offset thunks;  // Each level calls the one below twice.
  for (int level = 0; level < 60; ++level) {
    thunks = twice(table_with(2, table_with(0, thunks), /*is_call=*/true));
  }
  builder.Finish(table_with(0, table_with(0, twice(table_with(2, thunks)))));
  EXPECT_THAT(DecodeProgram(BytesOf(builder), {}, {}),
              FailsWith("shared too many times"));
}

}  // namespace
}  // namespace thunkrt
