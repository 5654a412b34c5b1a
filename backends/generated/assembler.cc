// Turns a function into x86-64 code. Values of one lane use only what AVX2 has,
// so that there is one way to assemble them.

#include <deque>
#include <functional>
#include <memory>
#include <utility>

#include "backends/generated/code.h"
#include "backends/highway/tile/kernel_table.h"

#if defined(__x86_64__)
#include "backends/generated/registers-inl.h"

namespace thunkrt::generated {
namespace {

using enum Op;

// On average, with spills and cold parts: ten times what is usual. Xbyak
// refuses to write more.
constexpr size_t kMostBytesPerInstruction = 64;
constexpr size_t kMostFixedBytes = 4096;
// A host's threads may have small stacks.
constexpr int64_t kLargestFrame = 32 << 10;
// The stack grows by no more than its guard page at a time.
constexpr int64_t kStackStep = 4096;
// Instructions between polls: some tens of microseconds.
constexpr int32_t kPollPeriod = 1 << 18;

class Assembler : public Registers {
 public:
  Assembler(Function& function, Code& code, size_t capacity)
      : Registers(function, code, capacity), labels_(function.pins.size()) {
    setDefaultJmpNEAR(true);
  }

  bool Run() {
    Xbyak::Label start;
    L(start);
    for (Value value = 0; value < std::ssize(lifetimes_.live); ++value) {
      if (!lifetimes_.live[value]) continue;
      Begin(value);
      Emit(at(value));
      End();
    }
    frame_bytes_ = RoundUp(frame_bytes_, kWidestVector);
    if (frame_bytes_ > kLargestFrame) return false;
    EmitExit();
    for (const std::function<void()>& emit : cold_) emit();
    if (calls_helpers_) EmitHelperCall();
    // Only now is the frame's size known.
    align(16);
    code_.entry = getSize();
    EmitEntry();
    jmp(start);
    return !hasUndefinedLabel();
  }

 private:
  using Address = Xbyak::Address;
  using Operand = Xbyak::Operand;
  using Reg32e = Xbyak::Reg32e;
  using Binary = void (CodeGenerator::*)(const Xmm&, const Operand&,
                                         const Operand&);
  using Ternary = void (CodeGenerator::*)(const Xmm&, const Xmm&,
                                          const Operand&);

  bool is_scalar() const { return at(now_).lanes == 1; }
  bool has_avx512() const { return function_.has_avx512; }
  Value argument(int position) const { return at(now_).arguments[position]; }
  // Of the forms for vectors of 32 and 64 bits, and for such scalars.
  template <typename Form>
  Form ForFloats(int width, Form ps, Form pd, Form ss, Form sd) const {
    if (is_scalar()) return width == 4 ? ss : sd;
    return width == 4 ? ps : pd;
  }

  void Emit(const Instruction& instruction) {
    const auto [a, b, c, d] = instruction.arguments;
    const auto space = static_cast<Space>(instruction.immediate);
    switch (instruction.op) {
      case kConstant:
        return;
      case kLoad:
        return EmitLoad(instruction);
      case kStore:
        return EmitStore(instruction);
      case kBase:
        if (bases_[space] < 0) return mov(GeneralOut(), BaseCell(space));
        return mov(GeneralOut(), General(bases_[space], 8));
      case kSetBase:
        if (bases_[space] < 0) return mov(BaseCell(space), GeneralIn(a));
        return mov(General(bases_[space], 8), *Anywhere(a));
      case kMove:
        return EmitMove(instruction);
      case kSplat:
        return EmitSplat(instruction);
      case kHelper:
      case kPatch:
        return EmitHelper(instruction);
      default:
        if (HasEffect(instruction.op)) return EmitControl(instruction);
        if (instruction.op >= kSignExtend && instruction.op <= kTruncate)
          return EmitResize(instruction);
        if (instruction.op >= kToFloat && instruction.op <= kToHalf)
          return EmitConversion(instruction);
        if (instruction.bank == Bank::kGeneral) return EmitGeneral(instruction);
        return EmitVector(instruction);
    }
  }

  // Memory.

  void LoadGeneral(int reg, const Xbyak::RegExp& from, int bytes) {
    if (bytes == 1) return movzx(General(reg, 4), byte[from]);
    if (bytes == 2) return movzx(General(reg, 4), word[from]);
    mov(General(reg, bytes), ptr[from]);
  }

  void StoreGeneral(const Xbyak::RegExp& to, int reg, int bytes) {
    mov(ptr[to], General(reg, 8).changeBit(8 * bytes));
  }

