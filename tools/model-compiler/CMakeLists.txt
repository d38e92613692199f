ingot_program(model-compiler SOURCES Main.cpp USES Bundle ModelRunner)
