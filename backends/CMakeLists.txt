add_subdirectory(Interpreter)
add_subdirectory(CPU)
add_subdirectory(GPU)
