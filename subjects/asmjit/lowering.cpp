#include "lowering.h"

#include <algorithm>
#include <numeric>
#include <utility>

using namespace asmjit;

namespace {

constexpr uint64_t kLongestJumpTable = 256;

// The type of an argument or a result in a signature.
TypeId signatureType(ValueType type) {
  if (type.kind == ValueType::Float)
    return type.laneBits == 32 ? TypeId::kFloat32 : TypeId::kFloat64;
  return type.laneBits == 64 ? TypeId::kInt64 : TypeId::kInt32;
}

}  // namespace

void Lowering::run() {
  BaseCompiler& cc = compiler();
  survey();

  FuncNode* node = cc.addFunc(FuncSignatureT<uint32_t, uint64_t*>(CallConvId::kCDecl));
  node->setArg(0, registerOf(function.blocks[0].params[0]));
  if (options.keepsFramePointer) node->frame().setPreservedFP();
  // Works around `asmjit-does-not-save-a-register`.
  if (options.avoidsKnownBugs) node->frame().setAllDirty();
  setUpFrame(node->frame());
  if (function.slotSize != 0) cc._newStack(&slot, function.slotSize, 8);

  std::vector<uint32_t> order(function.blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(),
                        [&](uint32_t block) { return !function.blocks[block].isCold; });
  for (size_t position = 0; position < order.size(); position++) {
    nextBlock.reset();
    if (position + 1 < order.size()) nextBlock = order[position + 1];
    lowerBlock(order[position]);
  }
  cc.endFunc();

  for (const JumpTable& table : jumpTables) {
    cc.align(AlignMode::kData, 4);
    cc.bind(table.label);
    for (const Label& target : table.targets) cc.embedLabelDelta(target, table.label, 4);
  }
}

// Names the blocks, counts each value's readers and finds the targets of back edges.
void Lowering::survey() {
  registers.resize(function.values.size());
  startsLoop.resize(function.blocks.size());
  for (uint32_t index = 0; index < function.blocks.size(); index++) {
    labels.push_back(compiler().newLabel());
    for (const Op& op : function.blocks[index].ops) {
      for (const ValueId arg : op.args) function.values[arg].uses++;
      for (const Edge& edge : op.edges) {
        if (edge.block <= index) startsLoop[edge.block] = true;
      }
    }
  }
}

void Lowering::lowerBlock(uint32_t index) {
  if (options.alignsLoops && startsLoop[index]) compiler().align(AlignMode::kCode, 16);
  compiler().bind(labels[index]);
  const std::vector<Op>& ops = function.blocks[index].ops;
  for (size_t position = 0; position < ops.size(); position++) {
    lower(ops[position], position + 1 < ops.size() ? &ops[position + 1] : nullptr);
  }
}

void Lowering::lower(const Op& op, const Op* next) {
  if (op.overflow || (op.to && typeOf(*op.to).kind == ValueType::Cond)) {
    lowerCondition(op, next);
    return;
  }
  switch (op.opcode) {
    case Opcode::SameAs: copy(*op.to, op.args[0]); break;
    case Opcode::Truth: setIf(test(op.args[0]), *op.to); break;
    case Opcode::Select: lowerSelect(op); break;
    case Opcode::SlotAddress: loadAddress(registerOf(*op.to), slot); break;
    case Opcode::VecSplat:
    case Opcode::VecGet:
    case Opcode::VecSet:
    case Opcode::VecShuffle: lowerLanes(op); break;
    case Opcode::Call: lowerCall(op); break;
    case Opcode::Goto: endWith(op.edges[0]); break;
    case Opcode::Branch: lowerBranch(op); break;
    case Opcode::Switch: lowerSwitch(op); break;
    case Opcode::Return: compiler().addRet(registerOf(constant(kI32, op.exit)), Operand()); break;
    default: compute(op);
  }
}

// Values

BaseReg Lowering::newRegister(ValueType type) {
  BaseReg reg;
  compiler()._newReg(&reg, registerType(type));
  return reg;
}

BaseReg Lowering::registerOf(ValueId id) {
  const Value& value = valueOf(id);
  if (value.bits) {
    BaseReg reg = newRegister(value.type);
    loadConstant(reg, value);
    return reg;
  }
  if (!registers[id].isValid()) registers[id] = newRegister(value.type);
  return registers[id];
}

std::optional<int64_t> Lowering::immediate(ValueId id) const {
  const Value& value = valueOf(id);
  if (!value.bits || value.type.isSimd() || options.constants != Constants::Immediate) return {};
  return value.asSigned();
}

BaseMem Lowering::inPool(const Value& constant) {
  BaseMem place;
  compiler()._newConst(&place, ConstPoolScope::kLocal, constant.bits->data(),
                       constant.type.bytes());
  return place;
}

