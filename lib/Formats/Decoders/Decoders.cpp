#include "Formats/Decoders/Decoders.h"

#include "Support/Errors.h"

#include <libexif/exif-data.h>

namespace ingot {

void requireImageSize(int64_t height, int64_t width) {
  if (height <= 0 || width <= 0)
    fail(ErrorCode::InvalidFile, "its size is {}x{}", width, height);
  if (height > mostImagePixels / width)
    fail(ErrorCode::Unsupported, "{}x{} is more than the limit of {} million pixels", width, height,
         mostImagePixels / 1'000'000);
}

Tensor allocatePixels(int64_t height, int64_t width, int64_t channels) {
  requireImageSize(height, width);
  return Tensor({ElemKind::U8, {height, width, channels}});
}

int exifOrientation(std::span<const uint8_t> block) {
  constexpr std::string_view prefix("Exif\0\0", 6);
  std::string bytes(block.begin(), block.end());
  if (!bytes.starts_with(prefix))
    bytes.insert(0, prefix);
  auto exif =
      own(exif_data_new_from_data(reinterpret_cast<const uint8_t *>(bytes.data()), bytes.size()),
          exif_data_unref);
  // The other directories describe the thumbnail, which may have an orientation of its own.
  ExifEntry *entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (!entry || entry->components == 0)
    return 1;
  ExifByteOrder order = exif_data_get_byte_order(exif.get());
  if (entry->format == EXIF_FORMAT_LONG || entry->format == EXIF_FORMAT_SLONG)
    return exif_get_slong(entry->data, order);
  return entry->format == EXIF_FORMAT_SHORT ? exif_get_short(entry->data, order) : 1;
}

size_t takeBytes(std::string_view &input, void *out, size_t count) {
  count = input.copy(static_cast<char *>(out), count);
  input.remove_prefix(count);
  return count;
}

void failAsCutShort() { fail(ErrorCode::InvalidFile, "the file is cut short"); }

} // namespace ingot
