#include "tensor_io/tensor_file.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "tensor_io/npy.h"
#include "tensor_io/npz.h"
#include "tensor_io/safetensors.h"

namespace thunkrt {
namespace {

namespace fs = std::filesystem;

// How other files that hold arrays begin.
constexpr std::pair<std::string_view, std::string_view> kOtherFormats[] = {
    {"\x80\x02", "a Python pickle"},
    {"\x80\x03", "a Python pickle"},
    {"\x80\x04", "a Python pickle"},
    {"\x80\x05", "a Python pickle"},
    {"\x89HDF", "an HDF5 file"},
    {"GGUF", "a GGUF file"},
    {"\x1f\x8b", "compressed with gzip"},
    {"version https://git-lfs", "a Git LFS pointer, not the file itself"},
};

absl::Status UnknownFormat(std::string_view bytes) {
  std::string_view what = bytes.empty() ? "empty" : "not a tensor file";
  for (const auto& [start, name] : kOtherFormats) {
    if (bytes.starts_with(start)) what = name;
  }
  return InvalidArgument("this is ", what,
                         "; tensors are read from .safetensors, .npy and .npz");
}

bool IsFolder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

absl::StatusOr<TensorFile> ReadOneFile(const std::string& path,
                                       const Limits& limits) {
  ASSIGN_OR_RETURN(const FileBytes bytes, MapFile(path, limits));
  absl::StatusOr<TensorFile> file = ParseTensorFile(bytes, limits);
  RETURN_IF_ERROR(Annotate(file.status(), path));
  return file;
}

absl::StatusOr<TensorFile> ReadFolder(const std::string& folder,
                                      const Limits& limits) {
  std::set<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& path = entry->path();
    const bool hidden = path.filename().string().starts_with('.');
    if (path.extension() == ".npy" && !hidden) paths.insert(path);
  }
  if (error) return absl::ErrnoToStatus(error.value(), folder);
  if (paths.empty()) {
    return InvalidArgument(folder, ": the folder holds no .npy file");
  }
  TensorFile all;
  for (const fs::path& path : paths) {
    ASSIGN_OR_RETURN(TensorFile file, ReadOneFile(path, limits));
    for (NamedTensor& item : file.tensors) {
      all.tensors.push_back({path.stem(), std::move(item.tensor)});
    }
  }
  return all;
}

// A dot stands for a slash, so the name still matches as a path, and no name
// can leave the folder.
std::string FileNameOf(std::string_view name) {
  const std::string flat =
      absl::StrReplaceAll(name, {{"/", "."}, {std::string_view("\0", 1), "_"}});
  return absl::StrCat(
      flat.substr(std::min(flat.find_first_not_of('.'), flat.size())), ".npy");
}

absl::Status WriteFolder(const std::string& folder, const TensorFile& file) {
  std::set<std::string> names;
  for (const NamedTensor& item : file.tensors) {
    if (!names.insert(FileNameOf(item.name)).second) {
      return InvalidArgument(folder, ": two tensors would be written to ",
                             FileNameOf(item.name));
    }
  }
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), folder);
  for (const NamedTensor& item : file.tensors) {
    RETURN_IF_ERROR(
        WriteNpy(fs::path(folder) / FileNameOf(item.name), item.tensor));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TensorFile> ParseTensorFile(const FileBytes& bytes,
                                           const Limits& limits) {
  if (IsNpy(bytes.view())) {
    ASSIGN_OR_RETURN(Tensor tensor, ParseNpy(bytes));
    return TensorFile{{{"", std::move(tensor)}}};
  }
  if (IsSafetensors(bytes.view())) return ParseSafetensors(bytes);
  if (IsNpz(bytes.view())) return ParseNpz(bytes, limits);
  return UnknownFormat(bytes.view());
}

absl::StatusOr<TensorFile> ReadTensorFile(const std::string& path,
                                          const Limits& limits) {
  return IsFolder(path) ? ReadFolder(path, limits) : ReadOneFile(path, limits);
}

absl::Status WriteTensorFile(const std::string& path, const TensorFile& file) {
  if (path.ends_with('/') || IsFolder(path)) return WriteFolder(path, file);
  if (absl::EndsWithIgnoreCase(path, ".npz")) return WriteNpz(path, file);
  if (!absl::EndsWithIgnoreCase(path, ".npy")) {
    return WriteSafetensors(path, file);
  }
  if (file.tensors.size() != 1) {
    return InvalidArgument(path, ": a .npy holds one tensor, but there are ",
                           file.tensors.size(),
                           "; write a .safetensors, a .npz or a folder/");
  }
  return WriteNpy(path, file.tensors[0].tensor);
}

}  // namespace thunkrt
