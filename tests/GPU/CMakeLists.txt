ingot_test(GpuDevice SOURCES DeviceTest.cpp USES Runtime)

add_subdirectory(StandIn)
ingot_test(StandIn SOURCES StandInTest.cpp USES GPU PRIVATE IngotStandIn)
ingot_test(GpuLibraries SOURCES LibrariesTest.cpp USES GPU)
ingot_test(GpuPlain SOURCES LoopsTest.cpp PlainConvTest.cpp StandaloneTest.cpp USES Testing)