void Lowering::copy(ValueId to, ValueId from) {
  if (valueOf(from).bits) {
    loadConstant(registerOf(to), valueOf(from));
  } else {
    move(registerOf(to), registerOf(from), typeOf(to));
  }
}

ValueId Lowering::newValue(ValueType type) {
  function.values.emplace_back().type = type;
  registers.emplace_back();
  return function.values.size() - 1;
}

ValueId Lowering::constant(ValueType type, uint64_t low, uint64_t high) {
  const ValueId id = newValue(type);
  function.values[id].bits = Bits{low, high};
  return id;
}

void Lowering::define(ValueId to, Opcode opcode, std::vector<ValueId> args) {
  Op op;
  op.opcode = opcode;
  op.args = std::move(args);
  op.to = to;
  lower(op);
}

ValueId Lowering::build(ValueType type, Opcode opcode, std::vector<ValueId> args) {
  const ValueId to = newValue(type);
  define(to, opcode, std::move(args));
  return to;
}

ValueId Lowering::extended(ValueId id, ValueType type, bool isSigned) {
  if (typeOf(id).laneBits >= type.laneBits) return id;
  return build(type, isSigned ? Opcode::IntSext : Opcode::IntZext, {id});
}

// Conditions

void Lowering::lowerCondition(const Op& op, const Op* next) {
  const ValueId cond = op.overflow ? *op.overflow : *op.to;
  const Flags flags = setFlags(op);
  const bool isReadNext = next != nullptr && !next->args.empty() && next->args[0] == cond;
  if (isReadNext && valueOf(cond).uses == 1) {
    pending = Pending{cond, flags};
  } else {
    setIf(flags, cond);
  }
}

Flags Lowering::test(ValueId cond) {
  if (pending && pending->cond == cond) return pending->flags;
  return compare(Opcode::IntIsTrue, {cond});
}

Flags Lowering::compare(Opcode opcode, std::vector<ValueId> args) {
  Op op;
  op.opcode = opcode;
  op.args = std::move(args);
  return setFlags(op);
}

void Lowering::lowerSelect(const Op& op) {
  const Flags flags = test(op.args[0]);
  if (!typeOf(*op.to).isSimd()) {
    selectInteger(flags, op);
    return;
  }
  const Label done = compiler().newLabel();
  copy(*op.to, op.args[1]);
  jumpIf(flags, done);
  copy(*op.to, op.args[2]);
  compiler().bind(done);
}

// Calls

void Lowering::lowerCall(const Op& op) {
  FuncSignatureBuilder signature(CallConvId::kCDecl);
  std::vector<Operand> args;
  for (size_t position = 1; position < op.args.size(); position++) {
    const ValueId arg = op.args[position];
    // Works around `asmjit-packs-floats-on-the-stack`. The callee reads only the lower half.
    const bool isPadded = options.avoidsKnownBugs && typeOf(arg).kind == ValueType::Float;
    signature.addArg(isPadded ? TypeId::kFloat64 : signatureType(typeOf(arg)));
    const auto number = immediate(arg);
    // Works around `asmjit-aarch64-immediate-stack-argument`.
    const bool needsRegister = options.avoidsKnownBugs && options.target == Isa::AArch64;
    if (number && !needsRegister) {
      args.push_back(Imm(*number));
    } else {
      args.push_back(registerOf(arg));
    }
  }
  const std::optional<ValueId> result = op.to && op.item ? newValue(op.item->type) : op.to;
  if (result) signature.setRet(signatureType(typeOf(*result)));

  InvokeNode* node = invoke(op, signature);
  // The error has gone to the handler.
  if (node == nullptr) return;
  for (size_t position = 0; position < args.size(); position++) {
    node->_setArg(position, 0, args[position]);
  }
  if (result) node->setRet(0, registerOf(*result));
  if (result != op.to) {
    define(*op.to, op.item->isSigned ? Opcode::IntSext : Opcode::IntZext, {*result});
  }
}

// Lanes

// Lanes are moved through an area of the stack, which serves every type and any position.
void Lowering::lowerLanes(const Op& op) {
  const ValueType vector = typeOf(op.opcode == Opcode::VecSplat ? *op.to : op.args[0]);
  const unsigned size = vector.bytes();
  const unsigned laneSize = vector.lane().bytes();
  BaseMem area;
  compiler()._newStack(&area, op.opcode == Opcode::VecShuffle ? 3 * size : size, size);
  const ValueId base = newValue(kI64);
  loadAddress(registerOf(base), area);

  if (op.opcode == Opcode::VecSplat) {
    for (unsigned lane = 0; lane < vector.lanes; lane++) store(base, lane * laneSize, op.args[0]);
    load(*op.to, base, 0);
  } else if (op.opcode == Opcode::VecShuffle) {
    store(base, size, op.args[0]);
    store(base, 2 * size, op.args[1]);
    for (unsigned lane = 0; lane < op.positions.size(); lane++) {
      const ValueId moved = newValue(vector.lane());
      load(moved, base, size + op.positions[lane] * laneSize);
      store(base, lane * laneSize, moved);
    }
    load(*op.to, base, 0);
  } else {
    store(base, 0, op.args[0]);
    const ValueId offset = build(kI64, Opcode::IntMul, {op.args[1], constant(kI64, laneSize)});
    const ValueId place = build(kI64, Opcode::IntAdd, {base, offset});
    if (op.opcode == Opcode::VecGet) {
      load(*op.to, place, 0);
    } else {
      store(place, 0, op.args[2]);
      load(*op.to, base, 0);
    }
  }
}

