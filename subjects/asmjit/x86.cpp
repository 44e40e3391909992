// The instructions of x86-64. An integer has a virtual register of its own size.

#include <asmjit/x86.h>

#include <algorithm>
#include <stdexcept>
#include <string>

#include "lowering.h"

using namespace asmjit;
using x86::CondCode;
using x86::Gp;
using x86::Xmm;
namespace Inst = x86::Inst;

namespace {

Flags flagsFor(CondCode code) {
  return {static_cast<uint8_t>(code)};
}

CondCode codeOf(Flags flags) {
  return static_cast<CondCode>(flags.code);
}

// The code runs on this machine, so it must keep to what this CPU has.
Extensions hostExtensions() {
  const auto& host = CpuInfo::host().features().x86();
  if (!host.hasAVX2() || !host.hasBMI() || !host.hasBMI2() || !host.hasLZCNT()) {
    return Extensions::Sse42;
  }
  const bool hasAvx512 = host.hasAVX512_VL() && host.hasAVX512_BW() && host.hasAVX512_DQ();
  return hasAvx512 ? Extensions::Avx512 : Extensions::Avx2;
}

// The ending of a float instruction for the whole register: `ps` or `pd`.
std::string packed(ValueType type) {
  return type.laneBits == 32 ? "ps" : "pd";
}

// The ending of an instruction that works on exactly this type.
std::string ending(ValueType type) {
  if (type.kind == ValueType::Integer) return {"bwdq"[Support::ctz(type.lane().bytes())]};
  if (type.isVector()) return packed(type);
  return type.laneBits == 32 ? "ss" : "sd";
}

class X86Lowering final : public Lowering {
 public:
  X86Lowering(CodeHolder& code, Function& function, const Options& options)
      : Lowering(function, options),
        cc(&code),
        extensions(std::min(options.extensions, hostExtensions())) {}

  BaseCompiler& compiler() override { return cc; }

 private:
  // BMI1, BMI2 and LZCNT come with it.
  bool hasAvx2() const { return extensions >= Extensions::Avx2; }

  void setUpFrame(FuncFrame& frame) override {
    if (hasAvx2()) frame.setAvxEnabled();
    if (extensions == Extensions::Avx512) frame.setAvx512Enabled();
  }

  // Operands

  TypeId registerType(ValueType type) const override {
    const bool isSingle = type.laneBits == 32;
    if (type.kind == ValueType::Float) {
      if (type.isVector()) return isSingle ? TypeId::kFloat32x4 : TypeId::kFloat64x2;
      return isSingle ? TypeId::kFloat32x1 : TypeId::kFloat64x1;
    }
    switch (type.bytes()) {
      case 1: return TypeId::kInt8;
      case 2: return TypeId::kInt16;
      case 4: return TypeId::kInt32;
      case 8: return TypeId::kInt64;
      default: return TypeId::kInt32x4;
    }
  }

  Gp gp(ValueId id) { return registerOf(id).as<Gp>(); }
  Xmm xmm(ValueId id) { return registerOf(id).as<Xmm>(); }

  static Gp resized(const Gp& reg, ValueType type) {
    switch (type.bytes()) {
      case 1: return reg.r8();
      case 2: return reg.r16();
      case 4: return reg.r32();
      default: return reg.r64();
    }
  }

  // For instructions that have no form for bytes. The extra bits are garbage.
  static Gp atLeast16(const Gp& reg) { return reg.size() == 1 ? Gp(reg.r32()) : reg; }

  Operand registerOrMemory(ValueId id) {
    if (valueOf(id).bits && options.constants == Constants::Pool) return inPool(valueOf(id));
    return registerOf(id);
  }

  Operand registerOrImmediate(ValueId id) {
    const auto number = immediate(id);
    if (number && Support::isInt32(*number)) return Imm(*number);
    return registerOf(id);
  }

  Operand anyOperand(ValueId id) {
    return options.constants == Constants::Pool ? registerOrMemory(id) : registerOrImmediate(id);
  }

