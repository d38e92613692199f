# `cpack` in the build folder writes one package, with every component.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME ingot)
set(CPACK_PACKAGE_CONTACT "The Ingot project")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"Ingot compiles ONNX models to machine code, in memory or as bundles that
a C program links. This package has the tools, the compiler and runtime
libraries, their headers, and the files for CMake and pkg-config.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY >=)
set(CPACK_DEBIAN_PACKAGE_DEPENDS lld-${LLVM_VERSION_MAJOR}) # -emit-shared runs it.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS openmpi-bin) # Training on several machines loads it.
include(CPack)
