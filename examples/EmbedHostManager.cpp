// Compiles a model file for a HostManager with two devices, and sends it requests.
#include <ingot/HostManager.h>
#include <ingot/ModelFile.h>

#include <future>
#include <iostream>

using namespace ingot;

namespace {

Tensor drawStripes(bool vertical) {
  Tensor picture({ElemKind::F32, {1, 4, 4, 1}});
  for (int pixel = 0; float &value : picture.elements<float>())
    value = static_cast<float>((vertical ? pixel++ : pixel++ / 4) % 2);
  return picture;
}

std::future<Tensor> submit(HostManager &host, Tensor picture, int priority) {
  auto context = std::make_unique<ExecutionContext>();
  context->inputs["picture"] = std::move(picture);
  auto promise = std::make_shared<std::promise<Tensor>>();
  auto deliver = [promise](RunId, std::optional<Error> error,
                           std::unique_ptr<ExecutionContext> done) {
    if (error)
      promise->set_exception(std::make_exception_ptr(*error));
    else
      promise->set_value(done->outputs.at("scores"));
  };
  std::future<Tensor> scores = promise->get_future();
  host.runNetwork("stripes", std::move(context), deliver, priority);
  return scores;
}

void show(const char *picture, const Tensor &scores) {
  auto values = scores.elements<float>();
  std::cout << picture << ": vertical " << values[0] << ", horizontal " << values[1] << '\n';
}

} // namespace

int main(int argc, char **argv) try {
  if (argc != 2) {
    std::cerr << "usage: embed-host-manager stripes.ingot\n";
    return 1;
  }
  Module module;
  module.addFunction(loadModel("stripes", argv[1]));

  HostManager host({{"CPU", 0}, {"CPU", 1}}, {.maxActiveRequests = 4, .maxQueueSize = 16});
  host.addNetwork(std::move(module), {.saturateHost = true, .replicationCount = 2});

  std::future<Tensor> pending = submit(host, drawStripes(true), /*priority=*/1);

  ExecutionContext context{.inputs = {{"picture", drawStripes(false)}}};
  host.runNetworkBlocking("stripes", context);

  show("columns", pending.get());
  show("rows", context.outputs.at("scores"));
} catch (const Error &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