  x86::Mem place(const Op& op, ValueType type) {
    return x86::ptr(gp(op.args[0]), op.offset, type.bytes());
  }

  // The instruction with this name in SSE, or its counterpart in AVX.
  InstId simd(const std::string& name) const {
    const std::string chosen = hasAvx2() ? 'v' + name : name;
    return InstAPI::stringToInstId(Arch::kX64, chosen.data(), chosen.size());
  }

  InstId unalignedMove(ValueType type) const {
    if (!type.isVector()) return simd("mov" + ending(type));
    return simd(type.kind == ValueType::Float ? "movu" + ending(type) : "movdqu");
  }

  InstId moveFromInteger(ValueType type) const { return simd(type.bytes() == 4 ? "movd" : "movq"); }

  // to = left op right, which SSE can only say with a move.
  void simdBinary(const std::string& name, const Xmm& to, const Xmm& left, const Operand& right,
                  const Operand& mode = Operand()) {
    if (hasAvx2()) {
      cc.emit(simd(name), to, left, right, mode);
      return;
    }
    if (to != left) cc.movaps(to, left);
    cc.emit(simd(name), to, right, mode);
  }

  // A scalar instruction of AVX takes the other lanes from one more operand.
  void simdUnary(const std::string& name, const Op& op, const Operand& mode = Operand()) {
    const Xmm from = xmm(op.args[0]);
    if (hasAvx2() && !typeOf(*op.to).isVector()) {
      cc.emit(simd(name), xmm(*op.to), from, from, mode);
    } else {
      cc.emit(simd(name), xmm(*op.to), from, mode);
    }
  }

  // The steps that Lowering asks for

  void move(const BaseReg& to, const BaseReg& from, ValueType type) override {
    cc.emit(type.isSimd() ? simd("movaps") : Inst::kIdMov, to, from);
  }

  // It must leave the flags alone, so zero is no `xor`.
  void loadConstant(const BaseReg& to, const Value& constant) override {
    const ValueType type = constant.type;
    if (type.isVector() || options.constants == Constants::Pool) {
      cc.emit(type.isSimd() ? unalignedMove(type) : Inst::kIdMov, to, inPool(constant));
    } else if (type.isSimd()) {
      const Gp bits = newRegister({ValueType::Integer, type.laneBits}).as<Gp>();
      cc.mov(bits, constant.asSigned());
      cc.emit(moveFromInteger(type), to, bits);
    } else {
      cc.mov(to.as<Gp>(), constant.asSigned());
    }
  }

  void loadAddress(const BaseReg& to, const BaseMem& place) override {
    cc.lea(to.as<Gp>(), place.as<x86::Mem>());
  }

  void setIf(Flags flags, ValueId to) override {
    if (typeOf(to).bytes() == 1) {
      cc.set(codeOf(flags), gp(to));
      return;
    }
    const Gp flag = cc.newInt8();
    cc.set(codeOf(flags), flag);
    cc.movzx(gp(to), flag);
  }

  void selectInteger(Flags flags, const Op& op) override {
    const Gp chosen = gp(op.args[1]);
    copy(*op.to, op.args[2]);
    cc.cmov(codeOf(flags), atLeast16(gp(*op.to)), atLeast16(chosen));
  }

  void jump(const Label& target) override { cc.jmp(target); }

  void jumpIf(Flags flags, const Label& target) override { cc.j(codeOf(flags), target); }

  void jumpThrough(const Label& table, ValueId index, JumpAnnotation* targets) override {
    const Gp start = cc.newInt64();
    const Gp target = cc.newInt64();
    cc.lea(start, x86::ptr(table));
    cc.movsxd(target, x86::dword_ptr(start, gp(index), 2));
    cc.add(target, start);
    cc.jmp(target, targets);
  }

  InvokeNode* invoke(const Op& op, FuncSignatureBuilder signature) override {
    if (op.isWin64) signature.setCallConvId(CallConvId::kX64Windows);
    const auto address = immediate(op.args[0]);
    const Operand callee = address ? Operand(Imm(*address)) : registerOrMemory(op.args[0]);
    InvokeNode* node = nullptr;
    cc.invoke_(&node, callee, signature);
    return node;
  }

