ingot_program(gpu-kernel-check SOURCES Cases.cpp KernelCheck.cpp USES Common)
ingot_program(gpu-bundle-check SOURCES BundleCheck.cpp USES ModelRunner)
