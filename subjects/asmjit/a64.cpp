// The instructions of AArch64. A narrow integer lies in a W register, under garbage.

// Debian leaves out <asmjit/a64.h>, which includes these.
#include <asmjit/arm/a64compiler.h>
#include <asmjit/arm/a64utils.h>

#include <stdexcept>

#include "lowering.h"

using namespace asmjit;
using a64::Gp;
using a64::Vec;
using arm::CondCode;

namespace {

using Inst = a64::Inst;

Flags flagsFor(CondCode code) {
  return {static_cast<uint8_t>(code)};
}

CondCode codeOf(Flags flags) {
  return static_cast<CondCode>(flags.code);
}

class A64Lowering final : public Lowering {
 public:
  A64Lowering(CodeHolder& code, Function& function, const Options& options)
      : Lowering(function, options), cc(&code) {}

  BaseCompiler& compiler() override { return cc; }

 private:
  // Operands

  TypeId registerType(ValueType type) const override {
    if (type.isVector()) return TypeId::kUInt8x16;
    if (type.kind == ValueType::Float)
      return type.laneBits == 32 ? TypeId::kFloat32 : TypeId::kFloat64;
    return type.laneBits == 64 ? TypeId::kInt64 : TypeId::kInt32;
  }

  Gp gp(ValueId id) { return registerOf(id).as<Gp>(); }
  Vec vec(ValueId id) { return registerOf(id).as<Vec>(); }

  // The register as arithmetic names it: a vector's has the size of its lanes.
  BaseReg arranged(ValueId id) {
    const ValueType type = typeOf(id);
    if (!type.isVector()) return registerOf(id);
    switch (type.laneBits) {
      case 8: return vec(id).b16();
      case 16: return vec(id).h8();
      case 32: return vec(id).s4();
      default: return vec(id).d2();
    }
  }

  // The second operand of a sum, a difference or a comparison.
  Operand addend(ValueId id) {
    const auto number = immediate(id);
    if (number && Support::isUInt12(*number)) return Imm(*number);
    return registerOf(id);
  }

  Operand mask(ValueId id) {
    const unsigned width = typeOf(id).laneBits == 64 ? 64 : 32;
    if (const auto number = immediate(id)) {
      const uint64_t bits = *number & Support::lsbMask<uint64_t>(width);
      if (a64::Utils::isLogicalImm(bits, width)) return Imm(bits);
    }
    return registerOf(id);
  }

  ValueId address(const Op& op) {
    if (op.offset == 0) return op.args[0];
    return build(kI64, Opcode::IntAdd, {op.args[0], constant(kI64, op.offset)});
  }

  // The assembler chooses between a scaled offset and an unscaled one.
  a64::Mem place(const Op& op, ValueType type) {
    const auto size = static_cast<int32_t>(type.bytes());
    const bool isScaled = op.offset >= 0 && op.offset % size == 0 && op.offset / size < 4096;
    if (isScaled || Support::isInt9(op.offset)) return a64::ptr(gp(op.args[0]), op.offset);
    const Gp base = gp(op.args[0]);
    return a64::ptr(base, gp(constant(kI64, op.offset)));
  }

  // The steps that Lowering asks for

  void move(const BaseReg& to, const BaseReg& from, ValueType type) override {
    if (type.isVector()) {
      cc.mov(to.as<Vec>().b16(), from.as<Vec>().b16());
    } else {
      cc.emit(type.isSimd() ? Inst::kIdFmov_v : Inst::kIdMov, to, from);
    }
  }

  void loadConstant(const BaseReg& to, const Value& constant) override {
    const ValueType type = constant.type;
    if (type.isVector() || (options.constants == Constants::Pool && !type.isNarrow())) {
      cc.emit(type.isSimd() ? Inst::kIdLdr_v : Inst::kIdLdr, to, inPool(constant));
      return;
    }
    const uint64_t bits = (*constant.bits)[0] & Support::lsbMask<uint64_t>(type.laneBits);
    if (type.isSimd()) {
      const Gp temporary = newRegister({ValueType::Integer, type.laneBits}).as<Gp>();
      cc.mov(temporary, bits);
      cc.fmov(to.as<Vec>(), temporary);
    } else {
      cc.mov(to.as<Gp>(), bits);
    }
  }

