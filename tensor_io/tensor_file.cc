#include "tensor_io/tensor_file.h"

#include <algorithm>
#include <climits>
#include <filesystem>
#include <set>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"
#include "tensor_io/formats.h"

namespace thunkrt {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<TensorFile> ReadOneFile(const std::string& path,
                                       const Limits& limits) {
  ASSIGN_OR_RETURN(const FileBytes bytes, ReadFile(path, limits));
  ASSIGN_OR_RETURN(TensorFile file, ParseTensorFile(bytes, limits),
                   Annotate(_, path));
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
std::string Flatten(std::string_view name) {
  const std::string flat =
      absl::StrReplaceAll(name, {{"/", "."}, {std::string_view("\0", 1), "_"}});
  return flat.substr(std::min(flat.find_first_not_of('.'), flat.size()));
}

absl::Status WriteFolder(const std::string& folder, const TensorFile& file) {
  const std::vector<std::string> names = FileNamesInFolder(file.tensors);
  if (std::set(names.begin(), names.end()).size() < names.size()) {
    return InvalidArgument(folder, ": two tensors have the same name");
  }
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), folder);
  for (size_t i = 0; i < names.size(); ++i) {
    RETURN_IF_ERROR(
        WriteNpy(fs::path(folder) / names[i], file.tensors[i].tensor));
  }
  return absl::OkStatus();
}

}  // namespace

bool IsFolder(const std::string& path) {
  std::error_code ignored;
  return path.ends_with('/') || fs::is_directory(path, ignored);
}

std::vector<std::string> FileNamesInFolder(
    absl::Span<const NamedTensor> tensors) {
  constexpr std::string_view kSuffix = ".npy";
  constexpr size_t kKeptBytes = 100;  // Fits on any file system, with the hash.
  std::map<std::string, int> uses;
  for (const NamedTensor& item : tensors) ++uses[Flatten(item.name)];
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors) {
    std::string stem = Flatten(name);
    if (stem.empty() || stem.size() + kSuffix.size() > NAME_MAX ||
        (uses[stem] > 1 && stem != name)) {
      size_t end = std::min(stem.size(), kKeptBytes);
      while (end > 0 && (stem[end] & 0xC0) == 0x80) --end;  // Whole characters.
      stem = absl::StrCat(stem.substr(0, end), "~",
                          absl::Hex(std::hash<std::string>()(name)));
    }
    names.push_back(absl::StrCat(stem, kSuffix));
  }
  return names;
}

absl::StatusOr<TensorFile> ParseTensorFile(const FileBytes& bytes,
                                           const Limits& limits) {
  if (IsNpy(bytes.view())) {
    ASSIGN_OR_RETURN(Tensor tensor, ParseNpy(bytes));
    return TensorFile{{{"", std::move(tensor)}}};
  }
  if (IsSafetensors(bytes.view())) return ParseSafetensors(bytes);
  if (IsNpz(bytes.view())) return ParseNpz(bytes, limits);
  return InvalidArgument("not a .safetensors, .npy or .npz file: ",
                         DescribeStart(bytes.view()));
}

absl::StatusOr<TensorFile> ReadTensorFile(const std::string& path,
                                          const Limits& limits) {
  return IsFolder(path) ? ReadFolder(path, limits) : ReadOneFile(path, limits);
}

absl::Status WriteTensorFile(const std::string& path, const TensorFile& file) {
  if (IsFolder(path)) return WriteFolder(path, file);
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
