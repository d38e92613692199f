// The module ingot._native, which ingot/_native.pyi describes. The Python code around it checks the
// arguments and keeps the caches.
#include "Arrays.h"
#include "Bundle/Bundle.h"
#include "Compiler/Calibrator.h"
#include "Compiler/Compile.h"
#include "Runner.h"
#include "Runtime/BundleLoader.h"
#include "Runtime/Placement.h"
#include "Support/Files.h"
#include "Support/Memory.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace ingot::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;
using Names = std::vector<std::string>;

struct Options {
  unsigned threads = 0;
  DeviceConfig device;
  CompilationContext context;
};

/// A model at one set of input types. Compiling consumes the function.
struct Instance {
  /// Unset if it needs the values of `decidingInputs`.
  std::optional<Function> function;
  std::set<std::string> decidingInputs;
  NamedTensors decidingValues;

  Function take() {
    if (!function)
      fail(ErrorCode::InvalidArgument, "the values of the input {} decide a shape: give `inputs`",
           quote(*decidingInputs.begin()));
    requireMemory(estimateTemporaryBytes(*function), function->name());
    return *std::exchange(function, std::nullopt);
  }
};

template <typename Make>
auto makeWithoutGil(unsigned threads, Make make) {
  std::optional<decltype(make())> result;
  withoutGil(threads, [&] { result.emplace(make()); });
  return std::move(*result);
}

nb::list describe(const std::vector<onnx::PortDef> &ports) {
  nb::list list;
  for (const onnx::PortDef &port : ports) {
    auto dtype = port.kind ? std::optional(dtypeName(*port.kind)) : std::nullopt;
    list.append(nb::make_tuple(port.name, dtype, port.dimensions));
  }
  return list;
}

nb::list describe(const std::vector<Port> &ports) {
  nb::list list;
  for (const Port &port : ports)
    list.append(nb::make_tuple(port.name, dtypeName(port.type.kind()), port.type.shape()));
  return list;
}

void bindProfile(nb::module_ &module) {
  nb::class_<Profile>(module, "Profile")
      .def(nb::init<std::string, std::string>())
      .def_ro("model", &Profile::model)
      .def_ro("weights", &Profile::weights)
      .def_static("load",
                  [](const Path &path) {
                    return makeWithoutGil(0, [&] { return Profile(*loadProfile(path)); });
                  })
      .def("save", [](const Profile &profile, const Path &path) {
        withoutGil(0, [&] { saveProfile(profile, path); });
      });
}

void bindOptions(nb::module_ &module) {
  nb::enum_<ElemKind>(module, "Precision")
      .value("fp32", ElemKind::F32)
      .value("fp16", ElemKind::F16)
      .value("bf16", ElemKind::BF16);
  nb::enum_<QuantizationSchema>(module, "Schema")
      .value("asymmetric", QuantizationSchema::Asymmetric)
      .value("symmetric", QuantizationSchema::Symmetric)
      .value("symmetric_with_uint8", QuantizationSchema::SymmetricWithUint8)
      .value("symmetric_with_power2_scale", QuantizationSchema::SymmetricWithPower2Scale);
  nb::enum_<Calibration>(module, "Clipping")
      .value("none", Calibration::None)
      .value("kl", Calibration::KullbackLeibler)
      .value("percentile", Calibration::Percentile);

  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def_rw("threads", &Options::threads)
      .def("set_device",
           [](Options &options, const std::string &backend, unsigned id) {
             options.device = {backend, id};
             // Refuses a wrong name or number before the first run.
             withoutGil(0, [&] { makeDevice(options.device); });
           })
      .def("set_gpu",
           [](Options &options, const Names &architectures, bool allowsTf32) {
             options.context.gpu.architectures = architectures;
             options.context.gpu.allowsTf32 = allowsTf32;
           })
      .def("set_cpu",
           [](Options &options, const std::string &mcpu, const std::string &mattr,
              const Path &cacheDir) {
             options.context.cpu = {.mcpu = mcpu, .mattr = mattr, .cacheDir = cacheDir};
             options.context.gpu.cacheDir = cacheDir;
           })
      .def("set_precision",
           [](Options &options, ElemKind floatKind, const Names &kept) {
             options.context.precisionConfig.floatKind = floatKind;
             options.context.precisionConfig.keepOriginalPrecision = kept;
           })
      .def("set_quantization", [](Options &options, const Profile &profile,
                                  QuantizationSchema schema, Calibration clipping) {
        PrecisionConfig &precision = options.context.precisionConfig;
        precision.profile = std::make_shared<const Profile>(profile);
        precision.schema = schema;
        precision.calibration = clipping;
      });
}

Instance instantiate(const Model &model, const ArrayTypes &types, const nb::dict &arrays,
                     const Options &options) {
  BorrowedArrays borrowed;
  NamedTensors values = borrowed.forReading(arrays, types);
  Instance instance;
  withoutGil(options.threads, [&] {
    try {
      instance.function =
          model.buildFor(model.name(), values, toTypes(types), instance.decidingInputs);
      for (const auto &[input, tensor] : values)
        if (instance.decidingInputs.contains(input))
          instance.decidingValues[input] = tensor.clone();
    } catch (const Error &) {
      if (!values.empty() || instance.decidingInputs.empty())
        throw;
    }
  });
  return instance;
}