  void loadAddress(const BaseReg& to, const BaseMem& place) override {
    cc.loadAddressOf(to.as<Gp>(), place.as<a64::Mem>());
  }

  void setIf(Flags flags, ValueId to) override { cc.cset(gp(to), codeOf(flags)); }

  void selectInteger(Flags flags, const Op& op) override {
    const Gp ifTrue = gp(op.args[1]);
    const Gp ifFalse = gp(op.args[2]);
    cc.csel(gp(*op.to), ifTrue, ifFalse, codeOf(flags));
  }

  void jump(const Label& target) override { cc.b(target); }

  void jumpIf(Flags flags, const Label& target) override { cc.b(codeOf(flags), target); }

  void jumpThrough(const Label& table, ValueId index, JumpAnnotation* targets) override {
    const Gp start = cc.newInt64();
    const Gp target = cc.newInt64();
    cc.adr(start, table);
    cc.ldrsw(target, a64::ptr(start, gp(index), arm::lsl(2)));
    cc.add(target, target, start);
    cc.br(target, targets);
  }

  // Here `win64` means the standard convention too.
  InvokeNode* invoke(const Op& op, FuncSignatureBuilder signature) override {
    InvokeNode* node = nullptr;
    cc.invoke(&node, gp(op.args[0]), signature);
    // Works around `asmjit-aarch64-keeps-a-value-in-x30`.
    if (options.avoidsKnownBugs && node != nullptr) {
      CallConv& convention = node->detail()._callConv;
      const RegMask preserved = convention.preservedRegs(RegGroup::kGp);
      convention.setPreservedRegs(RegGroup::kGp, preserved & ~Support::bitMask(Gp::kIdLr));
    }
    return node;
  }

  Flags setFlags(const Op& op) override {
    switch (op.opcode) {
      case Opcode::IntLt: return compareIntegers(op, CondCode::kLT);
      case Opcode::IntLe: return compareIntegers(op, CondCode::kLE);
      case Opcode::IntEq: return compareIntegers(op, CondCode::kEQ);
      case Opcode::IntNe: return compareIntegers(op, CondCode::kNE);
      case Opcode::IntGt: return compareIntegers(op, CondCode::kGT);
      case Opcode::IntGe: return compareIntegers(op, CondCode::kGE);
      case Opcode::UintLt: return compareIntegers(op, CondCode::kLO);
      case Opcode::UintLe: return compareIntegers(op, CondCode::kLS);
      case Opcode::UintGt: return compareIntegers(op, CondCode::kHI);
      case Opcode::UintGe: return compareIntegers(op, CondCode::kHS);
      case Opcode::IntIsTrue: return isTrue(op.args[0]);
      // "Less than" and "less or equal" would be true of a NaN.
      case Opcode::FloatLt: return compareFloats(op, CondCode::kMI);
      case Opcode::FloatLe: return compareFloats(op, CondCode::kLS);
      case Opcode::FloatEq: return compareFloats(op, CondCode::kEQ);
      case Opcode::FloatNe: return compareFloats(op, CondCode::kNE);
      case Opcode::FloatGt: return compareFloats(op, CondCode::kGT);
      case Opcode::FloatGe: return compareFloats(op, CondCode::kGE);
      case Opcode::IntAddChecked: sum(op, Inst::kIdAdds); return flagsFor(CondCode::kVS);
      case Opcode::IntSubChecked: sum(op, Inst::kIdSubs); return flagsFor(CondCode::kVS);
      case Opcode::UintAddChecked: sum(op, Inst::kIdAdds); return flagsFor(CondCode::kHS);
      case Opcode::UintSubChecked: sum(op, Inst::kIdSubs); return flagsFor(CondCode::kLO);
      case Opcode::IntMulChecked:
      case Opcode::UintMulChecked: return multiplyChecked(op);
      default: throw std::logic_error("this op sets no flags");
    }
  }

