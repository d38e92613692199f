#include "Formats/Safetensors.h"

#include "Tensor/Compare.h"
#include "Testing/Expectations.h"
#include "Testing/ScratchFolder.h"

namespace ingot {
namespace {

std::string fileWith(const std::string &header, const std::string &data = "") {
  uint64_t length = header.size();
  return std::string(reinterpret_cast<char *>(&length), 8) + header + data;
}

std::string entry(const std::string &name, const std::string &dtype, const std::string &shape,
                  const std::string &offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" +
         offsets + "}";
}

std::string oneTensor(const std::string &dtype, const std::string &shape,
                      const std::string &offsets, const std::string &data = "") {
  return fileWith('{' + entry("w", dtype, shape, offsets) + '}', data);
}

auto load(std::string_view bytes) { return readSafetensors(ScratchFolder().write("m.st", bytes)); }

TEST(Safetensors, EveryKindSurvivesARoundTrip) {
  std::map<std::string, Tensor> tensors = {
      {"empty", Tensor({ElemKind::F32, {0, 3}})},
      {"scalar é", Tensor::fromValues({ElemKind::I8, {}}, {-7})}};
  for (int index = 0; index <= static_cast<int>(ElemKind::Bool); ++index) {
    Tensor tensor({static_cast<ElemKind>(index), {1, 3}});
    tensor.data()[index % 3] = std::byte{1};
    tensors[std::to_string(index)] = tensor;
  }
  ScratchFolder folder;
  writeSafetensors(folder / "m.st", tensors);
  auto loaded = readSafetensors(folder / "m.st");
  ASSERT_EQ(loaded.size(), tensors.size());
  for (const auto &[name, tensor] : tensors)
    EXPECT_TRUE(identical(loaded.at(name), tensor)) << name;
  // The u64 and the f64 lie side by side only if neither was copied out of the mapping.
  EXPECT_EQ(loaded.at("12").data(), loaded.at("3").data() - 24);
  EXPECT_ERROR(writeSafetensors(folder / "m.st", {{"__metadata__", {}}}), "cannot hold the name");
}

TEST(Safetensors, ReadsAtAnyAlignment) {
  std::string header =
      R"({"__metadata__":{"format":"pt"},)" + entry("w", "F32", "[1]", "[0,4]") + "}";
  for (int padding = 0; padding < 4; ++padding, header += ' ')
    EXPECT_THAT(load(fileWith(header, {0, 0, '\xc0', '\x3f'})).at("w").toValues(),
                testing::ElementsAre(1.5));
}

TEST(Safetensors, SaysWhatTheFileIsInstead) {
  EXPECT_ERROR(readSafetensors("absent"), "absent: cannot open");
  EXPECT_ERROR(load(""), "m.st: is empty");
  EXPECT_ERROR(load("version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer");
  EXPECT_ERROR(load(std::string("PK\3\4\0\0\x08\x08", 8)), "PyTorch pickle");
  EXPECT_ERROR(load("\x80\x02\x8a\x0al\xfc\x9c\x46\xf9"), "PyTorch pickle");
  EXPECT_ERROR(load("<!DOCTYPE html>"), "is not a safetensors file");
  std::string whole = oneTensor("U8", "[2]", "[0,2]", "ab");
  for (size_t size = 1; size < whole.size(); ++size)
    EXPECT_ERROR(load(whole.substr(0, size)), "m.st: is cut short");
}

TEST(Safetensors, RefusesABadHeader) {
  EXPECT_ERROR(load(fileWith("{\"w\":")), "not valid JSON");
  EXPECT_ERROR(load(fileWith("[]")), "not a JSON object");
  EXPECT_ERROR(load(fileWith(std::string(1000000, '['))), "nested");
  EXPECT_ERROR(load(fileWith(R"({"w":1})")), "tensor \"w\": it has no dtype");
  EXPECT_ERROR(load(oneTensor("F8_E4M3", "[]", "[0,1]")), "\"F8_E4M3\" is not supported");
  for (const char *shape : {"[-1]", "[1.5]", "1", "[18446744073709551615]"})
    EXPECT_ERROR(load(oneTensor("U8", shape, "[0,1]")), "shape must be a list");
  EXPECT_ERROR(load(oneTensor("U8", "[4294967296,4294967296]", "[0,0]")), "too large");
  for (const char *offsets : {"[0,3]", "[4,0]", "[4]"})
    EXPECT_ERROR(load(oneTensor("F32", "[1]", offsets, "abcd")), "f32[1] needs 4 bytes");
  EXPECT_ERROR(load(oneTensor("U8", "[1]", "[0,1]", "abc")), "2 bytes after");
  EXPECT_ERROR(load(oneTensor("BOOL", "[1]", "[0,1]", "\2")), "neither 0 nor 1");
  std::string first = '{' + entry("a", "U8", "[1]", "[0,1]") + ',';
  EXPECT_ERROR(load(fileWith(first + entry("b", "U8", "[1]", "[0,1]") + '}', "x")), "begins at");
  EXPECT_ERROR(load(fileWith(first + entry("a", "U8", "[1]", "[0,1]") + '}', "x")), "twice");
}

} // namespace
} // namespace ingot
