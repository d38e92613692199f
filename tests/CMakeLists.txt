find_package(GTest REQUIRED)
include(GoogleTest)

foreach(folder Testing Support Cache Tensor Runtime IR Ops Transforms Lowering Compiler Formats Onnx
               Models Training CPU GPU Bundle OtherTargets tools Install)
  add_subdirectory(${folder})
endforeach()

if(TARGET IngotPython)
  add_subdirectory(Python)
  add_subdirectory(Server) # It needs the same interpreter.
endif()
