#pragma once

#include "Bundle/Bundle.h"
#include "Testing/Networks.h"
#include "tools/ToolTest.h"

namespace ingot {

class BundleTest : public ToolTest {
protected:
  BundleTest() : ToolTest("model-compiler") {}

  /// y = relu(x · [[1, 2, -3], [4, 5, -6]] + bias), so x = [1, 10] and no bias give [41, 52, 0].
  static Function dense(double bias = 0) {
    Function function("net");
    Builder b(function);
    Value weights = b.constant(Tensor::fromValues({ElemKind::F32, {2, 3}}, {1, 2, -3, 4, 5, -6}));
    Value product = b.matmul(b.input("x", {ElemKind::F32, {1, 2}}), weights);
    b.output("y", b.relu(product + b.scalar(ElemKind::F32, bias)));
    return function;
  }

  /// Its convolutions have several tasks, and use scratch memory.
  static Function convolutional() {
    Random random(1);
    Function function("net");
    Builder b(function);
    auto conv = [&](Value x, const Shape &shape) {
      Value weights = b.constant(randomTensor(random, {ElemKind::F32, shape}));
      return b.conv(x, weights, {.padsBefore = {1, 1}, .padsAfter = {1, 1}});
    };
    Value x = b.relu(conv(b.input("x", {ElemKind::F32, {2, 30, 30, 3}}), {24, 3, 3, 3}));
    x = b.mean(b.maxPool(b.relu(conv(x, {24, 3, 3, 24}) + x), {2, 2}), {1, 2});
    b.output("y", b.softmax(x * b.scalar(ElemKind::F32, 0.1)));
    return function;
  }

  void save(const std::string &file, Function function) const {
    Module module;
    module.addFunction(std::move(function));
    folder.write(file, toText(module));
  }

  void compile(const std::string &flags) const {
    Result result = run(flags);
    ASSERT_EQ(result.status, 0) << result.err;
  }

  /// Builds a.out from a `main` with this body, under the strictest warnings.
  void buildProgram(const std::string &prologue, const std::string &body,
                    const std::string &arguments = "net.o") const {
    folder.write("program.c", "#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n" +
                                  prologue + "\nint main(void) {\n" + body + "\nreturn 0;\n}\n");
    Result result = shell("cc -std=c99 -Wall -Wextra -Werror -pedantic program.c " + arguments);
    ASSERT_EQ(result.status, 0) << result.err;
  }
};

} // namespace ingot
