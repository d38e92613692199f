ingot_library(Support
  SOURCES Cgroup.cpp Errors.cpp Files.cpp Fork.cpp Hash.cpp Machine.cpp Memory.cpp
          ProgressBar.cpp ThreadPool.cpp Threads.cpp Topology.cpp
  PRIVATE PkgConfig::hwloc PkgConfig::xxhash)
target_link_libraries(IngotSupport
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json PkgConfig::glog Threads::Threads)
