#include "IR/Text.h"

#include "Support/Files.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"

namespace ingot {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string version1 = "IR/fixtures/version1.ingot";

TEST(Text, Version1OpensAndMeansWhatItMeant) {
  Module module = parseModule(readFile(version1));
  Tensor x = Tensor::fromValues({ElemKind::F32, {1, 2, 2, 1}}, {1, 2, 3, 4});
  Tensors outputs = evaluateDirectly(module.functions()[0], {{"x", x}});
  // The pool gives 3.5 and 4.5. Their squares sum to 32.5, which rounds to even.
  EXPECT_THAT(outputs.at("first").toValues(), ElementsAre(0, 32));
  EXPECT_THAT(outputs.at("2nd").toValues(), ElementsAre(4));

  const auto &shared = module.functions()[1].outputs();
  EXPECT_EQ(constantOf(shared[0].value)->data(), constantOf(shared[1].value)->data());
}

TEST(Text, PrintsWhatItRead) {
  std::string text = readFile(version1);
  EXPECT_EQ(toText(parseModule(text)), text);
}

TEST(Text, ConstantsOfEveryKindKeepTheirBits) {
  Random random(1);
  for (int kind = 0; kind <= static_cast<int>(ElemKind::Bool); ++kind) {
    for (int64_t size : {0, 1, 64, 65}) {
      Tensor tensor({static_cast<ElemKind>(kind), {size}});
      for (int64_t byte = 0; byte < tensor.type().bytes(); ++byte)
        tensor.data()[byte] =
            std::byte(random.integer(0, tensor.kind() == ElemKind::Bool ? 1 : 255));
      Module module;
      Builder b(module.addFunction("f"));
      b.output("y", b.constant(tensor));
      Module read = parseModule(toText(module));
      EXPECT_TRUE(identical(*constantOf(read.functions()[0].outputs()[0].value), tensor))
          << toText(module);
    }
  }
}

TEST(Text, ReadsWindowsFilesAndComments) {
  Module module = parseModule("\xef\xbb\xbf# title\r\n\r\ningot 1\r\nfunction f { # why\r\n"
                              "\t%x = Input : f32[2]\r\n%y = Neg(%x)\r\noutput y = %y }\r\n");
  EXPECT_EQ(operatorsIn(module.functions()[0]), "Neg");
}

TEST(Text, ErrorsGiveTheLineAndTheCause) {
  EXPECT_ERROR(parseModule(""), "not a saved Ingot graph");
  EXPECT_ERROR(parseModule("ingot 2"), "version 2");
  std::string x = "\n%x = Input : f32[2]\n";
  EXPECT_ERROR(parseFunction(x + "%y = Frob(%x)"), "line 4: there is no operator \"Frob\"");
  EXPECT_ERROR(parseFunction(x + "%y = Neg(%y)"), "\"y\" is not defined");
  EXPECT_ERROR(parseFunction(x + "%x = Neg(%x)"), "defined twice");
  EXPECT_ERROR(parseFunction(x + "%y = Neg(%x) : f32[3]"), "Neg gives f32[2], not f32[3]");
  EXPECT_ERROR(parseFunction(x + "%y = Add(%x)"), "takes 2 operands");
  EXPECT_ERROR(parseFunction(x + "%y = Softmax(%x) {axes=1}"), "no attribute \"axes\"");
  EXPECT_ERROR(parseFunction("%c = Constant : u8[1] = [256]"), "outside the range of u8");
  EXPECT_ERROR(parseFunction("%c = Constant : f32[99999999999] = hex 00"), "digits");
  EXPECT_ERROR(parseFunction(x), "has no output");
}

TEST(Text, ACutFileIsAnErrorOrHasWholeFunctions) {
  std::string text = readFile(version1);
  for (size_t length = text.find("function") + 1; length < text.find("\n}"); ++length)
    EXPECT_THROW(parseModule(text.substr(0, length)), Error) << length;
}

TEST(Dot, NamesStayText) {
  Function function("a\"b");
  Builder b(function);
  b.output("y", b.name("\"];\\N&lt;\n", b.neg(b.input("x", {ElemKind::F32, {2}}))));
  std::string dot = toDot(function);
  EXPECT_THAT(dot, HasSubstr(R"(digraph "a\"b" {)"));
  EXPECT_THAT(dot, HasSubstr(R"(n1 [label="Neg\n\"];\\N&amp;lt; "];)"));
  EXPECT_THAT(dot, HasSubstr(R"(n0 -> n1 [label="f32[2]"];)"));
}

} // namespace
} // namespace ingot
