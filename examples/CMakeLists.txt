ingot_program(embed-host-manager SOURCES EmbedHostManager.cpp USES Compiler)
