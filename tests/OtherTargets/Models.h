// Small functions that between them reach each family of kernels.
#pragma once

#include "Testing/Networks.h"

namespace ingot {

/// Convolutions and matmuls of awkward shapes from inputs of `kind`, each an output of its own.
Function productsIn(ElemKind kind);

/// Layers that suit Winograd's, Strassen's and the sparse method, and products in other floats.
Function specialProducts();

/// Elementary functions, pools, normalization and attention.
Function approximateKernels();

/// Conversions, square roots, movement, gather, scatter, scan and sort: one answer is right.
Function exactKernels();

/// A float classifier in the style of MobileNet.
Function smallClassifier();

} // namespace ingot
