# Stand-ins for NVIDIA's driver, compiler and NCCL, which run CUDA kernels on the processor. A
# program uses them if their folder is on LD_LIBRARY_PATH, or if it links IngotStandIn.
find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS context)

add_library(StandInDriver SHARED
  Driver.cpp Grid.cpp Memory.cpp Module.cpp Numbers.cpp Products.cpp SharedMemory.cpp WorkQueue.cpp)
target_link_libraries(StandInDriver PRIVATE Boost::context ${CMAKE_DL_LIBS})
set_target_properties(StandInDriver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_library(StandInNvrtc SHARED Nvrtc.cpp)
add_dependencies(StandInNvrtc StandInDriver)
set_target_properties(StandInNvrtc PROPERTIES OUTPUT_NAME nvrtc SOVERSION 13)
target_compile_definitions(StandInNvrtc PRIVATE
  HOST_COMPILER="${CMAKE_CXX_COMPILER}"
  KERNEL_HEADERS="${CMAKE_CURRENT_SOURCE_DIR}/Kernel"
  KERNEL_CACHE="${CMAKE_CURRENT_BINARY_DIR}/kernels"
  DRIVER_LIBRARY="$<TARGET_FILE:StandInDriver>")

add_library(StandInNccl SHARED Nccl.cpp)
target_link_libraries(StandInNccl PRIVATE StandInDriver)
set_target_properties(StandInNccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2)

foreach(library StandInDriver StandInNvrtc StandInNccl)
  ingot_use_layers(${library} PRIVATE Runtime)
  target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${library} PRIVATE -fno-sanitize=all) # They cannot follow fibers.
  target_link_options(${library} PRIVATE LINKER:-Bsymbolic-functions)
  set_target_properties(${library} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/stand-in)
endforeach()

# Unlike a RUNPATH, an RPATH also beats real libraries on LD_LIBRARY_PATH.
add_library(IngotStandIn INTERFACE)
target_link_libraries(IngotStandIn INTERFACE StandInDriver StandInNvrtc StandInNccl)
target_link_options(IngotStandIn INTERFACE LINKER:--no-as-needed,--disable-new-dtags)
