#pragma once

#include "ingot/Tensor.h"

namespace ingot {

/// The picture in a JPEG, PNG, WebP, BMP or GIF file, whatever its name, as RGB in
/// u8[height,width,3]: upright, over white, and its first frame. Only the colour profile
/// of a CMYK JPEG is applied, as training pipelines ignore the others. Thread-safe.
Tensor readImage(const std::string &path);

/// The sorted paths of the files directly in `folder` that are images by their extension or by
/// their content, and are not hidden. Throws if there are none.
std::vector<std::string> listImages(const std::string &folder);

} // namespace ingot
