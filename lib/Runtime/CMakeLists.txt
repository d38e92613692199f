ingot_library(Runtime
  SOURCES BundleLoader.cpp CApi.cpp CpuKernel.cpp Device.cpp HostDevice.cpp HostManager.cpp
          Manifest.cpp Network.cpp Scheduler.cpp SharedLibrary.cpp
  USES Tensor
  PRIVATE ${CMAKE_DL_LIBS})
