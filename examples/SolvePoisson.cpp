// Solves the Poisson equation laplace(u) = f on a periodic cube, with Fourier transforms on a mesh
// of devices, and compares the result with the u that f was made from.
//
//   solve-poisson [MESH LAYOUT]
//   mpirun -np 4 solve-poisson rows:2,columns:2 x:rows,y:columns,ky:rows,kz:columns
#include <ingot/Builder.h>
#include <ingot/Mesh.h>

#include <cmath>
#include <iostream>
#include <numbers>

using namespace ingot;

namespace {

constexpr int64_t side = 48;

double solution(double x, double y, double z) {
  return std::exp(std::sin(x)) * std::cos(2 * y) * std::sin(3 * z);
}

double source(double x, double y, double z) {
  return (std::cos(x) * std::cos(x) - std::sin(x) - 4 - 9) * solution(x, y, z);
}

/// The squares of the wave numbers, along the one long axis of `shape`.
Value squaredWaves(Builder &b, const Shape &shape) {
  Tensor squares({ElemKind::F32, shape});
  for (int64_t index = 0; float &square : squares.elements<float>()) {
    int64_t wave = std::min(index, side - index);
    square = static_cast<float>(wave * wave);
    ++index;
  }
  return b.constant(squares);
}

/// It is written for one device.
Function buildSolver() {
  Function function("poisson");
  Builder b(function);
  Value f = b.input("f", {ElemKind::F32, {side, side, side}});
  Value spectrum = b.name("spectrum", b.realFft(f, {0, 1, 2}));
  Value squares = squaredWaves(b, {side, 1, 1}) + squaredWaves(b, {1, side, 1}) +
                  squaredWaves(b, {1, 1, side / 2 + 1});
  // Only the constant wave has the square 0, and the source has none of that.
  Value divisors = b.neg(b.max(squares, b.scalar(ElemKind::F32, 1)));
  b.output("u",
           b.inverseRealFft(spectrum / b.cast(divisors, ElemKind::Complex64), {0, 1, 2}, side));
  return function;
}

/// Calls `visit` with each element of a device's part, and with its place in the cube.
template <typename Visit>
void forEachPoint(Tensor &part, const Shape &first, Visit visit) {
  auto place = [&](size_t axis, int64_t index) {
    return 2 * std::numbers::pi * static_cast<double>(first[axis] + index) / side;
  };
  float *element = part.elements<float>().data();
  for (int64_t x = 0; x < part.shape()[0]; ++x)
    for (int64_t y = 0; y < part.shape()[1]; ++y)
      for (int64_t z = 0; z < part.shape()[2]; ++z)
        visit(*element++, place(0, x), place(1, y), place(2, z));
}

} // namespace

int main(int argc, char **argv) try {
  if (argc != 1 && argc != 3)
    throw Error(ErrorCode::InvalidArgument, "usage: solve-poisson [MESH LAYOUT]");
  MeshProgram solver(buildSolver(), {.shape = argc == 3 ? argv[1] : "slabs:2",
                                     .layout = argc == 3 ? argv[2] : "x:slabs,ky:slabs",
                                     .dimensions = {{"f", {"x", "y", "z"}},
                                                    {"spectrum", {"kx", "ky", "kz"}},
                                                    {"u", {"x", "y", "z"}}},
                                     .usesMpi = true});

  std::vector<ExecutionContext> contexts(solver.deviceCount());
  for (size_t device = 0; device < contexts.size(); ++device) {
    MeshProgram::Part part = solver.partOf("f", device);
    forEachPoint(
        contexts[device].inputs["f"] = Tensor(part.type), part.first,
        [](float &f, double x, double y, double z) { f = static_cast<float>(source(x, y, z)); });
  }
  solver.run(contexts);

  for (size_t device = 0; device < contexts.size(); ++device) {
    Shape first = solver.partOf("u", device).first;
    double squaredError = 0, squaredNorm = 0;
    forEachPoint(contexts[device].outputs["u"], first, [&](float u, double x, double y, double z) {
      squaredError += std::pow(u - solution(x, y, z), 2);
      squaredNorm += std::pow(solution(x, y, z), 2);
    });
    std::cout << "the part from " << first[0] << ',' << first[1] << ',' << first[2]
              << " has the relative error " << std::sqrt(squaredError / squaredNorm)
              << ", and sent " << solver.bytesSent(device) << " bytes\n";
  }
} catch (const Error &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
