// The format: the length of a JSON header in 8 little-endian bytes, the header, then the elements.
#include "Formats/Safetensors.h"

#include "Formats/Text.h"
#include "Support/Arithmetic.h"
#include "Support/Files.h"
#include "Support/Memory.h"
#include "Tensor/Elements.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstring>
#include <set>

namespace ingot {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little);

constexpr size_t lengthBytes = sizeof(uint64_t);
constexpr uint64_t mostHeaderBytes = 100'000'000; // The format's own limit.
constexpr int deepestNesting = 8;
constexpr std::string_view metadataKey = "__metadata__";

// In the order of ElemKind.
constexpr auto dtypeNames =
    std::to_array<std::string_view>({"F32", "F16", "BF16", "F64", "C64", "I8", "I16", "I32", "I64",
                                     "U8", "U16", "U32", "U64", "BOOL"});

struct Entry {
  std::string name;
  Type type;
  int64_t begin;
  int64_t end;
};

[[noreturn]] void failAsOtherFormat(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs"))
    fail(ErrorCode::InvalidFile, "is a Git LFS pointer, not the weights; run git lfs pull");
  if (bytes.starts_with("PK\3\4") || bytes.starts_with('\x80'))
    fail(ErrorCode::InvalidFile, "is a PyTorch pickle or a zip archive; save the tensors with "
                                 "safetensors.torch.save_file");
  fail(ErrorCode::InvalidFile, "is not a safetensors file");
}

std::string_view headerOf(std::string_view bytes) {
  if (bytes.empty())
    fail(ErrorCode::InvalidFile, "is empty");
  if (bytes.size() < lengthBytes)
    fail(ErrorCode::InvalidFile, "is cut short: it has only {} bytes", bytes.size());
  uint64_t length = 0;
  std::memcpy(&length, bytes.data(), lengthBytes);
  if (length > mostHeaderBytes)
    failAsOtherFormat(bytes);
  if (length > bytes.size() - lengthBytes)
    fail(ErrorCode::InvalidFile, "is cut short: it ends inside its header of {} bytes", length);
  return bytes.substr(lengthBytes, length);
}

/// Refuses what the parser would take silently, or at great cost: repeated names and deep nesting.
class HeaderCheck final : public Json::json_sax_t {
public:
  bool start_object(size_t) override { return enter(); }
  bool start_array(size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(std::string &name) override {
    if (depth_ == 1 && !names_.insert(name).second)
      fail(ErrorCode::InvalidFile, "the header lists {} twice", quote(name));
    return true;
  }

  bool parse_error(size_t position, const std::string &, const Json::exception &) override {
    fail(ErrorCode::InvalidFile, "the header is not valid JSON at its byte {}", position);
  }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(int64_t) override { return true; }
  bool number_unsigned(uint64_t) override { return true; }
  bool number_float(double, const std::string &) override { return true; }
  bool string(std::string &) override { return true; }
  bool binary(Json::binary_t &) override { return true; }

private:
  bool enter() {
    if (++depth_ > deepestNesting)
      fail(ErrorCode::InvalidFile, "the header is nested more than {} deep", deepestNesting);
    return true;
  }

  bool leave() { return depth_-- > 0; }

  int depth_ = 0;
  std::set<std::string> names_;
};

std::vector<int64_t> countsAt(const Json &description, const char *key) {
  auto isCount = [](const Json &value) {
    return value.is_number_unsigned() && std::in_range<int64_t>(value.get<uint64_t>());
  };
  auto list = description.find(key);
  if (list == description.end() || !list->is_array() ||
      !std::all_of(list->begin(), list->end(), isCount))
    fail(ErrorCode::InvalidFile, "{} must be a list of whole numbers from 0 to 2^63-1", key);
  return list->get<std::vector<int64_t>>();
}

ElemKind kindOf(const Json &description) {
  auto dtype = description.find("dtype");
  if (dtype == description.end() || !dtype->is_string())
    fail(ErrorCode::InvalidFile, "it has no dtype");
  const auto &name = dtype->get_ref<const std::string &>();
  auto known = std::ranges::find(dtypeNames, name);
  if (known == dtypeNames.end())
    fail(ErrorCode::Unsupported, "the dtype {} is not supported", quote(name));
  return static_cast<ElemKind>(known - dtypeNames.begin());
}

Type typeOf(const Json &description) {
  ElemKind kind = kindOf(description);
  try {
    return {kind, countsAt(description, "shape")};
  } catch (const Error &error) { // Type blames its caller, but this shape came from the file.
    throw Error(ErrorCode::InvalidFile, error.what());
  }
}

Entry parseEntry(const std::string &name, const Json &description) {
  Type type = typeOf(description);
  std::vector<int64_t> offsets = countsAt(description, "data_offsets");
  if (offsets.size() != 2 || offsets[1] - offsets[0] != type.bytes())
    fail(ErrorCode::InvalidFile, "{} needs {} bytes, but its data_offsets are {}", type,
         type.bytes(), toString(offsets));
  return {name, type, offsets[0], offsets[1]};
}

std::vector<Entry> parseEntries(std::string_view headerText) {
  HeaderCheck check;
  Json::sax_parse(headerText, &check);
  Json header = Json::parse(headerText);
  if (!header.is_object())
    fail(ErrorCode::InvalidFile, "the header is not a JSON object");
  std::vector<Entry> entries;
  for (const auto &item : header.items())
    if (item.key() != metadataKey)
      entries.push_back(withContext("tensor " + quote(item.key()),
                                    [&] { return parseEntry(item.key(), item.value()); }));
  return entries;
}

/// The format allows no gap and no overlap, which also shows up most damage to a file.
void requireExactCover(std::vector<Entry> &entries, int64_t dataBytes) {
  std::ranges::sort(entries, {}, [](const Entry &e) { return std::pair(e.begin, e.end); });
  int64_t covered = 0;
  for (const Entry &entry : entries) {
    if (entry.begin != covered)
      fail(ErrorCode::InvalidFile,
           "tensor {} begins at offset {}, but the data before it ends at {}", quote(entry.name),
           entry.begin, covered);
    covered = entry.end;
  }
  if (covered > dataBytes)
    fail(ErrorCode::InvalidFile, "is cut short: it has {} of {} bytes of data", dataBytes, covered);
  if (covered < dataBytes)
    fail(ErrorCode::InvalidFile, "has {} bytes after its last tensor", dataBytes - covered);
}

Tensor viewOrCopy(const Type &type, std::string_view bytes, const MappedFile &file) {
  // Loading any other byte as a bool is undefined behaviour.
  if (type.kind() == ElemKind::Bool && bytes.find_first_not_of("\0\1", 0, 2) != bytes.npos)
    fail(ErrorCode::InvalidFile, "a bool is neither 0 nor 1");
  if (reinterpret_cast<uintptr_t>(bytes.data()) % byteSize(type.kind()) == 0)
    return {type, const_cast<char *>(bytes.data()), file.owner};
  Tensor copy(type);
  std::memcpy(copy.data(), bytes.data(), bytes.size());
  return copy;
}

} // namespace

