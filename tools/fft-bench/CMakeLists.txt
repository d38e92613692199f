ingot_library(FftBench
  SOURCES BatchChunks.cpp Field.cpp Flags.cpp Layout.cpp Problem.cpp Report.cpp Run.cpp
          SpectrumError.cpp
  USES Common)
ingot_program(fft-bench SOURCES Main.cpp USES FftBench)
