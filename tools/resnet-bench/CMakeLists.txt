ingot_library(ResnetBench
  SOURCES Benchmark.cpp Load.cpp Measurement.cpp Report.cpp Sweep.cpp Verify.cpp Workload.cpp
  USES Common)
ingot_program(resnet-bench SOURCES Main.cpp USES ResnetBench)
