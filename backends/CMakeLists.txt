add_subdirectory(Interpreter)
add_subdirectory(CPU)