  Flags setFlags(const Op& op) override {
    switch (op.opcode) {
      case Opcode::IntLt: return compareIntegers(op, CondCode::kL);
      case Opcode::IntLe: return compareIntegers(op, CondCode::kLE);
      case Opcode::IntEq: return compareIntegers(op, CondCode::kE);
      case Opcode::IntNe: return compareIntegers(op, CondCode::kNE);
      case Opcode::IntGt: return compareIntegers(op, CondCode::kG);
      case Opcode::IntGe: return compareIntegers(op, CondCode::kGE);
      case Opcode::UintLt: return compareIntegers(op, CondCode::kB);
      case Opcode::UintLe: return compareIntegers(op, CondCode::kBE);
      case Opcode::UintGt: return compareIntegers(op, CondCode::kA);
      case Opcode::UintGe: return compareIntegers(op, CondCode::kAE);
      case Opcode::IntIsTrue: return isTrue(gp(op.args[0]));
      // "Above" is false of a NaN, and "below" is not.
      case Opcode::FloatLt: return compareFloats(op.args[1], op.args[0], CondCode::kA);
      case Opcode::FloatLe: return compareFloats(op.args[1], op.args[0], CondCode::kAE);
      case Opcode::FloatGt: return compareFloats(op.args[0], op.args[1], CondCode::kA);
      case Opcode::FloatGe: return compareFloats(op.args[0], op.args[1], CondCode::kAE);
      case Opcode::FloatEq: return areEqualFloats(op);
      case Opcode::FloatNe: return areEqualFloats(op).negated();
      case Opcode::IntAddChecked: binary(op, Inst::kIdAdd); return flagsFor(CondCode::kO);
      case Opcode::IntSubChecked: binary(op, Inst::kIdSub); return flagsFor(CondCode::kO);
      case Opcode::IntMulChecked: multiply(op); return flagsFor(CondCode::kO);
      case Opcode::UintAddChecked: binary(op, Inst::kIdAdd); return flagsFor(CondCode::kC);
      case Opcode::UintSubChecked: binary(op, Inst::kIdSub); return flagsFor(CondCode::kC);
      case Opcode::UintMulChecked:
        onPair(op, Inst::kIdMul, Half::Low);
        return flagsFor(CondCode::kO);
      default: throw std::logic_error("this op sets no flags");
    }
  }

  void compute(const Op& op) override {
    switch (op.opcode) {
      case Opcode::Load: return load(op);
      case Opcode::Store: return store(op);
      case Opcode::Bitcast: return bitcast(op);
      case Opcode::FloatToIntSat: return floatToSigned(op);
      case Opcode::FloatToUintSat: return floatToUnsigned(op);
      default: return typeOf(*op.to).isSimd() ? computeSimd(op) : computeInteger(op);
    }
  }

  // Comparisons

  Flags compareIntegers(const Op& op, CondCode code) {
    const Gp left = gp(op.args[0]);
    cc.emit(Inst::kIdCmp, left, anyOperand(op.args[1]));
    return flagsFor(code);
  }

  Flags isTrue(const Gp& reg) {
    cc.test(reg, reg);
    return flagsFor(CondCode::kNZ);
  }

  Flags compareFloats(ValueId left, ValueId right, CondCode code) {
    const Xmm reg = xmm(left);
    cc.emit(simd("ucomi" + ending(typeOf(left))), reg, registerOrMemory(right));
    return flagsFor(code);
  }

  // `ucomisd` would need two conditions.
  Flags areEqualFloats(const Op& op) {
    const ValueType type = typeOf(op.args[0]);
    const Xmm left = xmm(op.args[0]);
    const Xmm mask = xmm(newValue(type));
    simdBinary("cmp" + ending(type), mask, left, registerOrMemory(op.args[1]),
               Imm(x86::CmpImm::kEQ));
    const Gp bits = cc.newInt32();
    moveToInteger(bits, mask);
    return isTrue(bits);
  }

  // Memory

