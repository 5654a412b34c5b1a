// Decides where values are while a function is assembled. Only assembler.cc
// includes it, since Xbyak is slow to compile.

#ifndef THUNKRT_BACKENDS_GENERATED_REGISTERS_INL_H_
#define THUNKRT_BACKENDS_GENERATED_REGISTERS_INL_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <map>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "backends/generated/code.h"
#include "backends/generated/lifetimes.h"
#include "base/shape.h"
#define XBYAK_NO_OP_NAMES
#include "xbyak/xbyak.h"

namespace thunkrt::generated {

// A register, or memory.
class Source {
 public:
  explicit Source(const Xbyak::Reg& reg) : reg_(reg) {}
  explicit Source(const Xbyak::Address& memory) : memory_(memory) {}
  const Xbyak::Operand& operator*() const {
    if (memory_) return *memory_;
    return reg_;
  }

 private:
  Xbyak::Reg reg_;
  std::optional<Xbyak::Address> memory_;
};

// Gives out registers in one pass. When none is free, the value whose next use
// is furthest away loses its own. Constants, and cells that nothing overwrites
// in time, are loaded only when they are used, and are never spilled.
//
// rax, rdx, k1 and the last vector register are scratch within an instruction.
// r14 points to the constants, and r15 counts down to the next poll.
class Registers : public Xbyak::CodeGenerator {
 protected:
  using Reg = Xbyak::Reg;
  using Xmm = Xbyak::Xmm;

  Registers(Function& function, Code& code, size_t capacity)
      : CodeGenerator(capacity, code.pages.data()),
        function_(function),
        code_(code),
        lifetimes_(function),
        vector_bytes_(function.has_avx512          ? 64
                      : function.has_several_lanes ? 32
                                                   : 16),
        scratch_(function.has_avx512 ? 31 : 15),
        places_(function.instructions.size()),
        bases_(function.num_spaces, -1),
        bases_offset_(RoundUp(function.cell_bytes, 8)),
        frame_bytes_(
            RoundUp(bases_offset_ + 8 * function.num_spaces, kWidestVector)) {
    for (const int reg : kGeneralRegisters) free_[0] |= 1u << reg;
    free_[1] = (1u << scratch_) - 1;
    for (auto& owners : owners_) owners.fill(kNone);
    ChooseBases();
    PinState(function, lifetimes_.live,
             {std::max(std::popcount(free_[0]) - kUnpinnedIntegers, 1),
              scratch_ - kUnpinnedVectors});
  }

  const Instruction& at(Value value) const {
    return function_.instructions[value];
  }
  const Access& AccessOf(Value value) const {
    return function_.accesses[at(value).immediate];
  }
  bool IsConstant(Value value) const { return at(value).op == Op::kConstant; }
  int VectorBytesOf(Value value) const {
    return std::max(at(value).width * at(value).lanes, 16);
  }

  static Xbyak::Reg32e General(int reg, int width) {
    return Xbyak::Reg32e(reg, 8 * width);
  }
  static Xmm Vector(int reg, int bytes) {
    if (bytes <= 16) return Xmm(reg);
    return bytes == 32 ? Xmm(Xbyak::Operand::YMM, reg)
                       : Xmm(Xbyak::Operand::ZMM, reg);
  }
  Xbyak::Reg32e GeneralIn(Value value) {
    return General(Use(value), at(value).width);
  }
  Xmm VectorIn(Value value) { return Vector(Use(value), VectorBytesOf(value)); }

  // These three are for the result of the current instruction, and come after
  // its arguments have been fetched. It may get the register of one that dies.
  Xbyak::Reg32e GeneralOut() { return General(Define(), at(now_).width); }
  Xmm VectorOut() { return Vector(Define(), VectorBytesOf(now_)); }
  // A register that starts as a copy of `value`, and has no other argument.
  int OutFrom(Value value) {
    if (MayOverwrite(value)) return Own(now_, Disown(value));
    if (places_[value].reg >= 0) Use(value);
    const int reg = Own(now_, Take(at(now_).bank));
    Fetch(value, reg);
    return reg;
  }
  bool MayOverwrite(Value value) const {
    const Place& place = places_[value];
    return lifetimes_.last_use[value] == now_ && place.reg >= 0 &&
           !place.is_borrowed && at(value).bank == at(now_).bank;
  }

  // Memory, unless the value is in a register or worth one. A cell has only one
  // lane, so it will not do for an instruction that reads a `whole` vector.
  Source Anywhere(Value value, bool whole = true) {
    const Place& place = places_[value];
    const int bank = BankOf(value);
    const bool is_general = at(value).bank == Bank::kGeneral;
    const bool wants_register = place.reg >= 0 ||
                                (lifetimes_.last_use[value] != now_ &&
                                 std::popcount(free_[bank]) > 2) ||
                                (place.is_lazy && !IsConstant(value) &&
                                 !is_general && whole && at(value).lanes == 1);
    if (!wants_register) return Source(HomeOf(value));
    return is_general ? Source(GeneralIn(value)) : Source(VectorIn(value));
  }