  void compute(const Op& op) override {
    switch (op.opcode) {
      case Opcode::Load: return load(op);
      case Opcode::Store: return store(op);
      case Opcode::Bitcast: return bitcast(op);
      default: return typeOf(*op.to).isSimd() ? computeSimd(op) : computeInteger(op);
    }
  }

  // An instruction whose operands are the op's result and arguments.
  void plain(const Op& op, InstId inst) {
    const BaseReg first = arranged(op.args[0]);
    const Operand second = op.args.size() > 1 ? Operand(arranged(op.args[1])) : Operand();
    cc.emit(inst, arranged(*op.to), first, second);
  }

  // Comparisons

  // Sign extension keeps the unsigned order too.
  Flags compareIntegers(const Op& op, CondCode code) {
    const Gp left = gp(extended(op.args[0], kI32, true));
    cc.emit(Inst::kIdCmp, left, addend(extended(op.args[1], kI32, true)));
    return flagsFor(code);
  }

  Flags isTrue(ValueId id) {
    const ValueType type = typeOf(id);
    if (type.isNarrow()) {
      cc.tst(gp(id), Support::lsbMask<uint32_t>(type.laneBits));
    } else {
      cc.cmp(gp(id), 0);
    }
    return flagsFor(CondCode::kNE);
  }

  Flags compareFloats(const Op& op, CondCode code) {
    const Vec left = vec(op.args[0]);
    cc.fcmp(left, vec(op.args[1]));
    return flagsFor(code);
  }

  // The product fits if its upper half only extends the lower one.
  Flags multiplyChecked(const Op& op) {
    const ValueType type = typeOf(*op.to);
    const bool isSigned = op.opcode == Opcode::IntMulChecked;
    plain(op, Inst::kIdMul);
    const ValueId high = build(type, isSigned ? Opcode::IntMulHigh : Opcode::UintMulHigh, op.args);
    if (!isSigned) return isTrue(high);
    cc.cmp(gp(high), gp(*op.to), arm::asr(type.laneBits - 1));
    return flagsFor(CondCode::kNE);
  }

  // Memory

  void load(const Op& op) {
    const ValueType type = op.item ? op.item->type : typeOf(*op.to);
    const a64::Mem from = place(op, type);
    if (type.isSimd()) {
      cc.ldr(vec(*op.to), from);
      return;
    }
    const Gp to = gp(*op.to);
    const bool isSigned = op.item && op.item->isSigned;
    switch (type.bytes()) {
      case 1: isSigned ? cc.ldrsb(to, from) : cc.ldrb(to.w(), from); break;
      case 2: isSigned ? cc.ldrsh(to, from) : cc.ldrh(to.w(), from); break;
      case 4: isSigned ? cc.ldrsw(to, from) : cc.ldr(to.w(), from); break;
      default: cc.ldr(to, from);
    }
  }

  void store(const Op& op) {
    const ValueType type = op.item ? op.item->type : typeOf(op.args[1]);
    const a64::Mem to = place(op, type);
    if (type.isSimd()) {
      cc.str(vec(op.args[1]), to);
      return;
    }
    const Gp from = gp(op.args[1]);
    switch (type.bytes()) {
      case 1: cc.strb(from.w(), to); break;
      case 2: cc.strh(from.w(), to); break;
      case 4: cc.str(from.w(), to); break;
      default: cc.str(from, to);
    }
  }

  // These are the instructions of LSE.
  void atomic(const Op& op) {
    const a64::Mem cell = a64::ptr(gp(address(op)));
    const Gp old = gp(*op.to);
    if (op.opcode == Opcode::AtomicAdd && options.avoidsKnownBugs) {
      // Works around `asmjit-aarch64-ldadd-loses-its-operand`. A case has only one thread.
      cc.ldr(old, cell);
      cc.str(gp(build(typeOf(*op.to), Opcode::IntAdd, {*op.to, op.args[1]})), cell);
    } else if (op.opcode == Opcode::AtomicAdd) {
      cc.ldaddal(gp(op.args[1]), old, cell);
    } else if (op.opcode == Opcode::AtomicSwap) {
      cc.swpal(gp(op.args[1]), old, cell);
    } else {
      copy(*op.to, op.args[1]);
      cc.casal(old, gp(op.args[2]), cell);
    }
  }

  // Integers