  void load(const Op& op) {
    const ValueType type = typeOf(*op.to);
    if (op.item) {
      extend(gp(*op.to), place(op, op.item->type), op.item->isSigned);
    } else {
      const x86::Mem from = place(op, type);
      cc.emit(type.isSimd() ? unalignedMove(type) : Inst::kIdMov, registerOf(*op.to), from);
    }
  }

  void store(const Op& op) {
    const ValueType type = op.item ? op.item->type : typeOf(op.args[1]);
    const x86::Mem to = place(op, type);
    if (type.isSimd()) {
      cc.emit(unalignedMove(type), to, xmm(op.args[1]));
    } else if (op.item) {
      cc.mov(to, resized(gp(op.args[1]), type));
    } else {
      cc.emit(Inst::kIdMov, to, registerOrImmediate(op.args[1]));
    }
  }

  void atomic(const Op& op) {
    const x86::Mem cell = place(op, typeOf(*op.to));
    // Works around `asmjit-x86_64-cmpxchg-loses-its-result`: no spill comes before the last copy.
    const ValueId old = options.avoidsKnownBugs ? newValue(typeOf(*op.to)) : *op.to;
    copy(old, op.args[1]);
    if (op.opcode == Opcode::AtomicAdd) {
      cc.lock().xadd(cell, gp(old));
    } else if (op.opcode == Opcode::AtomicSwap) {
      cc.xchg(cell, gp(old));
    } else {
      const Gp replacement = gp(op.args[2]);
      cc.lock().cmpxchg(cell, replacement, gp(old));
    }
    if (old != *op.to) copy(*op.to, old);
  }

  // Integers

  enum class Half { Low, High };

  void computeInteger(const Op& op) {
    switch (op.opcode) {
      case Opcode::IntAdd: return binary(op, Inst::kIdAdd);
      case Opcode::IntSub: return binary(op, Inst::kIdSub);
      case Opcode::IntAnd: return binary(op, Inst::kIdAnd);
      case Opcode::IntOr: return binary(op, Inst::kIdOr);
      case Opcode::IntXor: return binary(op, Inst::kIdXor);
      case Opcode::IntMul: return multiply(op);
      case Opcode::IntNeg: return inPlace(op, Inst::kIdNeg);
      case Opcode::IntInvert: return inPlace(op, Inst::kIdNot);
      case Opcode::IntBswap: return inPlace(op, Inst::kIdBswap);
      case Opcode::IntMulHigh: return onPair(op, Inst::kIdImul, Half::High);
      case Opcode::UintMulHigh: return onPair(op, Inst::kIdMul, Half::High);
      case Opcode::IntDiv: return onPair(op, Inst::kIdIdiv, Half::Low);
      case Opcode::IntMod: return onPair(op, Inst::kIdIdiv, Half::High);
      case Opcode::UintDiv: return onPair(op, Inst::kIdDiv, Half::Low);
      case Opcode::UintMod: return onPair(op, Inst::kIdDiv, Half::High);
      case Opcode::IntLshift: return shift(op, Inst::kIdShl, Inst::kIdShlx);
      case Opcode::IntRshift: return shift(op, Inst::kIdSar, Inst::kIdSarx);
      case Opcode::UintRshift: return shift(op, Inst::kIdShr, Inst::kIdShrx);
      case Opcode::IntRotl: return shift(op, Inst::kIdRol, Inst::kIdNone);
      case Opcode::IntRotr: return shift(op, Inst::kIdRor, Inst::kIdNone);
      case Opcode::IntClz: return hasAvx2() ? unary(op, Inst::kIdLzcnt) : scanBits(op);
      case Opcode::IntCtz: return hasAvx2() ? unary(op, Inst::kIdTzcnt) : scanBits(op);
      case Opcode::IntPopcount: return unary(op, Inst::kIdPopcnt);
      case Opcode::IntSext: return extend(gp(*op.to), registerOrMemory(op.args[0]), true);
      case Opcode::IntZext: return extend(gp(*op.to), registerOrMemory(op.args[0]), false);
      case Opcode::IntTrunc: cc.mov(gp(*op.to), resized(gp(op.args[0]), typeOf(*op.to))); return;
      case Opcode::AtomicAdd:
      case Opcode::AtomicSwap:
      case Opcode::AtomicCas: return atomic(op);
      default: throw std::logic_error("this op gives no integer");
    }
  }

