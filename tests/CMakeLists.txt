find_package(GTest REQUIRED)
include(GoogleTest)

add_subdirectory(Support)
add_subdirectory(Tensor)
add_subdirectory(Formats)