  void computeInteger(const Op& op) {
    switch (op.opcode) {
      case Opcode::IntAdd: return sum(op, Inst::kIdAdd);
      case Opcode::IntSub: return sum(op, Inst::kIdSub);
      case Opcode::IntAnd: return logical(op, Inst::kIdAnd);
      case Opcode::IntOr: return logical(op, Inst::kIdOrr);
      case Opcode::IntXor: return logical(op, Inst::kIdEor);
      case Opcode::IntMul: return plain(op, Inst::kIdMul);
      case Opcode::IntNeg: return plain(op, Inst::kIdNeg);
      case Opcode::IntInvert: return plain(op, Inst::kIdMvn);
      case Opcode::IntBswap: return plain(op, Inst::kIdRev);
      case Opcode::IntClz: return plain(op, Inst::kIdClz);
      case Opcode::IntDiv: return plain(op, Inst::kIdSdiv);
      case Opcode::UintDiv: return plain(op, Inst::kIdUdiv);
      case Opcode::IntMod: return remainder(op, Opcode::IntDiv);
      case Opcode::UintMod: return remainder(op, Opcode::UintDiv);
      case Opcode::IntMulHigh: return multiplyHigh(op, Inst::kIdSmulh, Inst::kIdSmull);
      case Opcode::UintMulHigh: return multiplyHigh(op, Inst::kIdUmulh, Inst::kIdUmull);
      case Opcode::IntLshift: return shift(op, Inst::kIdLsl);
      case Opcode::IntRshift: return shift(op, Inst::kIdAsr);
      case Opcode::UintRshift: return shift(op, Inst::kIdLsr);
      case Opcode::IntRotr: return shift(op, Inst::kIdRor);
      case Opcode::IntRotl: return rotateLeft(op);
      case Opcode::IntCtz: return countTrailingZeros(op);
      case Opcode::IntPopcount: return countOnes(op);
      case Opcode::IntSext: return extend(op, Inst::kIdSbfx);
      case Opcode::IntZext: return extend(op, Inst::kIdUbfx);
      case Opcode::IntTrunc: cc.mov(gp(*op.to), gp(op.args[0]).w()); return;
      case Opcode::FloatToIntSat: return plain(op, Inst::kIdFcvtzs_v);
      case Opcode::FloatToUintSat: return plain(op, Inst::kIdFcvtzu_v);
      case Opcode::AtomicAdd:
      case Opcode::AtomicSwap:
      case Opcode::AtomicCas: return atomic(op);
      default: throw std::logic_error("this op gives no integer");
    }
  }

  void sum(const Op& op, InstId inst) {
    const Gp left = gp(op.args[0]);
    const Operand right = addend(op.args[1]);
    cc.emit(inst, gp(*op.to), left, right);
  }

  void logical(const Op& op, InstId inst) {
    const Gp left = gp(op.args[0]);
    const Operand right = mask(op.args[1]);
    cc.emit(inst, gp(*op.to), left, right);
  }

  void remainder(const Op& op, Opcode division) {
    const Gp quotient = gp(build(typeOf(*op.to), division, op.args));
    const Gp dividend = gp(op.args[0]);
    const Gp divisor = gp(op.args[1]);
    cc.msub(gp(*op.to), quotient, divisor, dividend);
  }

  void multiplyHigh(const Op& op, InstId of64Bits, InstId widening) {
    if (typeOf(*op.to).laneBits == 64) return plain(op, of64Bits);
    const Gp left = gp(op.args[0]);
    const Gp right = gp(op.args[1]);
    const Gp product = cc.newInt64();
    cc.emit(widening, product, left, right);
    cc.lsr(product, product, 32);
    cc.mov(gp(*op.to), product.w());
  }

  void shift(const Op& op, InstId inst) {
    const ValueType type = typeOf(*op.to);
    const Gp from = gp(extended(op.args[0], kI32, op.opcode == Opcode::IntRshift));
    Operand count;
    if (const auto number = immediate(op.args[1])) {
      count = Imm(*number & (type.laneBits - 1));
    } else if (type.isNarrow()) {
      // The processor takes the count modulo 32.
      count = gp(build(type, Opcode::IntAnd, {op.args[1], constant(type, type.laneBits - 1)}));
    } else {
      count = gp(op.args[1]);
    }
    cc.emit(inst, gp(*op.to), from, count);
  }

