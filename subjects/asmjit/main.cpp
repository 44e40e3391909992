// An adapter that lets sidexit test asmjit's Compiler. See docs/asmjit.md.
//
//   protocol  JSON lines, to and from the plain data of function.h
//   compile   one function, from a new CodeHolder to its bytes
//   lowering  blocks, edges, calls and all else that both targets do alike
//   x86, a64  the instructions of each target

#include <exception>
#include <iostream>
#include <string>

#include "compile.h"
#include "protocol.h"

namespace {

void serve() {
  Options options;
  std::string line;
  while (std::getline(std::cin, line)) {
    Request request = parseRequest(line);
    std::string answer;
    if (auto* function = std::get_if<Function>(&request)) {
      answer = reply(compile(*function, options));
    } else if (const auto* chosen = std::get_if<Options>(&request)) {
      options = *chosen;
      answer = "{}";
    } else {
      answer = greeting();
    }
    answer += '\n';
    std::cout << answer << std::flush;
  }
}

}  // namespace

int main() {
  std::ios::sync_with_stdio(false);
  try {
    serve();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "asmjit adapter: " << error.what() << '\n';
    return 1;
  }
}
