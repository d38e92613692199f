ingot_program(embed-host-manager SOURCES EmbedHostManager.cpp PRIVATE Ingot::Compiler)
