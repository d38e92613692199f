# What find_package(Ingot) reads. The libraries' own dependencies are all private.
include(${CMAKE_CURRENT_LIST_DIR}/IngotTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/IngotAddBundle.cmake)