  void LoadVector(const Xmm& to, const Xbyak::RegExp& from, int bytes,
                  int lanes, bool one_element) {
    if (lanes == 1)
      return bytes == 4 ? vmovss(to, ptr[from]) : vmovsd(to, ptr[from]);
    if (one_element && bytes == 4) return vbroadcastss(to, ptr[from]);
    if (one_element) return vpbroadcastq(to, ptr[from]);
    if (bytes == 1) return vpmovzxbd(to, ptr[from]);
    if (bytes == 2) return vpmovzxwd(to, ptr[from]);
    vmovups(to, ptr[from]);
  }

  // Leaves the low half of each lane in the scratch register.
  Xmm PackWords(const Xmm& lanes) {
    const Xmm words = Vector(scratch_, lanes.getBit() / 16);
    if (has_avx512()) {
      vpmovdw(words, lanes);
    } else if (lanes.isYMM()) {
      vextracti128(words, Xbyak::Ymm(lanes.getIdx()), 1);
      vpackusdw(words, Xmm(lanes.getIdx()), words);
    } else {
      vpackusdw(words, lanes, lanes);
    }
    return words;
  }

  void StoreVector(const Xbyak::RegExp& to, const Xmm& from, int bytes,
                   int lanes, bool one_element) {
    if (lanes == 1 || one_element) {
      const Xmm low(from.getIdx());
      return bytes == 4 ? vmovss(ptr[to], low) : vmovsd(ptr[to], low);
    }
    if (bytes >= 4) return vmovups(ptr[to], from);
    if (has_avx512())
      return bytes == 1 ? vpmovdb(ptr[to], from) : vpmovdw(ptr[to], from);
    const Xmm packed = PackWords(from);
    if (bytes == 1) vpackuswb(packed, packed, packed);
    const int total = bytes * lanes;
    if (total == 4) return vmovd(ptr[to], packed);
    total == 8 ? vmovq(ptr[to], packed) : vmovups(ptr[to], packed);
  }

  void LoadInto(int reg, Value load, const Xbyak::RegExp& from) {
    const Access& access = AccessOf(load);
    if (at(load).bank == Bank::kGeneral)
      return LoadGeneral(reg, from, access.element_bytes);
    LoadVector(Vector(reg, VectorBytesOf(load)), from, access.element_bytes,
               at(load).lanes, access.one_element);
  }

  void StoreFrom(int reg, Value touch, const Xbyak::RegExp& to) {
    const Access& access = AccessOf(touch);
    if (at(touch).bank == Bank::kGeneral)
      return StoreGeneral(to, reg, access.element_bytes);
    StoreVector(to, Vector(reg, VectorBytesOf(touch)), access.element_bytes,
                at(touch).lanes, access.one_element);
  }

  // Of a value shaped like the current instruction's.
  void CopyRegister(Bank to_bank, int to, Bank from_bank, int from) {
    const int width = at(now_).width;
    const int bytes = VectorBytesOf(now_);
    if (to_bank == from_bank) {
      if (to_bank == Bank::kGeneral)
        return mov(General(to, width), General(from, width));
      return vmovaps(Vector(to, bytes), Vector(from, bytes));
    }
    if (to_bank == Bank::kGeneral) {
      return width == 4 ? vmovd(Xbyak::Reg32(to), Xmm(from))
                        : vmovq(Xbyak::Reg64(to), Xmm(from));
    }
    width == 4 ? vmovd(Xmm(to), Xbyak::Reg32(from))
               : vmovq(Xmm(to), Xbyak::Reg64(from));
    if (is_scalar()) return;
    width == 4 ? vpbroadcastd(Vector(to, bytes), Xmm(to))
               : vpbroadcastq(Vector(to, bytes), Xmm(to));
  }

  int AnyIn(Value value) {
    return at(value).bank == Bank::kGeneral ? GeneralIn(value).getIdx()
                                            : VectorIn(value).getIdx();
  }
  int AnyOut() { return GeneralOut().getIdx(); }

  void EmitMove(const Instruction& move) {
    const int from = AnyIn(argument(0));
    CopyRegister(move.bank, AnyOut(), at(argument(0)).bank, from);
  }

  void EmitSplat(const Instruction& splat) {
    const Source one = Anywhere(argument(0), /*whole=*/false);
    splat.width == 4 ? vbroadcastss(VectorOut(), *one)
                     : vpbroadcastq(VectorOut(), *one);
  }

