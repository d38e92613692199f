foreach(layer Support Cache Tensor Runtime IR Ops Transforms Lowering Compiler Bundle Formats Onnx
              Models Training)
  add_subdirectory(${layer})
endforeach()
