#include "Common/Flags.h"
#include "Tensor/Kinds.h"

namespace ingot {
namespace {

RepeatedFlag modelInputs("model-input", "name,type,[dims]",
                         "Fix an input's type and shape, such as x,float,[1,3,224,224]");
ListFlag<std::string> inputNames("model-input-name",
                                 "The inputs that take the data (default: the model's order)");
RepeatedFlag symbols("onnx-define-symbol", "name,N", "Fix an open dimension, such as batch,8");
ListFlag<std::string> outputs("outputs", "Cut the graph at these tensors");

ElemKind parseKind(llvm::StringRef text) {
  // Glow's names and NumPy's, beside Ingot's own.
  static const std::map<std::string, ElemKind> kinds = {
      {"float", ElemKind::F32},  {"float32", ElemKind::F32}, {"float16", ElemKind::F16},
      {"double", ElemKind::F64}, {"float64", ElemKind::F64}, {"bfloat16", ElemKind::BF16},
      {"int8", ElemKind::I8},    {"int16", ElemKind::I16},   {"int32", ElemKind::I32},
      {"int64", ElemKind::I64},  {"uint8", ElemKind::U8},    {"uint16", ElemKind::U16},
      {"uint32", ElemKind::U32}, {"uint64", ElemKind::U64}};
  std::string name = text.trim().lower();
  if (std::optional<ElemKind> kind = parseElemKind(name))
    return *kind;
  if (!kinds.contains(name))
    fail(ErrorCode::InvalidArgument, "{} is not a type, such as float, float16, int64 or bool",
         quote(text));
  return kinds.at(name);
}

int64_t parseExtent(llvm::StringRef text) {
  int64_t extent = 0;
  if (text.trim().getAsInteger(10, extent) || extent < 0)
    fail(ErrorCode::InvalidArgument, "{} is not a whole number from 0", quote(text));
  return extent;
}

void addInputName(const std::string &name, PortOptions &ports) {
  if (!llvm::is_contained(ports.inputNames, name))
    ports.inputNames.push_back(name);
}

/// It is read from the right, because a name may hold commas and brackets.
void addModelInput(llvm::StringRef text, PortOptions &ports) {
  if (!text.contains(',') && !text.empty()) { // Glow allows the name alone.
    addInputName(text.str(), ports);
    return;
  }
  auto [front, extents] = text.rtrim().rsplit('[');
  front = front.rtrim();
  requireFlags(extents.consume_back("]") && front.consume_back(",") && front.contains(','),
               "must be name,type,[dims], such as x,float,[1,3,224,224]");
  auto [name, kind] = front.rsplit(',');
  llvm::SmallVector<llvm::StringRef> fields;
  if (!extents.trim().empty())
    extents.split(fields, ',');
  Shape shape;
  for (llvm::StringRef field : fields)
    shape.push_back(parseExtent(field));
  requireFlags(ports.inputTypes.try_emplace(name.str(), parseKind(kind), shape).second,
               "that input has a type already");
}

void addSymbol(llvm::StringRef text, PortOptions &ports) {
  auto [name, extent] = text.rsplit(',');
  requireFlags(!name.empty() && !extent.empty(), "must be name,N, such as batch,8");
  requireFlags(ports.symbols.try_emplace(name.str(), parseExtent(extent)).second,
               "that dimension has a size already");
}

} // namespace

PortOptions readPortFlags() {
  PortOptions ports{.outputs = *outputs};
  for (const std::string &name : ports.outputs) {
    requireFlags(!name.empty(), "-outputs has an empty name");
    if (llvm::count(ports.outputs, name) > 1)
      fail(ErrorCode::InvalidArgument, "-outputs names {} twice", quote(name));
  }
  for (const std::string &name : inputNames)
    addInputName(name, ports);
  for (const std::string &text : modelInputs)
    withContext("-model-input=" + text, [&] { addModelInput(text, ports); });
  for (const std::string &text : symbols)
    withContext("-onnx-define-symbol=" + text, [&] { addSymbol(text, ports); });
  return ports;
}

} // namespace ingot
