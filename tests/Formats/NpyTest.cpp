#include "Formats/Npy.h"

#include "Tensor/Compare.h"
#include "Tensor/Kinds.h"
#include "Testing/Expectations.h"
#include "Testing/ScratchFolder.h"

#include <numeric>

namespace ingot {
namespace {

using testing::ElementsAre;

std::string fixture(const std::string &name) { return "Formats/fixtures/npy/" + name + ".npy"; }

Tensor load(std::string_view bytes) { return readNpy(ScratchFolder().write("a.npy", bytes)); }

std::string fileWith(const std::string &dtype, const std::string &shape,
                     const std::string &data = "") {
  std::string header = "{'descr': " + dtype + ", 'fortran_order': False, 'shape': " + shape + "}\n";
  return std::string("\x93NUMPY\1") + '\0' + static_cast<char>(header.size()) + '\0' + header +
         data;
}

TEST(Npy, ReadsEachVersionAndOrder) {
  std::vector<double> counting(24);
  std::iota(counting.begin(), counting.end(), 0);
  for (auto [name, kind] : {std::pair{"plain", ElemKind::F32},
                            {"fortran", ElemKind::F16},
                            {"big_endian", ElemKind::I64},
                            {"fortran_big_endian", ElemKind::U16}}) {
    Tensor tensor = readNpy(fixture(name));
    EXPECT_EQ(tensor.type(), Type(kind, {2, 3, 4})) << name;
    EXPECT_EQ(tensor.toValues(), counting) << name;
  }
}

TEST(Npy, SwapsEachPartOfAComplexNumber) {
  Tensor number = readNpy(fixture("complex"));
  EXPECT_EQ(number.type(), Type(ElemKind::Complex64, {1}));
  EXPECT_THAT(Tensor({ElemKind::F32, {2}}, number.data()).toValues(), ElementsAre(1, 2));
}

TEST(Npy, ReadsWhatNumPyTolerates) {
  EXPECT_THAT(load(fileWith("\"|u1\"", "(2L,)", "\3\4")).toValues(), ElementsAre(3, 4));
  EXPECT_EQ(load(fileWith("'|b1'", "()", "\xff")).elements<uint8_t>()[0], 1);
}

TEST(Npy, WritesTheBytesThatNumPyDoes) {
  ScratchFolder folder;
  for (const char *name : {"plain", "scalar", "empty"}) {
    writeNpy(folder / "a.npy", readNpy(fixture(name)));
    EXPECT_EQ(readFile(folder / "a.npy"), readFile(fixture(name))) << name;
  }
}

TEST(Npy, EveryKindSurvivesARoundTripWithBf16AsF32) {
  ScratchFolder folder;
  for (const char *name : {"f32", "f16", "bf16", "f64", "i8", "i16", "i32", "i64", "u8", "u16",
                           "u32", "u64", "bool"}) {
    ElemKind kind = parseElemKind(name).value_or(ElemKind::Complex64);
    writeNpy(folder / "a.npy", Tensor::fromValues({kind, {3}}, {1, 0, 96}));
    Type type(kind == ElemKind::BF16 ? ElemKind::F32 : kind, {3});
    EXPECT_TRUE(identical(readNpy(folder / "a.npy"), Tensor::fromValues(type, {1, 0, 96}))) << name;
  }
}

TEST(Npy, EveryCutIsNoticed) {
  std::string whole = readFile(fixture("fortran"));
  for (size_t length = 6; length < whole.size(); ++length)
    EXPECT_ERROR(load(whole.substr(0, length)), "a.npy: is cut short") << length;
}

TEST(Npy, BadFilesAreNamedForWhatTheyAre) {
  EXPECT_ERROR(load(""), "is empty");
  EXPECT_ERROR(load("1,2,3"), "is not a .npy file");
  EXPECT_ERROR(load("PK\3\4"), ".npz");
  EXPECT_ERROR(load("version https://git-lfs.github.com/spec/v1"), "Git LFS");
  EXPECT_ERROR(load("\x93NUMPY\4\1"), "version 4");
  EXPECT_ERROR(load(fileWith("'|O'", "(1,)")), "the dtype \"|O\"");
  EXPECT_ERROR(load(fileWith("'<c16'", "(1,)")), "the dtype \"<c16\"");
  EXPECT_ERROR(load(fileWith("[('x', '<f4')]", "(1,)")), "structured");
  EXPECT_ERROR(load(fileWith("'<f4'", "(1, x)")), "damaged");
  EXPECT_ERROR(load(fileWith("'<f4", "(1,)")), "damaged");
  EXPECT_ERROR(load(fileWith("'<f4'", "(1000000, 1000000)")), "is cut short");
  EXPECT_ERROR(load(fileWith("'|u1'", "(1,)", "abc")), "2 bytes after");
}

} // namespace
} // namespace ingot