  // A constant that fits into an instruction.
  std::optional<int32_t> ImmediateOf(Value value) const {
    if (!IsConstant(value)) return std::nullopt;
    const auto bits = static_cast<int64_t>(at(value).immediate);
    if (at(value).width == 8 && !std::in_range<int32_t>(bits))
      return std::nullopt;
    return static_cast<int32_t>(bits);
  }

  Xbyak::Address Pooled(const void* bytes, int64_t count) {
    const int64_t offset = RoundUp(pool_bytes_, count);
    pool_bytes_ = offset + count;
    code_.constants.resize(CeilDiv(pool_bytes_, kWidestVector));
    std::memcpy(reinterpret_cast<std::byte*>(code_.constants.data()) + offset,
                bytes, count);
    return ptr[r14 + offset];
  }

  Xbyak::Address BaseCell(Space space) const {
    return ptr[rsp + bases_offset_ + 8 * space];
  }
  // It may use rax.
  Xbyak::RegExp Locate(const Access& access, Value index = kNone) {
    Xbyak::RegExp address(static_cast<size_t>(int64_t{access.offset}));
    if (index != kNone)
      address = address + Xbyak::Reg64(Use(index)) * access.scale;
    const int base = bases_[access.range.space];
    if (base < 0) mov(rax, BaseCell(access.range.space));
    return (base < 0 ? rax : Xbyak::Reg64(base)) + address;
  }

  // True if the current load needs no instruction yet.
  bool Defer() {
    const Access& access = AccessOf(now_);
    if (access.valid_until < lifetimes_.last_use[now_]) return false;
    Place& place = places_[now_];
    if (access.pin >= 0) {
      place.reg = static_cast<int8_t>(pinned_[access.pin]);
      return place.is_borrowed = true;
    }
    return place.is_lazy = access.element_bytes == at(now_).width &&
                           bases_[access.range.space] >= 0;
  }

  // Takes a register out of use, between blocks.
  int Reserve(Bank bank) { return Take(bank); }
  void Release(Bank bank, int reg) {
    free_[static_cast<int>(bank)] |= 1u << reg;
  }

  void Begin(Value instruction) {
    now_ = instruction;
    locked_ = {};
    places_[now_].next_use = lifetimes_.first_use[now_];
    places_[now_].is_lazy = IsConstant(now_);
  }
  void End() {
    for (size_t i = 0; i < at(now_).arguments.size(); ++i) {
      const Value value = at(now_).arguments[i];
      if (value == kNone) continue;
      Place& place = places_[value];
      place.next_use = lifetimes_.next_uses[now_][i];
      if (place.next_use != kNone) continue;
      if (place.reg >= 0 && !place.is_borrowed)
        Release(at(value).bank, Disown(value));
      if (place.spill >= 0) free_spills_.push_back(place.spill);
      place.spill = -1;
    }
  }

  Function& function_;
  Code& code_;
  const Lifetimes lifetimes_;
  const int vector_bytes_;  // Of the widest register in use.
  const int scratch_;
  Value now_ = kNone;
  std::vector<int> pinned_;  // The registers of the current loop's pins.

 private:
  // Those that calls preserve come first, and go to the bases.
  static constexpr std::array<int, 11> kGeneralRegisters = {
      Reg::RBX, Reg::RBP, Reg::R12, Reg::R13, Reg::R8, Reg::R9,
      Reg::R10, Reg::R11, Reg::RSI, Reg::RDI, Reg::RCX};
  // An instruction has four arguments and a result. A kernel with many bases
  // only counts with its integers, and pins one.
  static constexpr int kUnpinnedIntegers = 5;
  static constexpr int kUnpinnedVectors = 6;

  struct Place {
    int8_t reg = -1;
    bool is_borrowed = false;  // The register is a pin's.
    bool is_lazy = false;      // It can be had from where it came.
    int32_t spill = -1;        // An offset in the frame.
    Value next_use = kNone;
  };

  int BankOf(Value value) const { return static_cast<int>(at(value).bank); }

  // The spaces with the most accesses keep their addresses in registers.
  void ChooseBases() {
    std::vector<int64_t> uses(function_.num_spaces);
    for (const Access& access : function_.accesses) {
      // The others mostly find the spaces, before any loop.
      if (!access.one_element) ++uses[access.range.space];
    }
    std::vector<Space> spaces(uses.size() - 1);
    std::iota(spaces.begin(), spaces.end(), kFrame + 1);
    std::ranges::stable_sort(spaces, std::greater(),
                             [&](Space space) { return uses[space]; });
    spaces.resize(
        std::min<size_t>(spaces.size(), function_.num_base_registers));
    bases_[kFrame] = Reg::RSP;
    for (size_t i = 0; i < spaces.size(); ++i) {
      bases_[spaces[i]] = kGeneralRegisters[i];
      free_[0] &= ~(1u << kGeneralRegisters[i]);
    }
  }