  void EmitLoad(const Instruction& load) {
    if (Defer()) return;
    const Access& access = AccessOf(now_);
    if (access.pin >= 0)
      return CopyRegister(load.bank, AnyOut(), load.bank, pinned_[access.pin]);
    const Xbyak::RegExp from = Locate(access, argument(0));
    LoadInto(AnyOut(), now_, from);
  }

  void EmitStore(const Instruction& store) {
    const Access& access = AccessOf(now_);
    const int from = AnyIn(argument(1));
    if (access.pin < 0)
      return StoreFrom(from, now_, Locate(access, argument(0)));
    CopyRegister(at((*pins_)[access.pin]).bank, pinned_[access.pin], store.bank,
                 from);
  }

  // One integer.

  void EmitTest(const Instruction& test) {
    const Reg32e a = GeneralIn(test.arguments[0]);
    const std::optional<int32_t> number = ImmediateOf(test.arguments[1]);
    if (number) return cmp(a, *number);
    cmp(a, *Anywhere(test.arguments[1]));
  }

  // The low half of the opcodes that look at the flags.
  static int CodeOf(Condition condition) {
    constexpr int kCodes[] = {0x4, 0x5, 0xC, 0xE, 0x2, 0x6};
    return kCodes[static_cast<int>(condition)];
  }

  void EmitMask(const Instruction& compare) {
    if (compare.condition == Condition::kLess &&
        ImmediateOf(argument(1)) == 0) {
      return sar(General(OutFrom(argument(0)), compare.width),
                 8 * compare.width - 1);
    }
    xor_(eax, eax);
    EmitTest(compare);
    db(0x0F), db(0x90 | CodeOf(compare.condition)), db(0xC0);  // setcc al
    const Reg32e out = GeneralOut();
    mov(out, General(Reg::RAX, compare.width));
    neg(out);
  }

  void EmitChoice(const Instruction& choose) {
    using Move = void (CodeGenerator::*)(const Reg&, const Operand&);
    constexpr Move kMoves[] = {&CodeGenerator::cmove, &CodeGenerator::cmovne,
                               &CodeGenerator::cmovl, &CodeGenerator::cmovle,
                               &CodeGenerator::cmovb, &CodeGenerator::cmovbe};
    EmitTest(choose);
    const Source on_true = Anywhere(argument(2));
    (this->*kMoves[static_cast<int>(choose.condition)])(
        General(OutFrom(argument(3)), choose.width), *on_true);
  }

  void EmitShift(const Instruction& shift) {
    const std::optional<int32_t> count = ImmediateOf(argument(1));
    if (count && shift.op != kRotateLeft) {
      const Reg32e out = General(OutFrom(argument(0)), shift.width);
      if (shift.op == kShiftLeft) return shl(out, *count);
      return shift.op == kShiftRight ? shr(out, *count) : sar(out, *count);
    }
    const Reg32e a = GeneralIn(argument(0));
    if (count) return rorx(GeneralOut(), a, 8 * shift.width - *count);
    const Reg32e b = GeneralIn(argument(1));
    if (shift.op == kShiftLeft) return shlx(GeneralOut(), a, b);
    shift.op == kShiftRight ? shrx(GeneralOut(), a, b)
                            : sarx(GeneralOut(), a, b);
  }

  void EmitDivision(const Instruction& divide) {
    const Reg32e quotient = General(Reg::RAX, divide.width);
    const Reg32e divisor = GeneralIn(argument(1));
    mov(quotient, *Anywhere(argument(0)));
    if (divide.op == kDivide) {
      xor_(edx, edx);
      div(divisor);
    } else {
      divide.width == 4 ? cdq() : cqo();
      idiv(divisor);
    }
    mov(GeneralOut(), quotient);
  }

  template <typename Right>
  void Combine(Op op, const Reg32e& out, const Right& right) {
    if (op == kAdd) return add(out, right);
    if (op == kSubtract) return sub(out, right);
    if (op == kAnd) return and_(out, right);
    op == kOr ? or_(out, right) : xor_(out, right);
  }

  void EmitGeneral(const Instruction& instruction) {
    const Op op = instruction.op;
    if (op == kCompare) return EmitMask(instruction);
    if (op == kChoose) return EmitChoice(instruction);
    if (op >= kDivide) return EmitDivision(instruction);
    if (op >= kShiftLeft) return EmitShift(instruction);
    Value a = argument(0), b = argument(1);
    if (const std::optional<int32_t> number = ImmediateOf(b)) {
      if (op == kMultiply || (op == kAdd && !MayOverwrite(a))) {
        const Reg32e in = GeneralIn(a);
        if (op == kMultiply) return imul(GeneralOut(), in, *number);
        return lea(GeneralOut(), ptr[Xbyak::Reg64(in.getIdx()) + *number]);
      }
      return Combine(op, General(OutFrom(a), instruction.width), *number);
    }
    if (op != kSubtract && !MayOverwrite(a) && MayOverwrite(b)) std::swap(a, b);
    const Source right = Anywhere(b);
    const Reg32e out = General(OutFrom(a), instruction.width);
    op == kMultiply ? imul(out, *right) : Combine(op, out, *right);
  }

