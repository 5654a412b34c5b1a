#include "runtime/stages/held_state.h"

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "program/state_names.h"

namespace thunkrt {
namespace {

// Whether the `next` size depends on the present one, but does not add to it.
bool Broadcasts(Size next, Size present) {
  return std::ranges::includes(VariablesOf(next), VariablesOf(present)) &&
         !Always(next >= present);
}

}  // namespace

HeldState::HeldState(const PreparedEntry& entry, int64_t capacity)
    : entry_(&entry),
      capacity_(capacity),
      pairs_(FindState(entry.def().signature)),
      arrays_(pairs_.size()),
      is_state_(entry.def().signature.parameters.size()) {
  for (int32_t pair = 0; pair < std::ssize(pairs_); ++pair) {
    arrays_[pair].is_aliased = pair < entry.def().signature.aliases.size();
    is_state_[pairs_[pair].parameter] = true;
  }
}

absl::StatusOr<HeldState> HeldState::Create(const PreparedEntry& entry,
                                            int64_t capacity) {
  if (capacity < 0 || capacity > kMaxBytes)
    return InvalidArgument("the capacity cannot be ", capacity);
  HeldState self(entry, capacity);
  if (!self.pairs_.empty()) return self;
  return InvalidArgument("entry '", entry.def().signature.name,
                         "' has no state: ", kNoState);
}

// The size of another argument's dimension that, in some case, has the formula
// of the port's.
std::optional<int64_t> HeldState::GivenSize(
    absl::Span<const Argument> arguments, bool of_result, int32_t port,
    int axis) const {
  std::vector<const EntryDef*> cases = {&entry_->def()};
  for (const EntryDef& special : entry_->def().special_cases)
    cases.push_back(&special);
  for (const EntryDef* one : cases) {
    const std::vector<SymbolicPort>& ports = one->signature.parameters;
    const SymbolicShape& shape =
        (of_result ? one->signature.results : ports)[port].shape;
    if (axis >= shape.rank()) continue;
    const Size wanted = shape.dims[axis];
    for (size_t i = 0; i < ports.size() && !wanted.is_fixed(); ++i) {
      const Sizes& dims = ports[i].shape.dims;
      const size_t d = std::ranges::find(dims, wanted) - dims.begin();
      if (!is_state_[i] && d < std::min(dims.size(), arguments[i].dims.size()))
        return arguments[i].dims[d];
    }
  }
  return std::nullopt;
}

absl::Status HeldState::Start(absl::Span<const Argument> arguments, size_t pair,
                              int64_t& total_bytes) {
  const EntryDef& def = entry_->def();
  const auto [parameter, result] = pairs_[pair];
  const SymbolicPort& port = def.signature.parameters[parameter];
  const Sizes& next = def.signature.results[result].shape.dims;
  Array& array = arrays_[pair];
  array.shape = {port.shape.type, CommonDims(def, false, parameter)};
  array.axis.reset();
  for (int d = 0; d < array.shape.rank(); ++d) {
    int64_t& size = array.shape.dims[d];
    if (size != kFreeDimension) continue;
    std::optional<int64_t> given = GivenSize(arguments, false, parameter, d);
    // Such as a batch that the model leaves unnamed.
    if (!given && d < next.size() && Broadcasts(next[d], port.shape.dims[d]))
      given = GivenSize(arguments, true, result, d);
    size = given.value_or(0);
    if (given) continue;
    if (array.axis || next.size() != port.shape.dims.size() ||
        next[d] == port.shape.dims[d] ||
        (array.is_aliased && port.host_layout.minor_to_major.back() != d)) {
      return InvalidArgument("nothing says how large '", port.name,
                             "' is at first: no other ",
                             "argument has its size ", port.shape.dims[d],
                             ", so fix that when compiling");
    }
    array.axis = d;
  }
  Shape largest = array.shape;
  if (array.axis && array.is_aliased) largest.dims[*array.axis] = capacity_;
  RETURN_IF_ERROR(ValidateShape(largest));
  total_bytes += largest.num_bytes();
  RETURN_IF_ERROR(Annotate(
      CheckLimit(
          "max_context_bytes", total_bytes,
          std::min(entry_->runtime().limits().max_context_bytes, kMaxBytes)),
      "the state at its capacity"));
  // Pages that a cache has not reached take no memory.
  if (!array.axis || !array.is_aliased || array.room != largest.num_bytes() ||
      array.data == nullptr) {
    ASSIGN_OR_RETURN(array.data, AllocateBytes(largest.num_bytes()));
    array.room = largest.num_bytes();
  }
  return absl::OkStatus();
}

absl::Status HeldState::Complete(absl::Span<Argument> arguments) {
  if (is_spoilt_) {
    return InvalidArgument(
        "a call failed while it was rewriting the state, so reset that first");
  }
  int64_t total_bytes = 0;
  for (size_t pair = 0; pair < pairs_.size(); ++pair) {
    if (!has_started_) RETURN_IF_ERROR(Start(arguments, pair, total_bytes));
    arguments[pairs_[pair].parameter] = {arrays_[pair].shape.dims,
                                         arrays_[pair].data.get()};
  }
  return absl::OkStatus();
}

absl::Status HeldState::CheckRoom(size_t pair, const Shape& next) const {
  const Array& array = arrays_[pair];
  const std::string& name =
      entry_->def().signature.parameters[pairs_[pair].parameter].name;
  if (array.axis && *array.axis < next.rank() &&
      next.dims[*array.axis] > capacity_) {
    return absl::ResourceExhaustedError(absl::StrCat(
        "the state is full: '", name, "' would grow from a length of ",
        array.shape.dims[*array.axis], " to ", next.dims[*array.axis],
        ", but the capacity is ", capacity_));
  }
  const bool fits = array.is_aliased ? next.num_bytes() <= array.room
                                     : next.rank() == array.shape.rank();
  if (fits && (!array.axis || next.rank() == array.shape.rank()))
    return absl::OkStatus();
  return InvalidArgument("the state '", name, "' cannot go from ",
                         array.shape.ToString(), " to ", next.ToString());
}

absl::StatusOr<std::vector<Tensor>> HeldState::Call(
    ScriptRunner& runner, absl::Span<const Argument> arguments,
    const RunOptions& options) {
  const auto place = [&](const std::vector<Port>& ports,
                         std::vector<std::optional<Tensor>>& results) {
    bool rewrites = false;
    for (size_t pair = 0; pair < pairs_.size(); ++pair) {
      const Array& array = arrays_[pair];
      const Shape& shape = ports[pairs_[pair].result].shape;
      if (absl::Status room = CheckRoom(pair, shape); !room.ok()) return room;
      if (!array.is_aliased) continue;
      results[pairs_[pair].result].emplace(shape, array.data);
      rewrites |= !array.axis;
    }
    is_spoilt_ = rewrites && has_started_;
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(std::vector<Tensor> results,
                   runner.Call(arguments, options, place));
  is_spoilt_ = false;
  for (size_t pair = 0; pair < pairs_.size(); ++pair)
    RETURN_IF_ERROR(CheckRoom(pair, results[pairs_[pair].result].shape()));
  for (size_t pair = 0; pair < pairs_.size(); ++pair) {
    Array& array = arrays_[pair];
    const Tensor& next = results[pairs_[pair].result];
    // An alias may give the same bytes another shape.
    if (array.axis || !array.is_aliased) array.shape = next.shape();
    array.data = next.shared_data();
  }
  has_started_ = true;
  return results;
}

int64_t HeldState::length() const {
  for (const Array& array : arrays_) {
    if (has_started_ && array.axis) return array.shape.dims[*array.axis];
  }
  return 0;
}

absl::Status HeldState::Cut(int64_t length) {
  if (length == 0) {
    has_started_ = is_spoilt_ = false;
    return absl::OkStatus();
  }
  const int64_t held = this->length();
  for (size_t pair = 0; pair < pairs_.size() && has_started_; ++pair) {
    const Array& array = arrays_[pair];
    if (array.is_aliased && array.axis && array.shape.dims[*array.axis] == held)
      continue;
    return InvalidArgument(
        "the state cannot be cut back, since '",
        entry_->def().signature.parameters[pairs_[pair].parameter].name,
        "' is not a cache that is appended to in place",
        array.is_aliased ? "" : "; was it compiled with --state?");
  }
  if (length < 0 || length > held) {
    return InvalidArgument("the state cannot be cut to a length of ", length,
                           ": it has ", held);
  }
  for (Array& array : arrays_) array.shape.dims[*array.axis] = length;
  return absl::OkStatus();
}

}  // namespace thunkrt
