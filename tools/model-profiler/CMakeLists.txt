ingot_library(ModelProfiler SOURCES Dataset.cpp USES Common)
ingot_program(model-profiler SOURCES Main.cpp USES ModelProfiler)
