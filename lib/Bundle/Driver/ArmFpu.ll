; Cortex-M with an FPU. As in Arm.ll, its features are taken on trust.

define internal i1 @canRun(ptr %features) nounwind {
  ret i1 true
}

define internal void @leaveKernelMode(i32 %mode) nounwind {
  call void @llvm.arm.set.fpscr(i32 %mode)
  ret void
}

define internal i32 @enterKernelMode() nounwind {
  %mode = call i32 @llvm.arm.get.fpscr()
  %others = and i32 %mode, u0xf83fffff
  %flushing = or i32 %others, u0x1000000
  call void @leaveKernelMode(i32 %flushing)
  ret i32 %mode
}
