# A project of its own:
#   cmake -S examples -B build-examples -DCMAKE_PREFIX_PATH=<where Ingot is installed>
cmake_minimum_required(VERSION 3.25)
project(IngotExamples LANGUAGES C CXX)

if(PROJECT_IS_TOP_LEVEL) # Otherwise this is a part of Ingot's own build.
  find_package(Ingot 0.1 REQUIRED)
endif()
find_package(Threads REQUIRED)

# With the compiler.
add_executable(build-graph BuildGraph.cpp)
target_link_libraries(build-graph PRIVATE Ingot::Compiler)
add_executable(embed-host-manager EmbedHostManager.cpp)
target_link_libraries(embed-host-manager PRIVATE Ingot::Compiler)
add_executable(solve-poisson SolvePoisson.cpp)
target_link_libraries(solve-poisson PRIVATE Ingot::Compiler)
add_executable(train-network TrainNetwork.cpp)
target_link_libraries(train-network PRIVATE Ingot::Compiler)

# With the runtime alone.
add_executable(load-bundle LoadBundle.cpp)
target_link_libraries(load-bundle PRIVATE Ingot::Runtime)
add_executable(load-bundle-c LoadBundle.c)
target_link_libraries(load-bundle-c PRIVATE Ingot::Runtime)

# With no library of Ingot's. -emit-shared is for the two programs above.
ingot_add_bundle(stripes MODEL stripes.ingot FLAGS -emit-shared)
add_executable(link-bundle LinkBundle.c)
target_link_libraries(link-bundle PRIVATE stripes Threads::Threads)
