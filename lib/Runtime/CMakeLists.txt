ingot_library(Runtime
  SOURCES Alarms.cpp BundleLoader.cpp CApi.cpp CpuKernel.cpp Device.cpp Dispatcher.cpp Executors.cpp
          HostDevice.cpp HostManager.cpp Manifest.cpp Network.cpp Placement.cpp Scheduler.cpp
          SharedLibrary.cpp Statistics.cpp
  USES Tensor
  PRIVATE ${CMAKE_DL_LIBS})
