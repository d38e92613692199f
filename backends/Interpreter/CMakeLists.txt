ingot_library(Interpreter SOURCES Interpreter.cpp USES Lowering)
