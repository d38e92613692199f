ingot_test(GpuDevice SOURCES DeviceTest.cpp USES Runtime)
