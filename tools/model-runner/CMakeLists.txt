ingot_library(ModelRunner SOURCES Inputs.cpp Outputs.cpp USES Common)
ingot_program(model-runner SOURCES Main.cpp USES ModelRunner)
