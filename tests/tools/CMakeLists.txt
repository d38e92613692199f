ingot_test(Tools
  SOURCES ImageClassifierTest.cpp ModelProfilerTest.cpp ModelRunnerTest.cpp ProcessesTest.cpp
          GpuCheckTest.cpp GpuFlagsTest.cpp ResnetBenchTest.cpp
  USES Testing ResnetBench
  PRIVATE PkgConfig::codecs)
target_compile_definitions(ToolsTest PRIVATE TOOL_FOLDER="${PROJECT_BINARY_DIR}/bin")
add_dependencies(ToolsTest gpu-kernel-check image-classifier model-profiler model-runner resnet-bench)
