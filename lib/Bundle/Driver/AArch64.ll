; A variant's features are masks for ID_AA64ISAR0_EL1 and ID_AA64ISAR1_EL1, with the lowest bit of
; each field that must not be zero. Linux emulates the reading of these registers.

define internal i1 @hasFields(i64 %register, i64 %wanted) nounwind {
  %by2 = lshr i64 %register, 2
  %pairs = or i64 %register, %by2
  %by1 = lshr i64 %pairs, 1
  %nonzero = or i64 %pairs, %by1
  %met = and i64 %nonzero, %wanted
  %result = icmp eq i64 %met, %wanted
  ret i1 %result
}

define internal i1 @canRun(ptr %features) nounwind {
start:
  %wanted0 = load i64, ptr %features
  %field1 = getelementptr i64, ptr %features, i32 1
  %wanted1 = load i64, ptr %field1
  %wanted = or i64 %wanted0, %wanted1
  %isBaseline = icmp eq i64 %wanted, 0
  br i1 %isBaseline, label %baseline, label %ask
baseline:
  ret i1 true
ask:
  %register0 = call i64 asm sideeffect "mrs $0, ID_AA64ISAR0_EL1", "=r"()
  %register1 = call i64 asm sideeffect "mrs $0, ID_AA64ISAR1_EL1", "=r"()
  %has0 = call i1 @hasFields(i64 %register0, i64 %wanted0)
  %has1 = call i1 @hasFields(i64 %register1, i64 %wanted1)
  %hasAll = and i1 %has0, %has1
  ret i1 %hasAll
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