  // Conversions.

  void EmitResize(const Instruction& resize) {
    if (resize.bank == Bank::kGeneral) {
      const Reg32e in = General(AnyIn(argument(0)), 4);
      if (resize.op == kSignExtend) return movsxd(Xbyak::Reg64(AnyOut()), in);
      return mov(General(AnyOut(), 4), in);
    }
    const Xmm in = VectorIn(argument(0));
    const Xmm out = VectorOut();
    if (resize.op == kSignExtend) return vpmovsxdq(out, in);
    if (resize.op == kZeroExtend) return vpmovzxdq(out, in);
    if (is_scalar()) return vmovaps(out, in);
    if (has_avx512()) return vpmovqd(out, in);
    vextractf128(Xmm(scratch_), Xbyak::Ymm(in.getIdx()), 1);
    vshufps(out, Xmm(in.getIdx()), Xmm(scratch_), 0x88);  // The even lanes.
  }

  void EmitScalarConversion(const Instruction& convert, bool from_wide) {
    const bool to_wide = convert.width == 8;
    if (convert.op == kToFloat) {
      const Reg32e in = GeneralIn(argument(0));
      const Xmm out = VectorOut();
      vxorps(out, out, out);  // Or it would wait for what the register held.
      return to_wide ? vcvtsi2sd(out, out, in) : vcvtsi2ss(out, out, in);
    }
    const Xmm in = VectorIn(argument(0));
    if (convert.op == kToInteger) {
      const auto truncate = [&](const auto& out) {
        from_wide ? vcvttsd2si(out, in) : vcvttss2si(out, in);
      };
      return to_wide ? truncate(Xbyak::Reg64(AnyOut()))
                     : truncate(Xbyak::Reg32(AnyOut()));
    }
    to_wide ? vcvtss2sd(VectorOut(), in, in) : vcvtsd2ss(VectorOut(), in, in);
  }

  void EmitConversion(const Instruction& convert) {
    const bool from_wide = at(argument(0)).width == 8;
    const bool to_wide = convert.width == 8;
    if (is_scalar() && convert.op <= kResizeFloat)
      return EmitScalarConversion(convert, from_wide);
    const Xmm in = VectorIn(argument(0));
    const Xmm out = VectorOut();
    switch (convert.op) {
      case kToFloat:
        if (from_wide) return vcvtqq2pd(out, in);
        return to_wide ? vcvtdq2pd(out, in) : vcvtdq2ps(out, in);
      case kToInteger:
        if (to_wide) return vcvttpd2qq(out, in);
        return from_wide ? vcvttpd2dq(out, in) : vcvttps2dq(out, in);
      case kResizeFloat:
        return to_wide ? vcvtps2pd(out, in) : vcvtpd2ps(out, in);
      case kFromHalf:
        return vcvtph2ps(out, PackWords(in));
      default:
        const Xmm halves = Vector(scratch_, in.getBit() / 16);
        vcvtps2ph(halves, in, kToEven);
        return vpmovzxwd(out, halves);
    }
  }

  // Vectors, and single floats.

  template <typename Form>
  void EmitBinary(Form form, bool whole = true) {
    const Xmm a = VectorIn(argument(0));
    const Source b = Anywhere(argument(1), whole);
    (this->*form)(VectorOut(), a, *b);
  }

  void EmitFloats(Binary ps, Binary pd, Binary ss, Binary sd) {
    EmitBinary(ForFloats(at(now_).width, ps, pd, ss, sd), /*whole=*/false);
  }

