add_subdirectory(Support)
add_subdirectory(Tensor)
add_subdirectory(Formats)