  void unary(const Op& op, InstId inst) {
    const Operand from = registerOrMemory(op.args[0]);
    cc.emit(inst, gp(*op.to), from);
  }

  void inPlace(const Op& op, InstId inst) {
    copy(*op.to, op.args[0]);
    cc.emit(inst, gp(*op.to));
  }

  void binary(const Op& op, InstId inst) {
    const Operand right = anyOperand(op.args[1]);
    copy(*op.to, op.args[0]);
    cc.emit(inst, gp(*op.to), right);
  }

  void multiply(const Op& op) {
    const Gp to = gp(*op.to);
    const auto factor = immediate(op.args[1]);
    if (to.size() == 1) {
      const Gp right = gp(op.args[1]);
      copy(*op.to, op.args[0]);
      cc.imul(atLeast16(to), atLeast16(right));
    } else if (factor && Support::isInt32(*factor)) {
      cc.imul(to, gp(op.args[0]), *factor);
    } else {
      binary(op, Inst::kIdImul);
    }
  }

  // A multiplication or a division, on rdx:rax.
  void onPair(const Op& op, InstId inst, Half result) {
    const ValueType type = typeOf(*op.to);
    const ValueId low = result == Half::Low ? *op.to : newValue(type);
    const Gp high = gp(result == Half::High ? *op.to : newValue(type));
    const Operand right = registerOrMemory(op.args[1]);
    copy(low, op.args[0]);
    if (inst == Inst::kIdIdiv) {
      cc.emit(type.laneBits == 32 ? Inst::kIdCdq : Inst::kIdCqo, high, gp(low));
    } else if (inst == Inst::kIdDiv) {
      cc.xor_(high, high);
    }
    cc.emit(inst, high, gp(low), right);
  }

  void shift(const Op& op, InstId inst, InstId withBmi) {
    const ValueType type = typeOf(*op.to);
    const Gp to = gp(*op.to);
    if (const auto count = immediate(op.args[1])) {
      copy(*op.to, op.args[0]);
      cc.emit(inst, to, Imm(*count & (type.laneBits - 1)));
    } else if (type.isNarrow()) {
      // The processor takes the count modulo 32.
      const ValueId mask = constant(type, type.laneBits - 1);
      const Gp masked = gp(build(type, Opcode::IntAnd, {op.args[1], mask}));
      copy(*op.to, op.args[0]);
      cc.emit(inst, to, masked.r8());
    } else if (hasAvx2() && withBmi != Inst::kIdNone) {
      const Gp from = gp(op.args[0]);
      cc.emit(withBmi, to, from, gp(op.args[1]));
    } else {
      copy(*op.to, op.args[0]);
      cc.emit(inst, to, gp(op.args[1]).r8());
    }
  }

  // A scan of zero finds no position, so a conditional move supplies one.
  void scanBits(const Op& op) {
    const ValueType type = typeOf(*op.to);
    const bool isLeading = op.opcode == Opcode::IntClz;
    const Gp to = gp(*op.to);
    const Gp ofZero = gp(constant(type, isLeading ? 2 * type.laneBits - 1 : type.laneBits));
    unary(op, isLeading ? Inst::kIdBsr : Inst::kIdBsf);
    cc.cmovz(to, ofZero);
    if (isLeading) cc.xor_(to, type.laneBits - 1);
  }

  void extend(const Gp& to, const Operand& from, bool isSigned) {
    if (from.size() < 4) {
      cc.emit(isSigned ? Inst::kIdMovsx : Inst::kIdMovzx, to, from);
    } else if (isSigned) {
      cc.emit(Inst::kIdMovsxd, to, from);
    } else {
      cc.emit(Inst::kIdMov, to.r32(), from);
    }
  }