  // The result takes the place of a factor if that dies, or else of the addend.
  void EmitFused(const Instruction& fused) {
    using G = CodeGenerator;
    constexpr Ternary kForms[3][2][4] = {
        {{&G::vfmadd213ps, &G::vfmadd213pd, &G::vfmadd213ss, &G::vfmadd213sd},
         {&G::vfmadd231ps, &G::vfmadd231pd, &G::vfmadd231ss, &G::vfmadd231sd}},
        {{&G::vfmsub213ps, &G::vfmsub213pd, &G::vfmsub213ss, &G::vfmsub213sd},
         {&G::vfmsub231ps, &G::vfmsub231pd, &G::vfmsub231ss, &G::vfmsub231sd}},
        {{&G::vfnmadd213ps, &G::vfnmadd213pd, &G::vfnmadd213ss,
          &G::vfnmadd213sd},
         {&G::vfnmadd231ps, &G::vfnmadd231pd, &G::vfnmadd231ss,
          &G::vfnmadd231sd}}};
    auto [a, b, c, unused] = fused.arguments;
    if (!MayOverwrite(a) && MayOverwrite(b)) std::swap(a, b);
    const bool over_addend = MayOverwrite(c) || !MayOverwrite(a);
    const Xmm factor = VectorIn(over_addend ? a : b);
    const Source last = Anywhere(over_addend ? b : c, /*whole=*/false);
    const Xmm out = Vector(OutFrom(over_addend ? c : a), VectorBytesOf(now_));
    const Ternary* forms =
        kForms[static_cast<int>(fused.op) - static_cast<int>(kMulAdd)]
              [over_addend ? 1 : 0];
    (this->*ForFloats(fused.width, forms[0], forms[1], forms[2], forms[3]))(
        out, factor, *last);
  }

  void EmitVectorShift(const Instruction& shift) {
    using G = CodeGenerator;
    const bool wide = shift.width == 8;
    if (!IsConstant(argument(1))) {
      if (shift.op == kShiftLeft)
        return EmitBinary(wide ? &G::vpsllvq : &G::vpsllvd);
      if (shift.op == kShiftRight)
        return EmitBinary(wide ? &G::vpsrlvq : &G::vpsrlvd);
      return EmitBinary(wide ? &G::vpsravq : &G::vpsravd);
    }
    const auto count = static_cast<uint8_t>(at(argument(1)).immediate);
    const Xmm in = VectorIn(argument(0));
    const Xmm out = VectorOut();
    if (shift.op == kShiftLeft)
      return wide ? vpsllq(out, in, count) : vpslld(out, in, count);
    if (shift.op == kShiftRight)
      return wide ? vpsrlq(out, in, count) : vpsrld(out, in, count);
    if (shift.op == kShiftRightSigned)
      return wide ? vpsraq(out, in, count) : vpsrad(out, in, count);
    wide ? vprolq(out, in, count) : vprold(out, in, count);
  }

  static uint8_t PredicateOf(Condition condition) {
    constexpr uint8_t kPredicates[] = {0, 4, 1, 2, 1, 2, 0, 4, 0x11, 0x12, 3};
    return kPredicates[static_cast<int>(condition)];
  }

  void CompareIntoK1(Condition condition) {
    const bool wide = at(argument(0)).width == 8;
    const Xmm a = VectorIn(argument(0));
    const Source b = Anywhere(argument(1));
    const uint8_t predicate = PredicateOf(condition);
    if (OnFloats(condition))
      return wide ? vcmppd(k1, a, *b, predicate) : vcmpps(k1, a, *b, predicate);
    if (condition >= Condition::kBelow) {
      return wide ? vpcmpuq(k1, a, *b, predicate)
                  : vpcmpud(k1, a, *b, predicate);
    }
    wide ? vpcmpq(k1, a, *b, predicate) : vpcmpd(k1, a, *b, predicate);
  }

  void EmitVectorMask(const Instruction& compare) {
    const bool wide = compare.width == 8;
    const Condition condition = compare.condition;
    if (has_avx512()) {
      CompareIntoK1(condition);
      return wide ? vpmovm2q(VectorOut(), k1) : vpmovm2d(VectorOut(), k1);
    }
    // There is only "greater" for integers.
    const int first = condition == Condition::kLess ? 1 : 0;
    const Xmm a = VectorIn(argument(first));
    const Source b = Anywhere(argument(1 - first), !OnFloats(condition));
    const Xmm out = VectorOut();
    if (condition == Condition::kEqual)
      return wide ? vpcmpeqq(out, a, *b) : vpcmpeqd(out, a, *b);
    if (condition == Condition::kLess)
      return wide ? vpcmpgtq(out, a, *b) : vpcmpgtd(out, a, *b);
    const uint8_t predicate = PredicateOf(condition);
    if (is_scalar()) {
      return wide ? vcmpsd(out, a, *b, predicate)
                  : vcmpss(out, a, *b, predicate);
    }
    wide ? vcmppd(out, a, *b, predicate) : vcmpps(out, a, *b, predicate);
  }

