ingot_library(ResnetBench SOURCES Benchmark.cpp Report.cpp Verify.cpp Workload.cpp USES Common)
ingot_program(resnet-bench SOURCES Main.cpp USES ResnetBench)
