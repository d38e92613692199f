ingot_test(Bundle
  SOURCES AddBundleTest.cpp CProgramTest.cpp GpuBundleTest.cpp ModelCompilerTest.cpp
  USES Bundle Testing)
target_compile_definitions(BundleTest PRIVATE TOOL_FOLDER="${PROJECT_BINARY_DIR}/bin")
add_dependencies(BundleTest gpu-bundle-check model-compiler StandInNvrtc)
