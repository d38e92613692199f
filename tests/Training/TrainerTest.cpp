#include "ingot/Training.h"

#include "Formats/Safetensors.h"
#include "IR/Graph.h"
#include "Tensor/Elements.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"
#include "Testing/ScratchFolder.h"
#include "Testing/SmallClassifier.h"

#include <cmath>
#include <set>

namespace ingot {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

const DeviceConfig interpreter{"Interpreter"};

Tensor floats(const Shape &shape, const std::vector<double> &values) {
  return Tensor::fromValues({ElemKind::F32, shape}, values);
}

/// The loss is the mean of (x . w)^2 / 2, so that its gradient is the mean of (x . w) x.
Function quadratic(int64_t batch = 2, const std::string &name = "w") {
  Function function("quadratic");
  Builder b(function);
  Value x = b.input("x", {ElemKind::F32, {batch, 2}});
  Value y = b.reduceSum(x * b.parameter(name, floats({2}, {1, 2})), {1});
  b.output("loss", b.mean(y * y, {0}) * b.scalar(ElemKind::F32, 0.5));
  return function;
}

const Tensors unitRows = {{"x", floats({2, 2}, {1, 0, 0, 1})}};

TrainingConfig sgd() {
  return {.optimizer = Optimizer::Sgd, .momentum = 0.5, .devices = {interpreter}};
}

Function classifier(int64_t batch) {
  Function function("classifier");
  Builder b(function);
  Value logits = smallClassifier(b, batch, 3, 0.25);
  b.output("loss", b.softmaxCrossEntropy(logits, b.input("labels", {ElemKind::I64, {batch}})));
  return function;
}

/// Up to step `end`, on batches of 6 that depend on the step alone.
std::vector<double> lossesUntil(int64_t end, Trainer &trainer, unsigned stages = 1) {
  std::vector<double> losses;
  while (trainer.stepsTaken() < end) {
    Random random(trainer.stepsTaken());
    std::vector<Tensors> inputs(stages);
    for (Tensors &stage : inputs)
      stage = {{"images", randomTensor(random, {ElemKind::F32, {6, 3, 8, 8}})},
               {"labels", Tensor::fromValues({ElemKind::I64, {6}}, {0, 1, 2, 2, 1, 0})}};
    losses.push_back(trainer.step(inputs, 0.01).at("loss").toValues()[0]);
  }
  return losses;
}

std::set<std::string> namesIn(const std::string &folder) {
  std::set<std::string> names;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder))
    names.insert(entry.path().filename());
  return names;
}

TEST(Trainer, FollowsTheGradient) {
  Trainer trainer(quadratic(), sgd());
  EXPECT_THAT(trainer.step(unitRows, 1).at("loss").toValues(), ElementsAre(1.25));
  EXPECT_THAT(trainer.parameters().at("w").toValues(), ElementsAre(0.5, 1));
  EXPECT_EQ(trainer.stepsTaken(), 1);
  EXPECT_EQ(trainer.rows().count, 2);
  EXPECT_THAT(evaluateDirectly(trainer.withParameters(quadratic()), unitRows).at("loss").toValues(),
              ElementsAre(0.3125));
  EXPECT_ERROR(trainer.withParameters(quadratic(2, "v")), "has none of the parameters");
}

TEST(Trainer, AveragesStagesOverDevices) {
  TrainingConfig config = sgd();
  config.stages = 2;
  config.devices = {interpreter, {"Interpreter", 1}};
  Trainer trainer(quadratic(), config);
  // The gradients are (0.5, 1) and (2, 0).
  std::vector<Tensors> stages = {unitRows, {{"x", floats({2, 2}, {2, 0, 0, 0})}}};
  EXPECT_THAT(trainer.step(stages, 1).at("loss").toValues(), ElementsAre((1.25 + 1) / 2));
  EXPECT_THAT(trainer.parameters().at("w").toValues(), ElementsAre(-0.25, 1.5));
}

TEST(Trainer, SplitsAComplexBatch) {
  Function model("model");
  Builder b(model);
  Value spectra = b.fft(b.input("z", {ElemKind::Complex64, {2, 2}}), {1});
  b.output("loss", b.reduceSum(b.real(spectra) * b.parameter("w", floats({2}, {1, 1})), {0, 1}));
  TrainingConfig config = sgd();
  config.devices = cpuDevices(2);
  Trainer trainer(model, config);
  std::vector<float> pairs = {3, 9, 1, 9, 5, 9, 2, 9};
  std::vector<Tensors> stages = {{{"z", Tensor({ElemKind::Complex64, {2, 2}}, pairs.data())}}};
  trainer.step(stages, 1);
  // The spectra's real parts are (4, 2) and (7, 3).
  EXPECT_THAT(trainer.parameters().at("w").toValues(), ElementsAre(1 - 11, 1 - 5));
}

