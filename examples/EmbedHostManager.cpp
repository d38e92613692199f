// Builds a small network, adds it to a HostManager with two devices, and sends it requests.
#include <ingot/Builder.h>
#include <ingot/HostManager.h>

#include <future>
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

int main() try {
  HostManager host({{"CPU", 0}, {"CPU", 1}}, {.maxActiveRequests = 4, .maxQueueSize = 16});
  host.addNetwork(buildStripeDetector(), {.saturateHost = true, .replicationCount = 2});

  std::future<Tensor> pending = submit(host, drawStripes(true), /*priority=*/1);

  ExecutionContext context{.inputs = {{"picture", drawStripes(false)}}};
  host.runNetworkBlocking("stripes", context);

  show("columns", pending.get());
  show("rows", context.outputs.at("scores"));
} catch (const Error &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
