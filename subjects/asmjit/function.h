// What sidexit asks for, as plain data: a case's options, and a function in SSA form.

#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "ops.h"

struct ValueType {
  enum Kind : uint8_t { Integer, Float, Cond };

  Kind kind = Integer;
  unsigned laneBits = 64;
  unsigned lanes = 1;

  unsigned bytes() const { return laneBits * lanes / 8; }
  bool isVector() const { return lanes > 1; }
  bool isNarrow() const { return !isVector() && laneBits < 32; }
  // Whether it lives in a vector register.
  bool isSimd() const { return kind == Float || isVector(); }
  ValueType lane() const { return {kind, laneBits, 1}; }
};

constexpr ValueType kI32 = {ValueType::Integer, 32};
constexpr ValueType kI64 = {ValueType::Integer, 64};
constexpr ValueType kCond = {ValueType::Cond, 8};

// The low word comes first.
using Bits = std::array<uint64_t, 2>;

struct Value {
  ValueType type;
  std::optional<Bits> bits;
  unsigned uses = 0;

  // For a scalar constant.
  int64_t asSigned() const {
    const unsigned spare = 64 - type.laneBits;
    return static_cast<int64_t>((*bits)[0] << spare) >> spare;
  }
};

using ValueId = uint32_t;

// A narrow integer, in memory or as a call's result, that stands for an i64.
struct Item {
  ValueType type;
  bool isSigned = false;
};

struct Edge {
  uint32_t block = 0;
  std::vector<ValueId> args;
};

// docs/protocol.md says which op has which fields.
struct Op {
  Opcode opcode = Opcode::Return;
  std::vector<ValueId> args;
  std::optional<ValueId> to;
  std::optional<ValueId> overflow;
  std::optional<Item> item;
  std::vector<Edge> edges;
  std::vector<ValueId> keys;
  std::vector<uint32_t> positions;
  int32_t offset = 0;
  uint32_t exit = 0;
  bool isWin64 = false;
  bool isInRange = false;
};

struct Block {
  std::vector<ValueId> params;
  std::vector<Op> ops;
  bool isCold = false;
};

struct Function {
  uint64_t address = 0;
  uint32_t slotSize = 0;
  // A deque, since lowering adds values while it holds references to others.
  std::deque<Value> values;
  std::vector<Block> blocks;
};

enum class Isa : uint8_t { X86_64, AArch64 };
enum class Extensions : uint8_t { Sse42, Avx2, Avx512 };
enum class Constants : uint8_t { Immediate, Register, Pool };

// docs/asmjit.md describes these.
struct Options {
  Isa target = Isa::X86_64;
  Extensions extensions = Extensions::Sse42;
  Constants constants = Constants::Immediate;
  bool keepsFramePointer = false;
  bool optimizesForSize = false;
  bool alignsLoops = false;
  bool usesJumpTables = false;
  bool avoidsKnownBugs = false;
  bool wantsListing = false;
};
