define internal i1 @canRun(ptr %features) nounwind {
  ret i1 true
}

define internal void @leaveKernelMode(i32 %mode) nounwind {
  %wide = zext i32 %mode to i64
  call void asm sideeffect "msr fpcr, $0", "r,~{memory}"(i64 %wide)
  ret void
}

define internal i32 @enterKernelMode() nounwind {
  %wide = call i64 asm sideeffect "mrs $0, fpcr", "=r"()
  %mode = trunc i64 %wide to i32
  call void @leaveKernelMode(i32 u0x1000000)
  ret i32 %mode
}
