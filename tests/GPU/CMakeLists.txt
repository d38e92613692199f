ingot_test(GpuDevice SOURCES DeviceTest.cpp USES Runtime)

add_subdirectory(StandIn)
ingot_test(StandIn SOURCES StandInTest.cpp USES GPU PRIVATE IngotStandIn)
ingot_test(GpuLibraries SOURCES LibrariesTest.cpp USES GPU)
ingot_test(GpuPlain SOURCES LoopsTest.cpp PlainConvTest.cpp StandaloneTest.cpp USES Testing)

ingot_test(GpuFft SOURCES FftScheduleTest.cpp FftTest.cpp USES Testing PRIVATE IngotStandIn)

ingot_test(Cuda
  SOURCES CudaDeviceTest.cpp CudaToolTest.cpp TensorCoreTest.cpp
  USES Testing
  PRIVATE IngotStandIn)
target_compile_definitions(CudaTest PRIVATE
  TOOL_FOLDER="${PROJECT_BINARY_DIR}/bin" STAND_IN_FOLDER="$<TARGET_FILE_DIR:StandInDriver>")
add_dependencies(CudaTest resnet-bench)

if(TARGET gpu-spill-check)
  ingot_test(Nvrtc SOURCES NvrtcTest.cpp USES Testing)
  target_compile_definitions(NvrtcTest PRIVATE TOOL_FOLDER="${PROJECT_BINARY_DIR}/bin")
  add_dependencies(NvrtcTest gpu-spill-check)
endif()

ingot_test(OpenClTraining SOURCES OpenClTrainingTest.cpp USES Testing Training)
ingot_test(CudaTraining SOURCES CudaTrainingTest.cpp USES Testing Training PRIVATE IngotStandIn)