  void rotateLeft(const Op& op) {
    const ValueId count = build(typeOf(*op.to), Opcode::IntNeg, {op.args[1]});
    define(*op.to, Opcode::IntRotr, {op.args[0], count});
  }

  void countTrailingZeros(const Op& op) {
    plain(op, Inst::kIdRbit);
    cc.clz(gp(*op.to), gp(*op.to));
  }

  // Only vectors have an instruction for it.
  void countOnes(const Op& op) {
    const Gp from = gp(extended(op.args[0], kI64, false));
    const Vec bytes = cc.newVecD();
    cc.fmov(bytes, from);
    cc.cnt(bytes.b8(), bytes.b8());
    cc.addv(bytes.b(), bytes.b8());
    cc.fmov(gp(*op.to).w(), bytes.s());
  }

  void extend(const Op& op, InstId extract) {
    const Gp from = gp(op.args[0]);
    const Gp to = gp(*op.to);
    const Gp whole = to.isGpX() ? Gp(from.x()) : from;
    cc.emit(extract, to, whole, Imm(0), Imm(typeOf(op.args[0]).laneBits));
  }

  void bitcast(const Op& op) {
    const ValueType type = typeOf(*op.to);
    if (type.isSimd() != typeOf(op.args[0]).isSimd()) return plain(op, Inst::kIdFmov_v);
    const BaseReg from = registerOf(op.args[0]);
    move(registerOf(*op.to), from, type);
  }

  // Floats and vectors

  void computeSimd(const Op& op) {
    switch (op.opcode) {
      case Opcode::IntAdd: return plain(op, Inst::kIdAdd_v);
      case Opcode::IntSub: return plain(op, Inst::kIdSub_v);
      case Opcode::IntAnd: return bytewise(op, Inst::kIdAnd_v);
      case Opcode::IntOr: return bytewise(op, Inst::kIdOrr_v);
      case Opcode::IntXor: return bytewise(op, Inst::kIdEor_v);
      case Opcode::FloatAdd: return plain(op, Inst::kIdFadd_v);
      case Opcode::FloatSub: return plain(op, Inst::kIdFsub_v);
      case Opcode::FloatMul: return plain(op, Inst::kIdFmul_v);
      case Opcode::FloatTruediv: return plain(op, Inst::kIdFdiv_v);
      case Opcode::FloatSqrt: return plain(op, Inst::kIdFsqrt_v);
      case Opcode::FloatNeg: return plain(op, Inst::kIdFneg_v);
      case Opcode::FloatAbs: return plain(op, Inst::kIdFabs_v);
      case Opcode::FloatMin: return plain(op, Inst::kIdFmin_v);
      case Opcode::FloatMax: return plain(op, Inst::kIdFmax_v);
      case Opcode::FloatNearest: return plain(op, Inst::kIdFrintn_v);
      case Opcode::FloatFloor: return plain(op, Inst::kIdFrintm_v);
      case Opcode::FloatCeil: return plain(op, Inst::kIdFrintp_v);
      case Opcode::FloatTrunc: return plain(op, Inst::kIdFrintz_v);
      case Opcode::FloatDemote:
      case Opcode::FloatPromote: return plain(op, Inst::kIdFcvt_v);
      case Opcode::IntToFloat: return plain(op, Inst::kIdScvtf_v);
      case Opcode::UintToFloat: return plain(op, Inst::kIdUcvtf_v);
      default: throw std::logic_error("this op gives no float or vector");
    }
  }

  void bytewise(const Op& op, InstId inst) {
    const Vec left = vec(op.args[0]);
    const Vec right = vec(op.args[1]);
    cc.emit(inst, vec(*op.to).b16(), left.b16(), right.b16());
  }

  a64::Compiler cc;
};

}  // namespace

std::unique_ptr<Lowering> lowerForA64(CodeHolder& code, Function& function,
                                      const Options& options) {
  return std::make_unique<A64Lowering>(code, function, options);
}
