#include "GPU/Conv/Libraries.h"

#include "GPU/Generators.h"
#include "Tensor/Kinds.h"

#include <algorithm>
#include <utility>

namespace ingot::gpu {
namespace {

using Library = LibraryCall::Library;

std::optional<std::string> findObstacle(const ConvProblem &problem, Library library) {
  if (problem.isInteger())
    return "it does not multiply u8 by i8 into exact i32 sums";
  if (problem.kind != ElemKind::F32 && !isHalf(problem.kind))
    return fmt::format("it is not used for {}", problem.kind);
  if (problem.images == 0 || problem.pixelsPerImage() == 0 || problem.inputChannels() == 0 ||
      problem.outputChannels() == 0)
    return "an operand is empty";
  if (library == Library::CuBlasLt && (problem.groups > 1 || !problem.isPointwise()))
    return "it takes only matmuls, and pointwise convolutions without groups";
  if (library == Library::CuDnn && problem.weightsPerImage)
    return "it takes one set of weights for all images";
  if (library == Library::CuDnn && problem.input.size() > 3)
    return "it takes at most three spatial axes";
  return std::nullopt;
}

Shape between(int64_t first, Shape middle, int64_t last) {
  middle.insert(middle.begin(), first);
  middle.push_back(last);
  return middle;
}

/// A ConvProblem puts the pixels of a pointwise convolution on one line, and cuDNN's heuristics
/// expect images.
ConvProblem withImages(ConvProblem problem, const Shape &result) {
  if (problem.isPointwise() && result.size() == 4) {
    problem.images = result[0];
    problem.input = problem.output = spatialPart(result);
    problem.size = {1, 1};
    problem.window = {{1, 1}, {0, 0}, {0, 0}, {1, 1}};
  }
  return problem;
}

/// The call for the sums alone.
LibraryCall callFor(const ConvStep &step, Library library, bool allowsTf32) {
  ConvProblem problem = library == Library::CuDnn
                            ? withImages(step.problem(), step.group.anchor->result().shape())
                            : step.problem();
  return {.library = library,
          .kind = problem.kind,
          .resultKind = problem.kind,
          .allowsTf32 = allowsTf32,
          .xShape = between(problem.images, problem.input, problem.inputChannels()),
          .weightsShape = between(problem.outputChannels(), problem.size, problem.inputsPerGroup),
          .resultShape = between(problem.images, problem.output, problem.outputChannels()),
          .strides = problem.window.strides,
          .padsBefore = problem.window.padsBefore,
          .padsAfter = problem.window.padsAfter,
          .dilations = problem.window.dilations,
          .groups = problem.groups,
          .weightsPerImage = problem.weightsPerImage,
          .x = step.x(),
          .weights = step.weights(),
          .result = scratchArgument};
}

/// Reads an epilogue as relu(sums + bias + residual), of which any part but the sums may be absent.
class EpilogueMatcher {
public:
  EpilogueMatcher(const LoopNest &nest, LibraryCall call) : nest_(nest), call_(std::move(call)) {}

  /// The call with the whole epilogue in it.
  std::optional<LibraryCall> match() {
    constexpr size_t mostTerms = 7;
    auto hasOtherKind = [&](const Term &term) { return term.kind != call_.resultKind; };
    if (nest_.resultAddress || nest_.result.size() > mostTerms ||
        std::ranges::any_of(nest_.result, hasOtherKind) ||
        !takeSum(takeRelu(nest_.result.size() - 1)) || !hasSums_)
      return std::nullopt;
    call_.result = nest_.resultArgument;
    return call_;
  }

private:
  template <typename Form>
  const Form *as(size_t term) const {
    return std::get_if<Form>(&nest_.result[term].form);
  }

  /// Returns the term under the ReLU, or `term` if it is none.
  size_t takeRelu(size_t term) {
    const auto *max = as<Term::Apply>(term);
    if (!max || max->opcode != Opcode::Max)
      return term;
    for (size_t side : {0, 1}) {
      const auto *literal = as<Term::Literal>(max->operands[side]);
      if (literal && literal->value == 0) {
        call_.relu = true;
        return max->operands[1 - side];
      }
    }
    return term;
  }

  bool takeSum(size_t term) {
    if (const auto *apply = as<Term::Apply>(term))
      return apply->opcode == Opcode::Add && takeSum(apply->operands[0]) &&
             takeSum(apply->operands[1]);
    if (const auto *load = as<Term::Load>(term))
      return takeLoad(*load);
    return as<Term::Accumulator>(term) && !std::exchange(hasSums_, true);
  }

  bool takeLoad(const Term::Load &load) {
    Index perChannel(nest_.extents.size());
    perChannel.back() = 1;
    if (!call_.bias && reads(load, perChannel))
      call_.bias = load.argument;
    else if (!call_.residual && reads(load, stridesOf(nest_.extents)))
      call_.residual = load.argument;
    else
      return false;
    return true;
  }

  bool reads(const Term::Load &load, const Index &strides) const {
    for (size_t axis = 0; axis < strides.size(); ++axis)
      if (nest_.extents[axis] > 1 && load.address.strides[axis] != strides[axis])
        return false;
    return load.address.offset == 0 && load.bounds.empty();
  }

  const LoopNest &nest_;
  LibraryCall call_;
  bool hasSums_ = false;
};

/// cuDNN has precompiled engines only for epilogues with a bias.
bool isFast(const LibraryCall &call) {
  return call.library != Library::CuDnn || call.bias || !(call.residual || call.relu);
}

/// The epilogue as a kernel of its own, which finds the sums in the scratch memory.
std::vector<Launch> launchEpilogue(const ConvStep &step, LoopNest nest) {
  for (Term &term : nest.result)
    if (std::holds_alternative<Term::Accumulator>(term.form))
      term.form = Term::Load{scratchArgument, {0, stridesOf(nest.extents)}};
  return generateLoops(step.target, std::move(nest), step.arguments).launches;
}

/// About ten times the error of rounding the operands or the result; in f32, of a long sum.
double toleranceOf(ElemKind kind, bool allowsTf32) {
  if (kind == ElemKind::BF16)
    return 2e-2;
  return kind == ElemKind::F16 || allowsTf32 ? 4e-3 : 1e-4;
}

} // namespace

std::variant<Candidate, Declined> proposeLibrary(const ConvStep &step, Library library,
                                                 bool allowsTf32) {
  if (!step.target.isCuda())
    return Declined{"it needs CUDA"};
  if (step.products().size() > 1)
    return Declined{"it takes one product at a time"};
  if (auto obstacle = findObstacle(step.problem(), library))
    return Declined{*obstacle};

  Candidate candidate{.method = library == Library::CuDnn ? "cudnn" : "cublaslt",
                      .architecture = step.target.architecture,
                      .library = callFor(step, library, allowsTf32),
                      .tolerance = toleranceOf(step.problem().kind, allowsTf32)};
  LoopNest nest = lowerToLoops(step.group);
  if (auto fused = EpilogueMatcher(nest, *candidate.library).match(); fused && isFast(*fused)) {
    candidate.library = std::move(fused);
  } else {
    candidate.method += " + epilogue";
    candidate.scratchBytes = step.group.anchor->result().type().bytes();
    candidate.launches = launchEpilogue(step, std::move(nest));
  }
  return candidate;
}

} // namespace ingot::gpu