std::map<std::string, Tensor> readSafetensors(const std::string &path) {
  MappedFile file = mapFile(path);
  return withContext(path, [&] {
    std::string_view header = headerOf(file.bytes);
    std::string_view data = file.bytes.substr(lengthBytes + header.size());
    std::vector<Entry> entries = parseEntries(header);
    requireExactCover(entries, std::ssize(data));
    std::map<std::string, Tensor> tensors;
    for (const Entry &entry : entries)
      tensors[entry.name] = withContext("tensor " + quote(entry.name), [&] {
        return viewOrCopy(entry.type, data.substr(entry.begin, entry.type.bytes()), file);
      });
    return tensors;
  });
}

SafetensorsLayout layOutSafetensors(const std::map<std::string, Type> &types) {
  // With the widest kinds first, every tensor is aligned without the gaps that the format forbids.
  std::vector<std::pair<std::string, Type>> ordered(types.begin(), types.end());
  std::ranges::sort(ordered, {}, [](const auto &named) {
    return std::pair(-byteSize(named.second.kind()), std::string_view(named.first));
  });

  SafetensorsLayout layout;
  Json entries = Json::object();
  int64_t dataBytes = 0;
  for (const auto &[name, type] : ordered) {
    if (name == metadataKey || !isUtf8(name))
      fail(ErrorCode::InvalidArgument, "the format cannot hold the name {}", quote(name));
    int64_t end = dataBytes + type.bytes();
    entries[name] = {{"dtype", dtypeNames[static_cast<size_t>(type.kind())]},
                     {"shape", type.shape()},
                     {"data_offsets", {dataBytes, end}}};
    dataBytes = end;
    layout.order.push_back(name);
  }

  std::string &header = layout.header = std::string(lengthBytes, '\0') + entries.dump();
  header.resize(roundUp(std::ssize(header), cacheLineBytes), ' ');
  uint64_t length = header.size() - lengthBytes;
  std::memcpy(header.data(), &length, lengthBytes);
  return layout;
}

void writeSafetensors(const std::string &path, const std::map<std::string, Tensor> &tensors) {
  std::map<std::string, Type> types;
  int64_t dataBytes = 0;
  for (const auto &[name, tensor] : tensors) {
    types[name] = tensor.type();
    dataBytes += tensor.type().bytes();
  }
  auto [content, order] = withContext(path, [&] { return layOutSafetensors(types); });
  content.reserve(content.size() + dataBytes);
  for (const std::string &name : order)
    content += bytesOf(tensors.at(name));
  writeFileAtomically(path, content);
}

} // namespace ingot
