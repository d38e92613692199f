ingot_library(Lowering
  SOURCES Addresses.cpp Concatenations.cpp ConvProblem.cpp Fusion.cpp LoopNest.cpp LowerToLoops.cpp
          MemoryPlanner.cpp Program.cpp ProgramSlicer.cpp Reshapes.cpp
          ColumnSums.cpp
          Widenings.cpp
          RowRegions.cpp RowStages.cpp
          Transfers.cpp
          Fft/LongTransforms.cpp Fft/Plan.cpp Fft/Stage.cpp
          Schedule/Offsets.cpp
          Schedule/Order.cpp
          Schedule/Overlap.cpp
          Schedule/Schedule.cpp
          Schedule/Fit.cpp
          Schedule/Recompute.cpp
          Schedule/Swap.cpp
          Schedule/Replay.cpp
  USES Ops Runtime)
