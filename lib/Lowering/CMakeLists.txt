ingot_library(Lowering
  SOURCES Fusion.cpp LoopNest.cpp LowerToLoops.cpp MemoryPlanner.cpp Program.cpp
  USES Ops Runtime)
