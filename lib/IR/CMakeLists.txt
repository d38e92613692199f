ingot_library(IR
  SOURCES CopyNode.cpp Dot.cpp Function.cpp Graph.cpp Lexer.cpp Op.cpp Parser.cpp Printer.cpp
          Rewrite.cpp Verifier.cpp
  USES Tensor)
