ingot_library(Common
  SOURCES BackendFlags.cpp DeviceList.cpp KernelTimes.cpp LayerErrors.cpp ModelOptions.cpp
          PortFlags.cpp RankFlags.cpp Ranks.cpp SharedFlags.cpp Tool.cpp
  USES Compiler Models)
target_link_libraries(IngotCommon PUBLIC Dependency::LLVM nlohmann_json::nlohmann_json)
set_source_files_properties(Tool.cpp PROPERTIES
  COMPILE_DEFINITIONS INGOT_VERSION="${PROJECT_VERSION}")