  void EmitVectorChoice(const Instruction& choose) {
    CompareIntoK1(choose.condition);
    const Xmm on_false = VectorIn(argument(3));
    const Source on_true = Anywhere(argument(2));
    choose.width == 8 ? vblendmpd(VectorOut() | k1, on_false, *on_true)
                      : vblendmps(VectorOut() | k1, on_false, *on_true);
  }

  void EmitBlend(const Instruction& blend) {
    constexpr uint8_t kIfThenElse = 0xCA;
    if (has_avx512()) {
      const Xmm on_true = VectorIn(argument(1));
      const Source on_false = Anywhere(argument(2));
      return vpternlogd(Vector(OutFrom(argument(0)), VectorBytesOf(now_)),
                        on_true, *on_false, kIfThenElse);
    }
    const Xmm mask = VectorIn(argument(0));
    const Xmm on_false = VectorIn(argument(2));
    const Source on_true = Anywhere(argument(1));
    blend.width == 8 ? vblendvpd(VectorOut(), on_false, *on_true, mask)
                     : vblendvps(VectorOut(), on_false, *on_true, mask);
  }

  void EmitUnary(const Instruction& unary) {
    const bool wide = unary.width == 8;
    const Xmm in = VectorIn(argument(0));
    const Xmm out = VectorOut();
    if (unary.op == kSqrt) {
      if (is_scalar())
        return wide ? vsqrtsd(out, in, in) : vsqrtss(out, in, in);
      return wide ? vsqrtpd(out, in) : vsqrtps(out, in);
    }
    const uint8_t mode = unary.immediate | 8;  // Without raising "inexact".
    if (is_scalar())
      return wide ? vroundsd(out, in, in, mode) : vroundss(out, in, in, mode);
    if (has_avx512())
      return wide ? vrndscalepd(out, in, mode) : vrndscaleps(out, in, mode);
    wide ? vroundpd(out, in, mode) : vroundps(out, in, mode);
  }

  // Both count in lanes of 32 bits.
  void EmitLanes(const Instruction& instruction) {
    const uint32_t parts = instruction.width / 4;
    std::array<uint32_t, kWidestVector / 4> numbers;
    for (uint32_t i = 0; i < numbers.size(); ++i) {
      numbers[i] =
          instruction.op == kExchange
              ? i ^ static_cast<uint32_t>(instruction.immediate * parts)
              : (i % parts == 0 ? i / parts : 0);
    }
    const Address table = Pooled(numbers.data(), vector_bytes_);
    if (instruction.op == kLaneNumbers) return vmovups(VectorOut(), table);
    const auto whole = [&](int reg) {
      return Xbyak::Ymm(reg, has_avx512() ? Operand::ZMM : Operand::YMM,
                        8 * vector_bytes_);
    };
    const int in = AnyIn(argument(0));
    vmovups(whole(scratch_), table);
    vpermps(whole(AnyOut()), whole(scratch_), whole(in));
  }

  void EmitVector(const Instruction& instruction) {
    using G = CodeGenerator;
    const bool wide = instruction.width == 8;
    switch (instruction.op) {
      case kAdd:
        return EmitBinary<Ternary>(wide ? Ternary{&G::vpaddq}
                                        : Ternary{&G::vpaddd});
      case kSubtract:
        return EmitBinary<Ternary>(wide ? Ternary{&G::vpsubq}
                                        : Ternary{&G::vpsubd});
      case kMultiply:
        return EmitBinary(wide ? &G::vpmullq : &G::vpmulld);
      case kAnd:
        return EmitBinary(&G::vandps);
      case kOr:
        return EmitBinary(&G::vorps);
      case kXor:
        return EmitBinary(&G::vxorps);
      case kFloatAdd:
        return EmitFloats(&G::vaddps, &G::vaddpd, &G::vaddss, &G::vaddsd);
      case kFloatSubtract:
        return EmitFloats(&G::vsubps, &G::vsubpd, &G::vsubss, &G::vsubsd);
      case kFloatMultiply:
        return EmitFloats(&G::vmulps, &G::vmulpd, &G::vmulss, &G::vmulsd);
      case kFloatDivide:
        return EmitFloats(&G::vdivps, &G::vdivpd, &G::vdivss, &G::vdivsd);
      case kLesser:
        return EmitFloats(&G::vminps, &G::vminpd, &G::vminss, &G::vminsd);
      case kGreater:
        return EmitFloats(&G::vmaxps, &G::vmaxpd, &G::vmaxss, &G::vmaxsd);
      case kSqrt:
      case kRound:
        return EmitUnary(instruction);
      case kMulAdd:
      case kMulSub:
      case kNegMulAdd:
        return EmitFused(instruction);
      case kCompare:
        return EmitVectorMask(instruction);
      case kChoose:
        return EmitVectorChoice(instruction);
      case kBlend:
        return EmitBlend(instruction);
      case kLaneNumbers:
      case kExchange:
        return EmitLanes(instruction);
      default:
        return EmitVectorShift(instruction);
    }
  }