  void bitcast(const Op& op) {
    const ValueType type = typeOf(*op.to);
    const BaseReg from = registerOf(op.args[0]);
    if (type.isSimd() == typeOf(op.args[0]).isSimd()) {
      move(registerOf(*op.to), from, type);
    } else if (type.isSimd()) {
      cc.emit(moveFromInteger(type), registerOf(*op.to), from);
    } else {
      moveToInteger(gp(*op.to), from.as<Xmm>());
    }
  }

  void moveToInteger(const Gp& to, const Xmm& from) {
    const std::string size = to.isGpq() ? "q" : "d";
    // Works around `asmjit-x86_64-movq-from-a-spill-slot`.
    if (options.avoidsKnownBugs) {
      cc.emit(simd("pextr" + size), to, from, Imm(0));
    } else {
      cc.emit(simd("mov" + size), to, from);
    }
  }

  // Floats and vectors

  void computeSimd(const Op& op) {
    const std::string form = ending(typeOf(*op.to));
    switch (op.opcode) {
      case Opcode::IntAdd: return lanewise(op, "padd" + form);
      case Opcode::IntSub: return lanewise(op, "psub" + form);
      case Opcode::IntAnd: return lanewise(op, "pand");
      case Opcode::IntOr: return lanewise(op, "por");
      case Opcode::IntXor: return lanewise(op, "pxor");
      case Opcode::FloatAdd: return lanewise(op, "add" + form);
      case Opcode::FloatSub: return lanewise(op, "sub" + form);
      case Opcode::FloatMul: return lanewise(op, "mul" + form);
      case Opcode::FloatTruediv: return lanewise(op, "div" + form);
      case Opcode::FloatSqrt: return simdUnary("sqrt" + form, op);
      case Opcode::FloatNearest: return simdUnary("round" + form, op, Imm(x86::RoundImm::kNearest));
      case Opcode::FloatFloor: return simdUnary("round" + form, op, Imm(x86::RoundImm::kDown));
      case Opcode::FloatCeil: return simdUnary("round" + form, op, Imm(x86::RoundImm::kUp));
      case Opcode::FloatTrunc: return simdUnary("round" + form, op, Imm(x86::RoundImm::kTrunc));
      case Opcode::FloatDemote: return simdUnary("cvtsd2ss", op);
      case Opcode::FloatPromote: return simdUnary("cvtss2sd", op);
      case Opcode::FloatNeg: return changeSign(op, "xor");
      case Opcode::FloatAbs: return changeSign(op, "andn");
      case Opcode::FloatMin: return minimum(op);
      case Opcode::FloatMax: return maximum(op);
      case Opcode::IntToFloat: return signedToFloat(op);
      case Opcode::UintToFloat: return unsignedToFloat(op);
      default: throw std::logic_error("this op gives no float or vector");
    }
  }

  void lanewise(const Op& op, const std::string& name) {
    const Xmm left = xmm(op.args[0]);
    simdBinary(name, xmm(*op.to), left, registerOrMemory(op.args[1]));
  }

  void changeSign(const Op& op, const std::string& name) {
    const ValueType type = typeOf(*op.to);
    const uint64_t signs = type.laneBits == 32 ? 0x8000000080000000 : 0x8000000000000000;
    const Xmm mask = xmm(constant(type, signs, signs));
    simdBinary(name + packed(type), xmm(*op.to), mask, xmm(op.args[0]));
  }

  // `minsd` gives its second operand for a NaN or two zeros. Both orders together keep a NaN's
  // bits set, and the sign of -0.0.
  void minimum(const Op& op) {
    const ValueType type = typeOf(*op.to);
    const Xmm left = xmm(op.args[0]);
    const Xmm right = xmm(op.args[1]);
    const Xmm forward = xmm(newValue(type));
    const Xmm backward = xmm(newValue(type));
    simdBinary("min" + ending(type), forward, left, right);
    simdBinary("min" + ending(type), backward, right, left);
    simdBinary("or" + packed(type), xmm(*op.to), forward, backward);
  }

