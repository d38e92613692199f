# A project that has no C++ compiler can use the runtime, and bundles.
cmake_minimum_required(VERSION 3.25)
project(OnlyC LANGUAGES C)
find_package(Ingot REQUIRED)

set(examples ${PROJECT_SOURCE_DIR}/../../../examples)
ingot_add_bundle(stripes MODEL ${examples}/stripes.ingot FLAGS -emit-shared)
add_executable(load-bundle-c ${examples}/LoadBundle.c)
target_link_libraries(load-bundle-c PRIVATE Ingot::Runtime)
