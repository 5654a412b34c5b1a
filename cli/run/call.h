#ifndef THUNKRT_CLI_RUN_CALL_H_
#define THUNKRT_CLI_RUN_CALL_H_

#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "cli/run/call_sizes.h"
#include "cli/run/caller.h"
#include "cli/run/request.h"
#include "program/bind.h"

namespace thunkrt::cli {

// A request at one set of sizes, which have been checked. The request must
// outlive it.
class Call {
 public:
  // Takes the sizes from the request's inputs, from --dims and from `more`.
  static absl::StatusOr<Call> Create(const Request& request,
                                     const NamedSizes& more = {});

  const Request& request() const { return *request_; }
  // The entry, or the special case that suits the call, without formulas. One
  // that has stages stays as it is.
  const EntryDef& def() const { return bound_ ? *bound_ : request_->def(); }
  // Every free dimension.
  const NamedSizes& sizes() const { return sizes_; }
  std::optional<int> special_case() const;

  // One for each parameter, in its host layout.
  absl::StatusOr<std::vector<Tensor>> MakeInputs() const;
  // `entry` is the request's. Only one without stages can be bound.
  absl::StatusOr<std::shared_ptr<const Executable>> Bind(
      const PreparedEntry& entry) const;
  absl::StatusOr<Caller> MakeCaller(
      const std::shared_ptr<const PreparedEntry>& entry,
      std::vector<Tensor> inputs, Caller::Donation donation) const;
  // These prepare it on a runtime of its own.
  absl::StatusOr<std::shared_ptr<const PreparedEntry>> Prepare(
      const Options& options) const;
  absl::StatusOr<Caller> MakeCaller(const Options& options) const;

 private:
  explicit Call(const Request& request) : request_(&request) {}

  absl::Status FindDims(const NamedSizes& more);
  std::vector<Argument> Arguments() const;
  // def()'s, with numbers for all the parameters' dimensions.
  SymbolicSignature BoundSignature() const;
  absl::Status CheckPorts() const;

  const Request* request_;
  std::vector<Dims> dims_;  // Of each parameter.
  NamedSizes sizes_;
  const EntryDef* case_ = nullptr;
  std::optional<EntryDef> bound_;
};

}  // namespace thunkrt::cli

#endif  // THUNKRT_CLI_RUN_CALL_H_
