
#include <zip.h>

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/strip.h"
#include "base/names.h"
#include "base/status.h"
#include "tensor_io/formats.h"

namespace thunkrt {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Member = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

// 1 January 1980, so that equal tensors give equal files.
constexpr zip_uint16_t kFixedDosDate = (1 << 5) | 1;

// An archive with no members, which libzip declines to write.
constexpr char kEmptyArchive[22] = "PK\x05\x06";

absl::Status Damaged(std::string_view cause) {
  return absl::DataLossError(absl::StrCat("damaged .npz: ", cause));
}

absl::Status CannotWrite(std::string_view cause) {
  return absl::ResourceExhaustedError(
      absl::StrCat("cannot make the .npz: ", cause));
}

absl::StatusOr<Archive> Open(const Source& source, int flags) {
  if (source == nullptr) return absl::ResourceExhaustedError("out of memory");
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source.get(), flags, &error),
                  zip_discard);
  const absl::Status status =
      archive ? absl::OkStatus() : Damaged(zip_error_strerror(&error));
  zip_error_fini(&error);
  RETURN_IF_ERROR(status);
  zip_source_keep(source.get());  // The archive has taken one reference.
  return archive;
}

// The members that hold arrays, once their total size is known to be allowed.
absl::StatusOr<std::vector<zip_stat_t>> ListArrays(zip_t* archive,
                                                   const Limits& limits) {
  std::vector<zip_stat_t> members;
  int64_t total = 0;
  for (int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    zip_stat_t member;
    if (zip_stat_index(archive, i, 0, &member) != 0) {
      return Damaged(zip_strerror(archive));
    }
    const std::string_view name = member.name;
    if (name.ends_with('/') || name.starts_with("__MACOSX/") ||
        name.ends_with(".DS_Store")) {
      continue;
    }
    if (name.ends_with(".pkl")) {
      return InvalidArgument(
          "this is a pickled PyTorch checkpoint, which is "
          "never loaded; save it as .safetensors");
    }
    total = std::min<uint64_t>(
        total + std::min<uint64_t>(member.size, kMaxBytes), kMaxBytes);
    RETURN_IF_ERROR(
        Annotate(CheckLimit("max_file_bytes", total, limits.max_file_bytes),
                 "the decompressed size"));
    members.push_back(member);
  }
  return members;
}

absl::StatusOr<Tensor> ReadArray(zip_t* archive, const zip_stat_t& stat) {
  const Member member(zip_fopen_index(archive, stat.index, 0), zip_fclose);
  if (member == nullptr) return Damaged(zip_strerror(archive));
  const int64_t size = std::min<uint64_t>(stat.size, kMaxBytes);
  ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> data, AllocateBytes(size));
  // The checksum is compared only by a read that reaches past the end.
  char beyond = 0;
  if (zip_fread(member.get(), data.get(), size) != size ||
      zip_fread(member.get(), &beyond, 1) != 0) {
    const bool explained =
        zip_error_code_zip(zip_file_get_error(member.get())) != ZIP_ER_OK;
    return Damaged(explained ? zip_file_strerror(member.get())
                             : "the size is wrong");
  }
  return ParseNpy({data, size});
}

// `header` and the tensor must outlive the archive.
absl::Status AddArray(zip_t* archive, const NamedTensor& item,
                      std::string& header) {
  const auto fragment = [](const void* data, uint64_t size) {
    return zip_buffer_fragment_t{
        static_cast<zip_uint8_t*>(const_cast<void*>(data)), size};
  };
  const std::array parts = {
      fragment(header.data(), header.size()),
      fragment(item.tensor.data(), item.tensor.shape().num_bytes())};
  zip_source_t* source =
      zip_source_buffer_fragment(archive, parts.data(), parts.size(), 0);
  if (source == nullptr) return CannotWrite(zip_strerror(archive));
  const int64_t index =
      zip_file_add(archive, (item.name + ".npy").c_str(), source, 0);
  if (index < 0) zip_source_free(source);
  if (index < 0 ||
      zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) != 0 ||
      zip_file_set_dostime(archive, index, 0, kFixedDosDate, 0) != 0) {
    return CannotWrite(zip_strerror(archive));
  }
  return absl::OkStatus();
}

absl::Status CopyToFile(zip_source_t* source, const std::string& path) {
  constexpr size_t kBlockBytes = 1 << 20;
  ASSIGN_OR_RETURN(FileWriter writer, FileWriter::Create(path));
  std::vector<std::byte> block(kBlockBytes);
  int64_t size = zip_source_open(source);
  while (size >= 0 &&
         (size = zip_source_read(source, block.data(), block.size())) > 0) {
    RETURN_IF_ERROR(writer.Append(block.data(), size));
  }
  if (size < 0)
    return CannotWrite(zip_error_strerror(zip_source_error(source)));
  return writer.Commit();
}

}  // namespace

bool IsNpz(std::string_view bytes) {
  return bytes.starts_with("PK\x03\x04") || bytes.starts_with("PK\x05\x06");
}

absl::StatusOr<TensorFile> ParseNpz(const FileBytes& bytes,
                                    const Limits& limits) {
  const Source source(
      zip_source_buffer_create(bytes.data.get(), bytes.size, 0, nullptr),
      zip_source_free);
  ASSIGN_OR_RETURN(const Archive archive, Open(source, ZIP_RDONLY));
  ASSIGN_OR_RETURN(const std::vector<zip_stat_t> members,
                   ListArrays(archive.get(), limits));
  TensorFile file;
  std::multimap<int64_t, Tensor> positional;
  for (const zip_stat_t& member : members) {
    ASSIGN_OR_RETURN(Tensor tensor, ReadArray(archive.get(), member),
                     Annotate(_, member.name));
    const std::string name(absl::StripSuffix(member.name, ".npy"));
    if (const std::optional<int64_t> position = NumberAfter(name, "arr_")) {
      positional.emplace(*position, std::move(tensor));
    } else {
      file.tensors.push_back({name, std::move(tensor)});
    }
  }
  for (auto& [position, tensor] : positional) {
    file.tensors.push_back({"", std::move(tensor)});
  }
  return file;
}

absl::Status WriteNpz(const std::string& path, const TensorFile& file) {
  if (file.tensors.empty()) {
    return WriteFile(path, {kEmptyArchive, sizeof(kEmptyArchive)});
  }
  const Source memory(zip_source_buffer_create(nullptr, 0, 0, nullptr),
                      zip_source_free);
  std::deque<std::string> headers;
  ASSIGN_OR_RETURN(Archive archive, Open(memory, ZIP_TRUNCATE));
  for (const NamedTensor& item : file.tensors) {
    headers.push_back(NpyHeader(item.tensor.shape()));
    RETURN_IF_ERROR(
        Annotate(AddArray(archive.get(), item, headers.back()), path));
  }
  zip_t* const finished = archive.release();  // Closing frees it.
  if (zip_close(finished) != 0) {
    archive.reset(finished);
    return Annotate(CannotWrite(zip_strerror(finished)), path);
  }
  return CopyToFile(memory.get(), path);
}

}  // namespace thunkrt
