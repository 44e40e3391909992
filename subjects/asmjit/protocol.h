// The adapter's side of docs/protocol.md, in the mode `function`.

#pragma once

#include <string>
#include <variant>

#include "compile.h"
#include "function.h"

struct Hello {};

// A request `case` is its options.
using Request = std::variant<Hello, Options, Function>;

// Parses in place, which spoils `line`. Throws if the request is not as the protocol says.
Request parseRequest(std::string& line);

std::string greeting();

std::string reply(const Compiled& compiled);
