// Builds a small network, compiles it and runs it. Given a path, it also saves the graph there,
// which is how stripes.ingot was made.
#include <ingot/Builder.h>
#include <ingot/HostManager.h>

#include <fstream>
#include <iostream>

using namespace ingot;

namespace {

/// Scores whether a 4x4 picture has vertical or horizontal stripes.
Module buildStripeDetector() {
  Module module;
  Builder b(module.addFunction("stripes"));
  Value picture = b.input("picture", {ElemKind::F32, {1, 4, 4, 1}});
  Value filters =
      b.constant(Tensor::fromValues({ElemKind::F32, {2, 2, 2, 1}}, {1, -1, 1, -1, 1, 1, -1, -1}));
  Value edges = b.abs(b.conv(picture, filters));
  b.output("scores", b.softmax(b.mean(edges, {1, 2})));
  return module;
}

} // namespace

int main(int argc, char **argv) try {
  Module module = buildStripeDetector();
  if (argc > 1 && !(std::ofstream(argv[1]) << toText(module) << std::flush))
    throw Error(ErrorCode::Io, std::string("cannot write ") + argv[1]);

  HostManager host;
  host.addNetwork(std::move(module));

  Tensor columns = Tensor::fromValues({ElemKind::F32, {1, 4, 4, 1}},
                                      {0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1});
  ExecutionContext request{.inputs = {{"picture", columns}}};
  host.runNetworkBlocking("stripes", request);

  auto scores = request.outputs.at("scores").elements<float>();
  std::cout << "columns: vertical " << scores[0] << ", horizontal " << scores[1] << '\n';
} catch (const Error &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
