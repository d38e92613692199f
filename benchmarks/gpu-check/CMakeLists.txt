ingot_program(gpu-kernel-check SOURCES Cases.cpp KernelCheck.cpp USES Common)
ingot_program(gpu-bundle-check SOURCES BundleCheck.cpp USES ModelRunner)
ingot_program(gpu-fft-check SOURCES FftCheck.cpp USES Common)
ingot_program(gpu-spill-check SOURCES SpillCheck.cpp USES Common)