void Lowering::store(ValueId base, unsigned offset, ValueId value) {
  Op op;
  op.opcode = Opcode::Store;
  op.args = {base, value};
  op.offset = static_cast<int32_t>(offset);
  compute(op);
}

void Lowering::load(ValueId to, ValueId base, unsigned offset) {
  Op op;
  op.opcode = Opcode::Load;
  op.args = {base};
  op.to = to;
  op.offset = static_cast<int32_t>(offset);
  compute(op);
}

// Edges

// The assignment is parallel, so an argument that is another of the parameters is copied first.
void Lowering::assignParams(const Edge& edge) {
  const std::vector<ValueId>& params = function.blocks[edge.block].params;
  std::vector<ValueId> args = edge.args;
  for (size_t position = 0; position < args.size(); position++) {
    ValueId& arg = args[position];
    const bool isParam = std::find(params.begin(), params.end(), arg) != params.end();
    if (isParam && arg != params[position]) arg = build(typeOf(arg), Opcode::SameAs, {arg});
  }
  for (size_t position = 0; position < args.size(); position++) {
    if (args[position] != params[position]) copy(params[position], args[position]);
  }
}

void Lowering::jumpAlong(const Edge& edge) {
  assignParams(edge);
  jump(labels[edge.block]);
}

// The same, for the last edge in a block's code, which may fall through.
void Lowering::endWith(const Edge& edge) {
  assignParams(edge);
  if (edge.block != nextBlock) jump(labels[edge.block]);
}

void Lowering::lowerBranch(const Op& op) {
  Flags leaves = test(op.args[0]);
  const Edge* away = &op.edges.front();
  const Edge* onward = &op.edges.back();
  if (away->block == nextBlock) {
    std::swap(away, onward);
    leaves = leaves.negated();
  }
  if (away->args.empty()) {
    jumpIf(leaves, labels[away->block]);
  } else {
    const Label stays = compiler().newLabel();
    jumpIf(leaves.negated(), stays);
    jumpAlong(*away);
    compiler().bind(stays);
  }
  endWith(*onward);
}

void Lowering::lowerSwitch(const Op& op) {
  std::vector<Label> cases;
  for (size_t key = 0; key < op.keys.size(); key++) cases.push_back(compiler().newLabel());
  if (!dispatchByTable(op, cases)) {
    for (size_t key = 0; key < op.keys.size(); key++) {
      jumpIf(compare(Opcode::IntEq, {op.args[0], op.keys[key]}), cases[key]);
    }
  }
  jumpAlong(op.edges.back());
  for (size_t key = 0; key < op.keys.size(); key++) {
    compiler().bind(cases[key]);
    jumpAlong(op.edges[key]);
  }
}

// Jumps to the operand's case, or goes on if it has none. Does nothing if a table does not suit.
bool Lowering::dispatchByTable(const Op& op, const std::vector<Label>& cases) {
  if (!options.usesJumpTables || op.keys.empty()) return false;
  const uint64_t first = valueOf(op.keys.front()).asSigned();
  const uint64_t span = valueOf(op.keys.back()).asSigned() - first;
  if (span >= kLongestJumpTable) return false;

  BaseCompiler& cc = compiler();
  const Label otherwise = cc.newLabel();
  // Works around `asmjit-branch-to-a-target-of-a-jump-table`.
  const Label hole = options.avoidsKnownBugs ? cc.newLabel() : otherwise;
  JumpTable table = {cc.newLabel(), std::vector<Label>(span + 1, hole)};
  for (size_t key = 0; key < op.keys.size(); key++) {
    table.targets[valueOf(op.keys[key]).asSigned() - first] = cases[key];
  }
  JumpAnnotation* targets = cc.newJumpAnnotation();
  for (const Label& target : table.targets) targets->addLabel(target);

  const ValueId operand = extended(op.args[0], kI64, true);
  const ValueId index = build(kI64, Opcode::IntSub, {operand, constant(kI64, first)});
  jumpIf(compare(Opcode::UintGt, {index, constant(kI64, span)}), otherwise);
  jumpThrough(table.label, index, targets);
  if (hole != otherwise) {
    cc.bind(hole);
    jump(otherwise);
  }
  cc.bind(otherwise);
  jumpTables.push_back(std::move(table));
  return true;
}
