// Loads a shared bundle into a HostManager and runs it. The program links only the runtime.
#include <ingot/HostManager.h>

#include <array>
#include <iostream>

using namespace ingot;

int main(int argc, char **argv) try {
  if (argc != 2) {
    std::cerr << "usage: load-bundle FOLDER\n";
    return 1;
  }
  HostManager host;
  host.addBundle("stripes", argv[1]);

  Signature signature = host.signature("stripes");
  for (const Port &input : signature.inputs)
    std::cout << "takes " << input.name << ": " << toString(input.type) << '\n';

  // The network reads and writes the program's own memory.
  std::array<float, 16> columns = {0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1};
  std::array<float, 2> scores;
  ExecutionContext request{
      .inputs = {{"picture", Tensor({ElemKind::F32, {1, 4, 4, 1}}, columns.data())}},
      .outputs = {{"scores", Tensor({ElemKind::F32, {1, 2}}, scores.data())}}};
  host.runNetworkBlocking("stripes", request);
  std::cout << "columns: vertical " << scores[0] << ", horizontal " << scores[1] << '\n';
} catch (const Error &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