  void maximum(const Op& op) {
    const ValueType type = typeOf(*op.to);
    const ValueId left = build(type, Opcode::FloatNeg, {op.args[0]});
    const ValueId right = build(type, Opcode::FloatNeg, {op.args[1]});
    define(*op.to, Opcode::FloatNeg, {build(type, Opcode::FloatMin, {left, right})});
  }

  // Conversions

  void signedToFloat(const Op& op) {
    const Operand from = registerOrMemory(op.args[0]);
    const Xmm to = xmm(*op.to);
    simdBinary("xorps", to, to, to);
    simdBinary("cvtsi2" + ending(typeOf(*op.to)), to, to, from);
  }

  // A number past the signed range is halved first. Its lowest bit is kept, for the rounding.
  void unsignedToFloat(const Op& op) {
    const ValueType type = typeOf(*op.to);
    const ValueId number = extended(op.args[0], kI64, false);
    const ValueId one = constant(kI64, 1);
    const ValueId upper = build(kI64, Opcode::UintRshift, {number, one});
    const ValueId lowest = build(kI64, Opcode::IntAnd, {number, one});
    const ValueId sticky = build(kI64, Opcode::IntOr, {upper, lowest});
    const ValueId half = build(type, Opcode::IntToFloat, {sticky});
    const ValueId doubled = build(type, Opcode::FloatAdd, {half, half});
    const ValueId direct = build(type, Opcode::IntToFloat, {number});
    const ValueId isLarge = build(kCond, Opcode::IntLt, {number, constant(kI64, 0)});
    define(*op.to, Opcode::Select, {isLarge, doubled, direct});
  }

  ValueId powerOfTwo(ValueType type, unsigned exponent) {
    const uint64_t bits =
        type.laneBits == 32 ? uint64_t{127 + exponent} << 23 : uint64_t{1023 + exponent} << 52;
    return constant(type, bits);
  }

  // It gives the least integer for a NaN and for all that is out of range.
  void truncate(ValueId to, ValueId from) {
    const Operand number = registerOrMemory(from);
    cc.emit(simd("cvtt" + ending(typeOf(from)) + "2si"), gp(to), number);
  }

  void replaceIf(Flags flags, ValueId to, uint64_t bits) {
    cc.cmov(codeOf(flags), gp(to), gp(constant(typeOf(to), bits)));
  }

  void floatToSigned(const Op& op) {
    const ValueId from = op.args[0];
    const unsigned width = typeOf(*op.to).laneBits;
    truncate(*op.to, from);
    if (op.isInRange) return;
    const Flags isLarge = compareFloats(from, powerOfTwo(typeOf(from), width - 1), CondCode::kAE);
    replaceIf(isLarge, *op.to, (uint64_t{1} << (width - 1)) - 1);
    replaceIf(flagsFor(CondCode::kP), *op.to, 0);
  }

  // A number past the signed range is converted without its highest bit.
  void floatToUnsigned(const Op& op) {
    const ValueId from = op.args[0];
    const ValueType floatType = typeOf(from);
    const ValueType type = typeOf(*op.to);
    const ValueId highestBit = powerOfTwo(floatType, type.laneBits - 1);
    const ValueId large = newValue(type);
    truncate(large, build(floatType, Opcode::FloatSub, {from, highestBit}));
    cc.bts(gp(large), type.laneBits - 1);
    truncate(*op.to, from);
    const Flags isLarge = compareFloats(from, highestBit, CondCode::kAE);
    cc.cmov(codeOf(isLarge), gp(*op.to), gp(large));
    if (op.isInRange) return;
    const ValueId limit = powerOfTwo(floatType, type.laneBits);
    replaceIf(compareFloats(from, limit, CondCode::kAE), *op.to, ~uint64_t{0});
    replaceIf(compareFloats(from, constant(floatType, 0), CondCode::kBE), *op.to, 0);
  }

  x86::Compiler cc;
  const Extensions extensions;
};

}  // namespace

std::unique_ptr<Lowering> lowerForX86(CodeHolder& code, Function& function,
                                      const Options& options) {
  return std::make_unique<X86Lowering>(code, function, options);
}
