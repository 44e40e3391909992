#include "protocol.h"

#include <charconv>
#include <stdexcept>
#include <string_view>
#include <unordered_map>

// A missing or mistyped field is then an error in every build.
#define RAPIDJSON_ASSERT(holds) \
  ((holds) ? void() : throw std::runtime_error("a malformed request: " #holds))

#include <rapidjson/document.h>
#include <rapidjson/writer.h>

namespace {

using Json = rapidjson::Value;
using Writer = rapidjson::Writer<rapidjson::StringBuffer>;

struct Choice {
  const char* name;
  std::vector<std::string_view> values;
  std::vector<unsigned> weights;
  bool isForX86 = false;
};

// Where an option becomes an enum, its values are in the order of that enum.
const Choice kExtensions = {"extensions", {"sse42", "avx2", "avx512"}, {4, 1, 1}, true};
const Choice kConstants = {"constants", {"immediate", "register", "pool"}, {2, 1, 1}};
const Choice kFramePointer = {"frame_pointer", {"off", "on"}, {2, 1}};
const Choice kOptimizeForSize = {"optimize_for_size", {"off", "on"}, {2, 1}, true};
const Choice kAlignLoops = {"align_loops", {"off", "on"}, {3, 1}};
const Choice kJumpTables = {"jump_tables", {"off", "on"}, {1, 1}};
const Choice kWorkarounds = {"workarounds", {"off", "on"}, {1, 0}};

std::string_view text(const Json& json) {
  return {json.GetString(), json.GetStringLength()};
}

template <typename Number>
Number parseNumber(std::string_view digits, int base) {
  Number number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number, base);
  return number;
}

// Also reads an item, such as `u16`.
ValueType parseType(std::string_view name) {
  if (name == "cond") return kCond;
  ValueType type;
  type.kind = name.at(0) == 'f' ? ValueType::Float : ValueType::Integer;
  type.laneBits = parseNumber<unsigned>(name.substr(1), 10);
  if (const size_t times = name.find('x'); times != std::string_view::npos) {
    type.lanes = parseNumber<unsigned>(name.substr(times + 1), 10);
  }
  return type;
}

Bits parseBits(std::string_view digits) {
  const size_t split = digits.size() > 16 ? digits.size() - 16 : 0;
  return {parseNumber<uint64_t>(digits.substr(split), 16),
          parseNumber<uint64_t>(digits.substr(0, split), 16)};
}

Opcode parseOpcode(std::string_view name) {
  static const auto opcodes = [] {
    std::unordered_map<std::string_view, Opcode> byName;
    for (const OpInfo& info : opTable()) byName.emplace(info.name, info.opcode);
    return byName;
  }();
  const auto found = opcodes.find(name);
  if (found == opcodes.end()) throw std::runtime_error("an unknown op: " + std::string(name));
  return found->second;
}

std::vector<uint32_t> parseNumbers(const Json& json) {
  std::vector<uint32_t> numbers;
  numbers.reserve(json.Size());
  for (const Json& number : json.GetArray()) numbers.push_back(number.GetUint());
  return numbers;
}

Op parseOp(const Json& json) {
  Op op;
  for (const auto& member : json.GetObject()) {
    const std::string_view field = text(member.name);
    const Json& value = member.value;
    if (field == "op") {
      op.opcode = parseOpcode(text(value));
    } else if (field == "args") {
      op.args = parseNumbers(value);
    } else if (field == "to") {
      op.to = value.GetUint();
    } else if (field == "offset") {
      op.offset = value.GetInt();
    } else if (field == "exit") {
      op.exit = value.GetUint();
    } else if (field == "edges") {
      for (const Json& edge : value.GetArray()) {
        op.edges.push_back({edge["block"].GetUint(), parseNumbers(edge["args"])});
      }
    } else if (field == "overflow") {
      op.overflow = value.GetUint();
    } else if (field == "item") {
      op.item = Item{parseType(text(value)), text(value).at(0) == 'i'};
    } else if (field == "keys") {
      op.keys = parseNumbers(value);
    } else if (field == "positions") {
      op.positions = parseNumbers(value);
    } else if (field == "abi") {
      op.isWin64 = text(value) == "win64";
    } else if (field == "assume") {
      for (const Json& promise : value.GetArray()) op.isInRange |= text(promise) == "in_range";
    }
  }
  return op;
}

Function parseFunction(const Json& json) {
  Function function;
  function.address = json["address"].GetUint64();
  function.slotSize = json["slot_size"].GetUint();
  const Json& types = json["types"];
  const Json& bits = json["bits"];
  for (rapidjson::SizeType id = 0; id < types.Size(); id++) {
    Value& value = function.values.emplace_back();
    value.type = parseType(text(types[id]));
    if (!bits[id].IsNull()) value.bits = parseBits(text(bits[id]));
  }
  function.blocks.reserve(json["blocks"].Size());
  for (const Json& source : json["blocks"].GetArray()) {
    Block& block = function.blocks.emplace_back();
    block.params = parseNumbers(source["params"]);
    block.isCold = source.HasMember("cold") && source["cold"].GetBool();
    block.ops.reserve(source["ops"].Size());
    for (const Json& op : source["ops"].GetArray()) block.ops.push_back(parseOp(op));
  }
  return function;
}

// The position of the option's value in its list. Another target's option has its default.
size_t chosen(const Json& options, const Choice& choice) {
  if (!options.HasMember(choice.name)) return 0;
  const std::string_view value = text(options[choice.name]);
  for (size_t position = 0; position < choice.values.size(); position++) {
    if (choice.values[position] == value) return position;
  }
  throw std::runtime_error("an unknown value of " + std::string(choice.name));
}

Options parseOptions(const Json& json) {
  const Json& values = json["options"];
  Options options;
  options.target = text(json["target"]) == "aarch64" ? Isa::AArch64 : Isa::X86_64;
  options.wantsListing = json["listing"].GetBool();
  options.extensions = static_cast<Extensions>(chosen(values, kExtensions));
  options.constants = static_cast<Constants>(chosen(values, kConstants));
  options.keepsFramePointer = chosen(values, kFramePointer) != 0;
  options.optimizesForSize = chosen(values, kOptimizeForSize) != 0;
  options.alignsLoops = chosen(values, kAlignLoops) != 0;
  options.usesJumpTables = chosen(values, kJumpTables) != 0;
  options.avoidsKnownBugs = chosen(values, kWorkarounds) != 0;
  return options;
}

void writeField(Writer& out, const char* name, std::string_view value) {
  out.Key(name);
  out.String(value.data(), value.size());
}

void writeList(Writer& out, const char* name, const std::vector<std::string_view>& values) {
  out.Key(name);
  out.StartArray();
  for (const std::string_view value : values) out.String(value.data(), value.size());
  out.EndArray();
}

void writeOps(Writer& out) {
  out.Key("ops");
  out.StartArray();
  for (const OpInfo& info : opTable()) {
    if (info.families == kOwed) continue;
    out.StartObject();
    writeField(out, "op", info.name);
    if (info.families != kAll) writeList(out, "types", typeNames(info.families));
    out.EndObject();
  }
  out.EndArray();
}

void writeOptions(Writer& out) {
  out.Key("options");
  out.StartArray();
  for (const Choice* choice : {&kExtensions, &kConstants, &kFramePointer, &kOptimizeForSize,
                               &kAlignLoops, &kJumpTables, &kWorkarounds}) {
    out.StartObject();
    writeField(out, "name", choice->name);
    writeList(out, "values", choice->values);
    if (choice->isForX86) writeList(out, "targets", {"x86_64"});
    out.Key("weights");
    out.StartArray();
    for (const unsigned weight : choice->weights) out.Uint(weight);
    out.EndArray();
    out.EndObject();
  }
  out.EndArray();
}

std::string inHex(const std::vector<uint8_t>& bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex(2 * bytes.size(), '0');
  for (size_t index = 0; index < bytes.size(); index++) {
    hex[2 * index] = kDigits[bytes[index] / 16];
    hex[2 * index + 1] = kDigits[bytes[index] % 16];
  }
  return hex;
}

}  // namespace

Request parseRequest(std::string& line) {
  rapidjson::Document json;
  if (json.ParseInsitu(line.data()).HasParseError()) {
    throw std::runtime_error("a request is no JSON");
  }
  const std::string_view kind = text(json["request"]);
  if (kind == "hello") return Hello{};
  if (kind == "case") return parseOptions(json);
  if (kind == "function") return parseFunction(json);
  throw std::runtime_error("an unknown request: " + std::string(kind));
}

std::string greeting() {
  std::vector<std::string_view> types = typeNames(kAll);
  types.emplace_back("ref");

  rapidjson::StringBuffer buffer;
  Writer out(buffer);
  out.StartObject();
  out.Key("protocol");
  out.Uint(1);
  writeField(out, "name", "asmjit");
  writeField(out, "version", asmjitVersion());
  writeField(out, "mode", "function");
  writeList(out, "targets", {"x86_64", "aarch64"});
  writeList(out, "types", types);
  writeList(out, "conventions", {"sysv", "win64"});
  // Nothing is read at run time, and sidexit sees the program itself.
  writeList(out, "sources", {});
  writeOps(out);
  writeOptions(out);
  out.EndObject();
  return buffer.GetString();
}

std::string reply(const Compiled& compiled) {
  rapidjson::StringBuffer buffer;
  Writer out(buffer);
  out.StartObject();
  if (!compiled.limit.empty()) {
    writeField(out, "limit", compiled.limit);
  } else if (!compiled.error.empty()) {
    writeField(out, "error", compiled.error);
  } else {
    // Hex digits need no escapes, and looking for them is slow.
    const std::string code = '"' + inHex(compiled.code) + '"';
    out.Key("code");
    out.RawValue(code.data(), code.size(), rapidjson::kStringType);
  }
  if (!compiled.listing.empty()) writeField(out, "listing", compiled.listing);
  out.Key("micros");
  out.Uint64(compiled.micros);
  out.EndObject();
  return {buffer.GetString(), buffer.GetSize()};
}