TEST(Trainer, UnequalSharesGiveTheLossesOfOneDevice) {
  Trainer one(classifier(6), {.devices = {interpreter}});
  Trainer three(classifier(6),
                {.devices = {interpreter, {"Interpreter", 1}, {"CPU"}}, .shares = {1, 2, 3}});
  EXPECT_THAT(lossesUntil(3, three),
              testing::Pointwise(testing::DoubleNear(1e-4), lossesUntil(3, one)));
}

TEST(Trainer, RefusesWrongSettings) {
  auto start = [](const TrainingConfig &config) { Trainer trainer(quadratic(), config); };
  EXPECT_ERROR(start({.stages = 0}), "at least one stage");
  EXPECT_ERROR(start({.devices = {}}), "at least one device");
  EXPECT_ERROR(start({.devices = cpuDevices(3)}), "a batch of 2 is too small for 3 devices");
  EXPECT_ERROR(start({.shares = {1, 1}}), "2 shares for 1 devices");
  EXPECT_ERROR(start({.devices = cpuDevices(2), .shares = {2, 0}}), "must be at least 1");
  EXPECT_ERROR(start({.devices = cpuDevices(2), .shares = {2, 1}}), "add up to the batch of 2");
  EXPECT_ERROR(start({.weightDecay = NAN}), "the weight decay must be a number");

  Function ragged = quadratic();
  Builder(ragged).input("y", {ElemKind::F32, {3}});
  EXPECT_ERROR(Trainer{ragged}, "the first axis of every input must be the batch");
}

TEST(Trainer, RefusesWrongInputsAndGoesOn) {
  Trainer trainer(quadratic(), sgd());
  EXPECT_ERROR(trainer.step(Tensors(), 1), "the input \"x\" is missing");
  EXPECT_ERROR(trainer.step(Tensors{{"x", floats({1, 2}, {1, 2})}}, 1),
               "must be f32[2,2], not f32[1,2]");
  EXPECT_ERROR(trainer.step(Tensors{*unitRows.begin(), {"y", Tensor()}}, 1), "has no input \"y\"");
  EXPECT_ERROR(trainer.step(std::vector{unitRows, unitRows}, 1), "of 1 stages, not of 2");
  EXPECT_ERROR(trainer.step(unitRows, NAN), "the learning rate");
  EXPECT_THAT(trainer.step(unitRows, 1).at("loss").toValues(), ElementsAre(1.25));
}

class Checkpoints : public testing::Test {
protected:
  Checkpoints() {
    trainer.step(unitRows, 1);
    trainer.save(folder.path());
  }

  void edit(const std::string &file, const std::string &from, const std::string &to) const {
    std::string text = readFile(folder / ("latest/" + file));
    folder.write("latest/" + file, text.replace(text.rfind(from), from.size(), to));
  }

  ScratchFolder folder;
  Trainer trainer{quadratic(), sgd()};
};

TEST_F(Checkpoints, ResumeToTheBit) {
  for (Optimizer optimizer : {Optimizer::Adagrad, Optimizer::Sgd, Optimizer::Adam}) {
    ScratchFolder run;
    TrainingConfig config{.optimizer = optimizer, .stages = 2, .devices = {interpreter}};
    Trainer unbroken(classifier(6), config);
    lossesUntil(2, unbroken, 2);
    unbroken.save(run.path());

    Trainer resumed(classifier(6), config);
    EXPECT_FALSE(resumed.restore(run / "absent"));
    EXPECT_TRUE(resumed.restore(run.path()));
    EXPECT_EQ(lossesUntil(5, resumed, 2), lossesUntil(5, unbroken, 2));
  }
}

TEST_F(Checkpoints, HoldTheModelsTensorsInItsLayouts) {
  Function model = classifier(6);
  Trainer(model, {.devices = {interpreter}}).save(folder.path());
  Tensors saved = readSafetensors(folder / "latest/model.safetensors");
  EXPECT_THAT(saved, ElementsAre(testing::Key("bn.bias"), testing::Key("bn.running_mean"),
                                 testing::Key("bn.running_var"), testing::Key("bn.weight"),
                                 testing::Key("conv.weight"), testing::Key("fc.weight")));
  for (const Node &node : model.graph().nodes()) {
    if (!saved.contains(node.result().name()))
      continue;
    EXPECT_EQ(saved[node.result().name()].type(), node.result().type());
    EXPECT_EQ(bytesOf(saved[node.result().name()]), bytesOf(*constantOf(node.result())));
  }
}