void bindModel(nb::module_ &module) {
  nb::class_<Instance>(module, "Instance").def_ro("deciding_inputs", &Instance::decidingInputs);

  nb::class_<Model>(module, "Model")
      .def_static(
          "open",
          [](const Path &model, const Path &weights, const Names &outputs, const Options &options) {
            return makeWithoutGil(options.threads, [&] {
              return std::make_unique<Model>(model, weights, PortOptions{.outputs = outputs});
            });
          })
      .def_prop_ro("is_built_in", &Model::isBuiltIn)
      .def("name",
           [](const Model &model) { return nb::bytes(model.name().data(), model.name().size()); })
      .def("fingerprint",
           [](const Model &model, const Options &options) {
             return makeWithoutGil(options.threads, [&] { return model.fingerprint(); });
           })
      .def("inputs", [](const Model &model) { return describe(model.inputs()); })
      .def("outputs",
           [](const Model &model, const Options &options) {
             return describe(makeWithoutGil(options.threads, [&] { return model.outputs(); }));
           })
      .def("instantiate", instantiate);
}

std::unique_ptr<Runner> compileRunner(Instance &instance, const Options &options) {
  return makeWithoutGil(options.threads, [&] {
    std::unique_ptr<Backend> backend = makeBackend(options.device.backendName, options.context);
    return std::make_unique<Runner>(
        shareConstants(compile(instance.take(), *backend, options.context)), options.device);
  });
}

std::unique_ptr<Runner> loadRunner(const Path &folder, const std::string &name, unsigned deviceId,
                                   unsigned threads) {
  return makeWithoutGil(threads, [&] {
    LoadedBundle bundle = loadBundle(findManifest(folder, name));
    return std::make_unique<Runner>(bundle.artifact, DeviceConfig{bundle.backendName, deviceId});
  });
}

void run(Runner &runner, const nb::dict &inputs, const nb::dict &outputs, unsigned threads) {
  BorrowedArrays borrowed;
  ExecutionContext context;
  for (const auto &[name, type] : runner.artifact().inputs)
    context.inputs.emplace(name, borrowed.forReading(inputs[nb::cast(name)], type));
  for (const auto &[name, type] : runner.artifact().outputs)
    context.outputs.emplace(name, borrowed.forWriting(outputs[nb::cast(name)], type));
  withoutGil(threads, [&] { runner.run(context); });
}

void bindRunner(nb::module_ &module) {
  nb::class_<Runner>(module, "Runner")
      .def_static("compile", compileRunner)
      .def_static("load", loadRunner)
      .def("inputs", [](const Runner &runner) { return describe(runner.artifact().inputs); })
      .def("outputs", [](const Runner &runner) { return describe(runner.artifact().outputs); })
      .def("run", run);
}

void bindCalibrator(nb::module_ &module) {
  nb::class_<Calibrator>(module, "Calibrator")
      .def_static("compile",
                  [](Instance &instance, const Options &options) {
                    return makeWithoutGil(options.threads, [&] {
                      return std::make_unique<Calibrator>(instance.take(), Observed::AllTensors,
                                                          DeviceConfig(), options.context);
                    });
                  })
      .def("observe", [](Calibrator &calibrator, const ArrayTypes &types, const nb::dict &arrays,
                         Profile &profile, unsigned threads) {
        BorrowedArrays borrowed;
        NamedTensors inputs = borrowed.forReading(arrays, types);
        withoutGil(threads, [&] { calibrator.observe(std::move(inputs), profile); });
      });
}

void writeBundle(Instance &instance, const Path &folder, BundleOptions bundle,
                 const ArrayTypes &types, const std::optional<nb::dict> &checkInputs,
                 const Options &options) {
  BorrowedArrays borrowed;
  bundle.fixedInputs = instance.decidingValues;
  if (checkInputs)
    bundle.checkInputs = borrowed.forReading(*checkInputs, types);
  withoutGil(options.threads, [&] {
    requireWritableFolder(folder);
    compileBundle(instance.take(), bundle, options.context).write(folder);
  });
}

void bindBundle(nb::module_ &module) {
  nb::enum_<BundleApi>(module, "BundleApi")
      .value("static", BundleApi::Static)
      .value("dynamic", BundleApi::Dynamic);
  nb::class_<BundleOptions>(module, "BundleOptions")
      .def(nb::init<>())
      .def_rw("backend", &BundleOptions::backend)
      .def_rw("name", &BundleOptions::networkName)
      .def_rw("entry_name", &BundleOptions::mainEntryName)
      .def_rw("api", &BundleOptions::api)
      .def_rw("weights_text", &BundleOptions::emitsWeightsText)
      .def_rw("shared", &BundleOptions::emitsShared)
      .def_rw("target", &BundleOptions::target)
      .def_rw("float_abi", &BundleOptions::floatAbi)
      .def_rw("mabi", &BundleOptions::abi)
      .def_rw("pic", &BundleOptions::isPositionIndependent, nb::for_setter("pic"_a.none()));
  module.def("write_bundle", writeBundle, "instance"_a, "folder"_a, "bundle"_a, "types"_a,
             "check_inputs"_a.none(), "options"_a);
}

} // namespace
} // namespace ingot::python

NB_MODULE(_native, module) {
  using namespace ingot::python;
  joinInterpreter();
  module.attr("version") = INGOT_VERSION;
  module.def("take_warnings", takeWarnings);
  bindProfile(module);
  bindOptions(module);
  bindModel(module);
  bindRunner(module);
  bindCalibrator(module);
  bindBundle(module);
}