  // Helpers.

  // Or the SSE code that follows would be slow.
  void ClearUpperHalves() {
    if (function_.has_several_lanes) vzeroupper();
  }

  Xbyak::RegExp HelperCell(int position) const {
    return rsp + kHelperArea + position * kWidestVector;
  }
  void PassToHelper(Value value, int reg, int position) {
    if (at(value).bank == Bank::kGeneral)
      return StoreGeneral(HelperCell(position), reg, at(value).width);
    vmovups(ptr[HelperCell(position)], Vector(reg, VectorBytesOf(value)));
  }
  // Every register but the scratch ones is kept.
  void CallHelper(const Helper& helper) {
    mov(rax, reinterpret_cast<uintptr_t>(helper.function));
    mov(rdx, reinterpret_cast<uintptr_t>(helper.detail));
    call(helper_call_);
  }

  // Jumps to `body` by `jump`, and comes back after it.
  void Detour(void (CodeGenerator::*jump)(const Xbyak::Label&, LabelType),
              std::function<void()> body) {
    Xbyak::Label& there = detour_labels_.emplace_back();
    Xbyak::Label& back = detour_labels_.emplace_back();
    (this->*jump)(there, T_NEAR);
    L(back);
    calls_helpers_ = true;
    cold_.emplace_back([this, &there, &back, body = std::move(body)] {
      L(there);
      body();
      jmp(back);
    });
  }

  void EmitPatch(const Instruction& patch, const Helper& helper) {
    const auto [usual, unusual, a, b] = patch.arguments;
    const Xmm mask = VectorIn(unusual);
    const std::array<int, 2> in = {AnyIn(a), b == kNone ? -1 : AnyIn(b)};
    if (is_scalar()) {
      vmovd(eax, mask);
      test(eax, eax);
    } else if (has_avx512()) {
      vptestmd(k1, mask, mask);
      kortestw(k1, k1);
    } else {
      vtestps(mask, mask);
    }
    const Xmm out = Vector(OutFrom(usual), VectorBytesOf(now_));
    Detour(&CodeGenerator::jnz, [this, &patch, &helper, in, out] {
      for (int i = 0; i < 2 && in[i] >= 0; ++i)
        PassToHelper(patch.arguments[2 + i], in[i], 1 + i);
      CallHelper(helper);
      vmovups(out, ptr[HelperCell(0)]);
    });
  }

  void EmitHelper(const Instruction& instruction) {
    const Helper& helper = function_.helpers[instruction.immediate];
    if (instruction.op == kPatch) return EmitPatch(instruction, helper);
    for (int i = 0; i < 4 && argument(i) != kNone; ++i)
      PassToHelper(argument(i), AnyIn(argument(i)), 1 + i);
    calls_helpers_ = true;
    CallHelper(helper);
    if (instruction.bank == Bank::kGeneral)
      return LoadGeneral(AnyOut(), HelperCell(0), helper.result_bytes);
    LoadVector(VectorOut(), HelperCell(0), helper.result_bytes,
               instruction.lanes, false);
  }

  void EmitHelperCall() {
    const std::array saved = {rcx, rsi, rdi, r8, r9, r10, r11};
    const int64_t bytes = RoundUp(scratch_ * vector_bytes_, 16);
    const auto home = [&](int reg) { return ptr[rsp + reg * vector_bytes_]; };
    L(helper_call_);
    // With the return address, they leave the stack aligned.
    for (const Xbyak::Reg64& reg : saved) push(reg);
    mov(rdi, rdx);
    lea(rsi, ptr[rsp + 8 * (saved.size() + 1)]);
    sub(rsp, bytes);
    for (int reg = 0; reg < scratch_; ++reg)
      vmovups(home(reg), Vector(reg, vector_bytes_));
    ClearUpperHalves();
    call(rax);
    for (int reg = 0; reg < scratch_; ++reg)
      vmovups(Vector(reg, vector_bytes_), home(reg));
    add(rsp, bytes);
    for (size_t i = saved.size(); i-- > 0;) pop(saved[i]);
    ret();
  }

  // Control flow.

