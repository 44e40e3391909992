// The ops that this adapter takes. One table serves the greeting and the parser.

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// clang-format off
enum class Opcode : uint8_t {
  IntAdd, IntSub, IntMul, IntAnd, IntOr, IntXor, IntNeg, IntInvert, IntMulHigh, UintMulHigh,
  IntDiv, IntMod, UintDiv, UintMod, IntLshift, IntRshift, UintRshift, IntRotl, IntRotr,
  IntClz, IntCtz, IntPopcount, IntBswap, IntTrunc, IntSext, IntZext, Bitcast, SameAs,
  IntAddChecked, IntSubChecked, IntMulChecked, UintAddChecked, UintSubChecked, UintMulChecked,
  IntLt, IntLe, IntEq, IntNe, IntGt, IntGe, UintLt, UintLe, UintGt, UintGe, IntIsTrue,
  FloatLt, FloatLe, FloatEq, FloatNe, FloatGt, FloatGe, Truth, Select,
  FloatAdd, FloatSub, FloatMul, FloatTruediv, FloatSqrt, FloatNeg, FloatAbs, FloatMin, FloatMax,
  FloatFloor, FloatCeil, FloatTrunc, FloatNearest, FloatDemote, FloatPromote,
  IntToFloat, UintToFloat, FloatToIntSat, FloatToUintSat,
  VecSplat, VecGet, VecSet, VecShuffle,
  Load, Store, AtomicAdd, AtomicSwap, AtomicCas, SlotAddress,
  Call, Goto, Branch, Switch, Return,
};
// clang-format on

// Families of types, which combine into a set.
enum Family : uint8_t {
  kNarrow = 1,
  kWords = 2,
  kFloats = 4,
  kVectors = 8,
  kIntegers = kNarrow | kWords,
  kScalars = kIntegers | kFloats,
  kAll = kScalars | kVectors,
  // Every adapter owes the op on all of its types, so the greeting does not list it.
  kOwed = 0,
};

struct OpInfo {
  std::string_view name;
  Opcode opcode;
  // What the operands and the result may be.
  unsigned families;
};

const std::vector<OpInfo>& opTable();

std::vector<std::string_view> typeNames(unsigned families);
