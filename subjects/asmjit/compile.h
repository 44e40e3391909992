// One function's way through asmjit: lowering, register allocation, encoding and relocation.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "function.h"

// The fields of a reply. There is code if there is neither a limit nor an error.
struct Compiled {
  std::vector<uint8_t> code;
  std::string limit;
  std::string error;
  std::string listing;
  uint64_t micros = 0;
};

// Adds values of its own to `function`.
Compiled compile(Function& function, const Options& options);

std::string asmjitVersion();