  Xbyak::Address HomeOf(Value value) {
    if (!places_[value].is_lazy) return ptr[rsp + places_[value].spill];
    if (!IsConstant(value)) return ptr[Locate(AccessOf(value))];
    uint64_t bits = at(value).immediate;
    if (at(value).width == 4) bits |= bits << 32;
    const auto [known, is_new] = pooled_.try_emplace(bits);
    if (is_new) {
      std::array<uint64_t, kWidestVector / 8> lanes;
      lanes.fill(bits);
      known->second = Pooled(lanes.data(), vector_bytes_).getDisp();
    }
    return ptr[r14 + known->second];
  }

  // Leaves the flags alone.
  void Fetch(Value value, int reg) {
    const Place& place = places_[value];
    const int width = at(value).width;
    if (at(value).bank == Bank::kGeneral) {
      const Xbyak::Reg32e to = General(reg, width);
      if (place.reg >= 0) return mov(to, General(place.reg, width));
      if (const std::optional<int32_t> number = ImmediateOf(value))
        return mov(to, width == 4 ? at(value).immediate : int64_t{*number});
      return mov(to, HomeOf(value));
    }
    const Xmm to = Vector(reg, VectorBytesOf(value));
    if (place.reg >= 0)
      return vmovaps(to, Vector(place.reg, VectorBytesOf(value)));
    if (IsConstant(value) && at(value).immediate == 0)
      return vxorps(to, to, to);
    if (at(value).lanes > 1 || !place.is_lazy || IsConstant(value))
      return vmovups(to, HomeOf(value));
    width == 4 ? vmovss(to, HomeOf(value)) : vmovsd(to, HomeOf(value));
  }

  int Own(Value value, int reg) {
    owners_[BankOf(value)][reg] = value;
    places_[value].reg = static_cast<int8_t>(reg);
    locked_[BankOf(value)] |= 1u << reg;
    return reg;
  }
  int Disown(Value value) {
    const int reg = static_cast<uint8_t>(std::exchange(places_[value].reg, -1));
    owners_[BankOf(value)][reg] = kNone;
    return reg;
  }

  int Use(Value value) {
    if (const int reg = places_[value].reg; reg >= 0) {
      locked_[BankOf(value)] |= 1u << reg;
      return reg;
    }
    const int reg = Take(at(value).bank);
    Fetch(value, reg);
    return Own(value, reg);
  }

  int Define() {
    for (const Value value : at(now_).arguments) {
      if (value != kNone && MayOverwrite(value))
        return Own(now_, Disown(value));
    }
    return Own(now_, Take(at(now_).bank));
  }

  int Take(Bank bank) {
    const int b = static_cast<int>(bank);
    if (free_[b] != 0) {
      const int reg = std::countr_zero(free_[b]);
      free_[b] &= free_[b] - 1;
      return reg;
    }
    Value victim = kNone;
    int64_t furthest = -1;
    for (int reg = 0; reg < std::ssize(owners_[b]); ++reg) {
      const Value value = owners_[b][reg];
      if (value == kNone || (locked_[b] >> reg & 1) != 0) continue;
      const Place& place = places_[value];
      // What needs no store is half as dear.
      const int64_t distance = int64_t{place.next_use - now_}
                               << (place.is_lazy || place.spill >= 0 ? 1 : 0);
      if (distance <= furthest) continue;
      furthest = distance;
      victim = value;
    }
    if (victim == kNone) throw Xbyak::Error(Xbyak::ERR_INTERNAL);
    Spill(victim);
    return Disown(victim);
  }

  void Spill(Value value) {
    Place& place = places_[value];
    if (place.is_lazy || place.spill >= 0) return;
    if (free_spills_.empty()) {
      free_spills_.push_back(static_cast<int32_t>(frame_bytes_));
      frame_bytes_ += vector_bytes_;
    }
    place.spill = free_spills_.back();
    free_spills_.pop_back();
    if (at(value).bank == Bank::kGeneral)
      return mov(HomeOf(value), General(place.reg, at(value).width));
    vmovups(HomeOf(value), Vector(place.reg, VectorBytesOf(value)));
  }

  std::vector<Place> places_;  // By value.
  // These three are by bank.
  std::array<std::array<Value, 32>, 2> owners_;
  std::array<uint32_t, 2> free_{};
  std::array<uint32_t, 2> locked_{};  // By the current instruction.
  std::vector<int32_t> free_spills_;
  std::map<uint64_t, size_t> pooled_;
  int64_t pool_bytes_ = 0;

 protected:
  std::vector<int> bases_;  // The register of each space, or -1.
  const int64_t bases_offset_;
  int64_t frame_bytes_;
};

}  // namespace thunkrt::generated

#endif  // THUNKRT_BACKENDS_GENERATED_REGISTERS_INL_H_