  void EmitBranch(const Instruction& branch) {
    const Xbyak::Label& label = labels_[branch.immediate];
    if (argument(0) == kNone) return jmp(label);
    EmitTest(branch);
    switch (branch.condition) {
      case Condition::kEqual:
        return je(label);
      case Condition::kNotEqual:
        return jne(label);
      case Condition::kLess:
        return jl(label);
      case Condition::kLessEqual:
        return jle(label);
      case Condition::kBelow:
        return jb(label);
      default:
        return jbe(label);
    }
  }

  void StopIfFailed() {
    test(al, al);
    jz(exit_);
  }

  void EmitControl(const Instruction& control) {
    switch (control.op) {
      case kCall: {
        const Helper& helper = function_.helpers[control.immediate];
        mov(rax, reinterpret_cast<uintptr_t>(helper.function));
        mov(rdi, reinterpret_cast<uintptr_t>(helper.detail));
        mov(rsi, rsp);
        ClearUpperHalves();
        call(rax);
        return StopIfFailed();
      }
      case kPoll:
        sub(r15d, *ImmediateOf(argument(0)));
        return Detour(&CodeGenerator::js, [this, &control] {
          mov(r15d, kPollPeriod);
          CallHelper(function_.helpers[control.immediate]);
          StopIfFailed();
        });
      case kLoop:
        pins_ = &function_.pins[control.immediate];
        for (const Value load : *pins_) {
          pinned_.push_back(Reserve(at(load).bank));
          LoadInto(pinned_.back(), load, Locate(AccessOf(load)));
        }
        align(16);
        [[fallthrough]];
      case kLabel:
        return L(labels_[control.immediate]);
      case kBranch:
        return EmitBranch(control);
      default:
        EmitBranch(control);
        for (size_t i = 0; i < pinned_.size(); ++i) {
          const Value load = (*pins_)[i];
          StoreFrom(pinned_[i], load, Locate(AccessOf(load)));
          Release(at(load).bank, pinned_[i]);
        }
        pinned_.clear();
    }
  }

  std::array<Xbyak::Reg64, 6> Preserved() const {
    return {rbx, rbp, r12, r13, r14, r15};
  }

  // The caller's stack pointer lies just above the frame.
  void EmitEntry() {
    endbr64();
    for (const Xbyak::Reg64& reg : Preserved()) push(reg);
    mov(rax, rsp);
    and_(rsp, -kWidestVector);
    for (int64_t left = frame_bytes_ + kWidestVector; left > 0;
         left -= kStackStep) {
      sub(rsp, std::min(left, kStackStep));
      mov(ptr[rsp], rdi);
    }
    mov(ptr[rsp + frame_bytes_], rax);
    mov(ptr[rsp + 8], rsi);
    mov(ptr[rsp + 16], rdx);
    mov(ptr[rsp + 24], rcx);
    mov(r14, reinterpret_cast<uintptr_t>(code_.constants.data()));
    mov(r15d, kPollPeriod);
  }

  void EmitExit() {
    mov(eax, 1);
    L(exit_);
    ClearUpperHalves();
    mov(rsp, ptr[rsp + frame_bytes_]);
    const std::array preserved = Preserved();
    for (size_t i = preserved.size(); i-- > 0;) pop(preserved[i]);
    ret();
  }

  std::vector<Xbyak::Label> labels_;
  std::deque<Xbyak::Label> detour_labels_;
  Xbyak::Label exit_;
  Xbyak::Label helper_call_;
  std::vector<std::function<void()>> cold_;  // What follows the exit.
  bool calls_helpers_ = false;
  const std::vector<Value>* pins_ = nullptr;  // Of the current loop.
};

}  // namespace

bool IsEnabled(const ThunkSettings& settings) {
  return settings.backend != Backend::kHighway && tile::VectorBytes() >= 32 &&
         !CodePages::AreForbidden();
}

std::shared_ptr<const Code> Assemble(Function function, std::string_view name) {
  const size_t capacity =
      kMostFixedBytes + kMostBytesPerInstruction * function.instructions.size();
  const auto code = std::make_shared<Code>(capacity);
  if (code->pages.data() == nullptr) return nullptr;
  try {
    Assembler assembler(function, *code, capacity);
    if (!assembler.Run() || !code->pages.Seal(assembler.getSize(), name))
      return nullptr;
  } catch (const Xbyak::Error&) {
    return nullptr;
  }
  code->details = std::move(function.details);
  return code;
}

}  // namespace thunkrt::generated

#else

namespace thunkrt::generated {

bool IsEnabled(const ThunkSettings&) { return false; }

std::shared_ptr<const Code> Assemble(Function, std::string_view) {
  return nullptr;
}

}  // namespace thunkrt::generated

#endif
