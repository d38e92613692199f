#include "FftBench/SpectrumError.h"

#include "Common/Ranks.h"
#include "FftBench/Field.h"
#include "Ops/ReferenceFft.h"
#include "Support/Arithmetic.h"
#include "Support/ThreadPool.h"
#include "Tensor/Pairs.h"

#include <cmath>
#include <mutex>

namespace ingot {
namespace {

using Numbers = ReferenceFft::Numbers;

struct SquaredNorms {
  double error = 0, reference = 0;
};

class PartChecker {
public:
  PartChecker(const Problem &problem, MeshProgram::Part part)
      : problem_(problem), first_(std::move(part.first)), shape_(part.type.shape()),
        alongX_(problem.volume[0]), alongY_(problem.volume[1]), alongZ_(problem.volume[2]) {}

  void compare(const Tensor &spectrum, SquaredNorms &norms) const {
    std::span<const float> actual = reinterpret(spectrum).elements<float>();
    int64_t planeSize = shape_[2] * shape_[3];
    std::vector<Numbers> planes(problem_.volume[0]);
    std::mutex mutex;
    for (int64_t batch = 0; batch < shape_[0]; ++batch) {
      parallelFor(std::ssize(planes),
                  [&](int64_t x) { planes[x] = transformPlane(first_[0] + batch, x); });
      parallelFor(planeSize, [&](int64_t point) {
        Numbers line = alongX_.transform(columnOf(planes, point));
        std::lock_guard lock(mutex);
        for (int64_t x = 0; x < shape_[1]; ++x) {
          const float *pair = &actual[2 * ((batch * shape_[1] + x) * planeSize + point)];
          std::complex<double> expected = line[first_[1] + x];
          norms.error += std::norm(std::complex<double>(pair[0], pair[1]) - expected);
          norms.reference += std::norm(expected);
        }
      });
    }
  }

private:
  static Numbers columnOf(const std::vector<Numbers> &rows, int64_t column) {
    Numbers numbers;
    numbers.reserve(rows.size());
    for (const Numbers &row : rows)
      numbers.push_back(row[column]);
    return numbers;
  }

  /// Keeps the frequencies of this part.
  Numbers transformPlane(int64_t batch, int64_t x) const {
    std::vector<Numbers> rows;
    for (int64_t y = 0; y < problem_.volume[1]; ++y) {
      Random field = rowOfField(problem_, batch, x, y, 0);
      Numbers row(problem_.volume[2]);
      for (std::complex<double> &number : row) {
        number.real(nextNumber(field));
        number.imag(problem_.isComplex ? nextNumber(field) : 0);
      }
      rows.push_back(alongZ_.transform(std::move(row)));
    }
    Numbers kept(shape_[2] * shape_[3]);
    for (int64_t z = 0; z < shape_[3]; ++z) {
      Numbers column = alongY_.transform(columnOf(rows, first_[3] + z));
      for (int64_t y = 0; y < shape_[2]; ++y)
        kept[y * shape_[3] + z] = column[first_[2] + y];
    }
    return kept;
  }

  const Problem &problem_;
  Shape first_, shape_;
  ReferenceFft alongX_, alongY_, alongZ_;
};

} // namespace

double measureSpectrumError(const Problem &problem, int64_t batch) {
  MeshProgram program(problem.forward(batch), problem.mesh);
  std::vector<ExecutionContext> contexts(program.deviceCount());
  for (size_t device = 0; device < contexts.size(); ++device) {
    MeshProgram::Part part = program.partOf("field", device);
    fillField(problem, part.first, contexts[device].inputs["field"] = Tensor(part.type));
  }
  program.run(contexts);
  SquaredNorms norms;
  for (size_t device = 0; device < contexts.size(); ++device)
    PartChecker(problem, program.partOf("spectrum", device))
        .compare(contexts[device].outputs.at("spectrum"), norms);
  double error = sumOverRanks(norms.error);
  return std::sqrt(error / sumOverRanks(norms.reference));
}

int64_t referenceBytes(const Problem &problem) {
  Mesh mesh = parseMesh(problem.mesh.shape);
  Shape kept = problem.volume;
  for (const auto &[dimension, axis] :
       NamedLayout(problem.mesh.layout, mesh, allDimensions).meshAxes)
    for (size_t spatial : {1, 2})
      if (dimension == spectrumDimensions[spatial + 1])
        kept[spatial] = ceilDiv(kept[spatial], mesh.axes[axis].size());
  return checkedMultiply(product(kept), sizeof(Numbers::value_type));
}

} // namespace ingot
