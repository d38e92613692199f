foreach(layer Support Tensor Runtime IR Ops Transforms Lowering Compiler Formats Models)
  add_subdirectory(${layer})
endforeach()
