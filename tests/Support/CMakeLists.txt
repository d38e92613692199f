ingot_test(Support
  SOURCES FilesTest.cpp ForkTest.cpp MachineTest.cpp ThreadPoolTest.cpp
  USES Support)