TEST_F(Checkpoints, Version1IsRead) {
  TrainingConfig config = sgd();
  config.devices.push_back({"Interpreter", 1});
  Trainer resumed(quadratic(), config);
  ASSERT_TRUE(resumed.restore("Training/fixtures/checkpoint-v1"));
  EXPECT_EQ(resumed.stepsTaken(), 1);
  EXPECT_THAT(resumed.parameters().at("w").toValues(), ElementsAre(0.5, 1));
  resumed.step(unitRows, 1); // Half of the momentum (0.5, 1), and the gradient (0.25, 0.5).
  EXPECT_THAT(resumed.parameters().at("w").toValues(), ElementsAre(0, 0));
}

TEST_F(Checkpoints, ReplaceOlderOnesAndLeftovers) {
  // Of writers that were killed before and after they renamed their folders.
  for (const std::string name : {".ingot-draft", "ingot-checkpoint-2"}) {
    makeFolder(folder / name);
    folder.write(name + "/model.safetensors", "unused");
  }
  folder.write("notes.txt", "the user's");
  EXPECT_TRUE(trainer.restore(folder.path()));
  trainer.save(folder.path());
  EXPECT_THAT(namesIn(folder.path()), ElementsAre("ingot-checkpoint-3", "latest", "notes.txt"));
}

TEST_F(Checkpoints, SurviveCopiesThatFollowOrDropTheLink) {
  fs::remove(folder / "latest");
  EXPECT_TRUE(trainer.restore(folder.path()));
  fs::copy(folder / "ingot-checkpoint-1", folder / "latest");
  EXPECT_TRUE(trainer.restore(folder.path()));
  trainer.save(folder.path());
  EXPECT_EQ(fs::read_symlink(folder / "latest"), "ingot-checkpoint-2");
}

TEST_F(Checkpoints, NeverHoldWhatIsNotFinite) {
  EXPECT_ERROR(trainer.step(Tensors{{"x", floats({2, 2}, {NAN, 0, 0, 0})}}, 1),
               "the loss of step 2 is NaN");
  EXPECT_ERROR(trainer.save(folder.path()), "the loss of step 2 is NaN");
  EXPECT_ERROR(trainer.step(unitRows, 1), "the parameters are lost");

  ASSERT_TRUE(trainer.restore(folder.path()));
  trainer.step(Tensors{{"x", floats({2, 2}, {1e10, 0, 0, 0})}}, 1e30); // Only the update overflows.
  EXPECT_ERROR(trainer.save(folder.path()), "\"w\" is not finite");
  EXPECT_THAT(namesIn(folder.path()), ElementsAre("ingot-checkpoint-1", "latest"));
}

TEST_F(Checkpoints, OfAnotherModelOrOptimizerAreRefused) {
  EXPECT_ERROR(Trainer(quadratic(2, "v"), sgd()).restore(folder.path()),
               "is a checkpoint of another model: it has no tensor \"v\"");
  EXPECT_ERROR(Trainer(quadratic(), {.devices = {interpreter}}).restore(folder.path()),
               "of the optimizer \"sgd\", not of \"adagrad\"");
}

TEST_F(Checkpoints, ThatAreDamagedOrNewerAreRefused) {
  auto expectRefusal = [&](const std::string &file, const std::string &from, const std::string &to,
                           const std::string &message) {
    trainer.save(folder.path());
    edit(file, from, to);
    EXPECT_ERROR(trainer.restore(folder.path()), message);
  };
  const std::string one = "\x80\x3f"; // The high bytes of 1.0.
  expectRefusal("model.safetensors", one, "\x81\x3f", "model.safetensors: is damaged");
  expectRefusal("optimizer.safetensors", one, "\x81\x3f", "optimizer.safetensors: is damaged");
  expectRefusal("model.safetensors", one, "", "model.safetensors: is cut short");
  expectRefusal("checkpoint.json", "}", "", "checkpoint.json: is damaged");
  expectRefusal("checkpoint.json", "\"step\": 1", "\"step\": 7", "is damaged");
  expectRefusal("checkpoint.json", "\"version\": 1", "\"version\": 2", "has the format version 2");
  EXPECT_EQ(trainer.stepsTaken(), 1);
}

} // namespace
} // namespace ingot
