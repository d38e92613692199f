; Cortex-M without an FPU, whose floats have no modes. Only privileged code may read the
; processor's features, so they are taken on trust.

define internal i1 @canRun(ptr %features) nounwind {
  ret i1 true
}

define internal void @leaveKernelMode(i32 %mode) nounwind {
  ret void
}

define internal i32 @enterKernelMode() nounwind {
  ret i32 0
}
