// Turns a function into asmjit's instructions on virtual registers, as a plain JIT would.
//
// Each value is one virtual register, and a constant is made anew wherever it is used. This class
// does what the targets do alike, and asks its subclass for each instruction.

#pragma once

#include <asmjit/core.h>

#include <memory>
#include <optional>
#include <vector>

#include "function.h"

// A condition code of the target, which holds right after the instruction that set the flags.
struct Flags {
  uint8_t code;

  // Both targets number a condition and its opposite in pairs.
  Flags negated() const { return {static_cast<uint8_t>(code ^ 1)}; }
};

class Lowering {
 public:
  Lowering(Function& function, const Options& options) : options(options), function(function) {}
  virtual ~Lowering() = default;

  virtual asmjit::BaseCompiler& compiler() = 0;

  void run();

 protected:
  virtual void setUpFrame(asmjit::FuncFrame& /*frame*/) {}
  virtual asmjit::TypeId registerType(ValueType type) const = 0;
  virtual void move(const asmjit::BaseReg& to, const asmjit::BaseReg& from, ValueType type) = 0;
  virtual void loadConstant(const asmjit::BaseReg& to, const Value& constant) = 0;
  virtual void loadAddress(const asmjit::BaseReg& to, const asmjit::BaseMem& place) = 0;
  // Any op that has no step of its own below.
  virtual void compute(const Op& op) = 0;
  // A comparison, or checked arithmetic.
  virtual Flags setFlags(const Op& op) = 0;
  // Makes `to` 1 or 0.
  virtual void setIf(Flags flags, ValueId to) = 0;
  virtual void selectInteger(Flags flags, const Op& op) = 0;
  virtual void jump(const asmjit::Label& target) = 0;
  virtual void jumpIf(Flags flags, const asmjit::Label& target) = 0;
  // The table has 32-bit distances from its own start.
  virtual void jumpThrough(const asmjit::Label& table, ValueId index,
                           asmjit::JumpAnnotation* targets) = 0;
  virtual asmjit::InvokeNode* invoke(const Op& op, asmjit::FuncSignatureBuilder signature) = 0;

  const Value& valueOf(ValueId id) const { return function.values[id]; }
  ValueType typeOf(ValueId id) const { return valueOf(id).type; }
  // The value's register, or a new one that a constant is loaded into.
  asmjit::BaseReg registerOf(ValueId id);
  asmjit::BaseReg newRegister(ValueType type);
  // The value, if it is an integer constant that should be part of an instruction.
  std::optional<int64_t> immediate(ValueId id) const;
  asmjit::BaseMem inPool(const Value& constant);
  void copy(ValueId to, ValueId from);

  // These let one op be lowered in terms of others.
  ValueId newValue(ValueType type);
  ValueId constant(ValueType type, uint64_t low, uint64_t high = 0);
  void define(ValueId to, Opcode opcode, std::vector<ValueId> args);
  ValueId build(ValueType type, Opcode opcode, std::vector<ValueId> args);
  // Extends an integer that is narrower than `type`, and gives any other as it is.
  ValueId extended(ValueId id, ValueType type, bool isSigned);

  const Options& options;

 private:
  struct JumpTable {
    asmjit::Label label;
    std::vector<asmjit::Label> targets;
  };

  // A `cond` that is only in the flags, since the next op is its one reader.
  struct Pending {
    ValueId cond;
    Flags flags;
  };

  void survey();
  void lowerBlock(uint32_t index);
  void lower(const Op& op, const Op* next = nullptr);
  void lowerCondition(const Op& op, const Op* next);
  Flags test(ValueId cond);
  Flags compare(Opcode opcode, std::vector<ValueId> args);
  void lowerSelect(const Op& op);
  void lowerCall(const Op& op);
  void lowerLanes(const Op& op);
  void store(ValueId base, unsigned offset, ValueId value);
  void load(ValueId to, ValueId base, unsigned offset);

  void assignParams(const Edge& edge);
  void jumpAlong(const Edge& edge);
  void endWith(const Edge& edge);
  void lowerBranch(const Op& op);
  void lowerSwitch(const Op& op);
  bool dispatchByTable(const Op& op, const std::vector<asmjit::Label>& cases);

  Function& function;
  std::vector<asmjit::BaseReg> registers;
  std::vector<asmjit::Label> labels;
  std::vector<bool> startsLoop;
  std::vector<JumpTable> jumpTables;
  std::optional<uint32_t> nextBlock;
  std::optional<Pending> pending;
  asmjit::BaseMem slot;
};

std::unique_ptr<Lowering> lowerForX86(asmjit::CodeHolder& code, Function& function,
                                      const Options& options);
std::unique_ptr<Lowering> lowerForA64(asmjit::CodeHolder& code, Function& function,
                                      const Options& options);
