ingot_test(Runtime
  SOURCES NumaTest.cpp PipelineTest.cpp RequestControlTest.cpp SchedulerTest.cpp
  USES Runtime)
ingot_test(Stress SOURCES StressTest.cpp USES Runtime)
ingot_test(Communicator SOURCES CommunicatorTest.cpp USES Runtime)

# The runtime is all that this test links, so the bundles are made beforehand.
set(models ${PROJECT_SOURCE_DIR}/tests/tools/fixtures)
ingot_add_bundle(difference MODEL ${models}/difference.onnx
  FLAGS -emit-shared -onnx-define-symbol=rows,3)
ingot_add_bundle(lookup MODEL ${models}/lookup.onnx FLAGS -emit-shared)
ingot_test(CApi SOURCES CApiTest.cpp USES Runtime)
target_compile_definitions(CApiTest PRIVATE BUNDLE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
add_dependencies(CApiTest difference lookup)

if(TARGET Dependency::CudaToolkit)
  ingot_library(LibraryDeclarationsTest SOURCES LibraryDeclarationsTest.cpp USES Runtime
    PRIVATE Dependency::CudaToolkit)
endif()
