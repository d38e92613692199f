#include "Runtime/Transfer.h"

namespace ingot {
namespace {

std::vector<Transfer::Bytes> rowsOf(Transfer::Bytes run, int64_t rows, int64_t stride) {
  std::vector<Transfer::Bytes> all(rows);
  int64_t width = run.count / rows;
  for (int64_t row = 0; row < rows; ++row)
    all[row] = {run.offset + row * (stride == 0 ? width : stride), width};
  return all;
}

} // namespace

std::vector<Transfer::Bytes> Transfer::rowsSentTo(size_t position) const {
  return rowsOf(sent[position], rows, sentStride);
}

std::vector<Transfer::Bytes> Transfer::rowsReceivedFrom(size_t position) const {
  return rowsOf(received[position], rows, receivedStride);
}

int64_t Transfer::bytesSentToOthers(size_t position) const {
  int64_t bytes = 0;
  for (size_t other = 0; other < sent.size(); ++other)
    bytes += other == position ? 0 : sent[other].count;
  return bytes;
}

} // namespace ingot
