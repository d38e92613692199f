; A variant's features are masks for the words of X86Features.h. The seventh word is 1 if Linux must
; be asked for AMX's registers.

define internal { i32, i32, i32, i32 } @cpuid(i32 %leaf, i32 %subleaf) nounwind {
  %registers = call { i32, i32, i32, i32 } asm sideeffect "cpuid",
      "={ax},={bx},={cx},={dx},{ax},{cx}"(i32 %leaf, i32 %subleaf)
  ret { i32, i32, i32, i32 } %registers
}

; A leaf that the processor lacks reads as zeros.
define internal { i32, i32, i32, i32 } @leaf7(i32 %subleaf) nounwind {
  %leaf0 = call { i32, i32, i32, i32 } @cpuid(i32 0, i32 0)
  %highest = extractvalue { i32, i32, i32, i32 } %leaf0, 0
  %exists = icmp uge i32 %highest, 7
  %read = call { i32, i32, i32, i32 } @cpuid(i32 7, i32 %subleaf)
  %registers = select i1 %exists, { i32, i32, i32, i32 } %read, { i32, i32, i32, i32 } zeroinitializer
  ret { i32, i32, i32, i32 } %registers
}

define internal i32 @savedState(i32 %leaf1Ecx) nounwind {
  %osxsave = and i32 %leaf1Ecx, u0x8000000
  %canAsk = icmp ne i32 %osxsave, 0
  br i1 %canAsk, label %ask, label %none
ask:
  %xcr0 = call i32 asm sideeffect "xgetbv", "={ax},{cx},~{dx}"(i32 0)
  ret i32 %xcr0
none:
  ret i32 0
}

define internal i1 @canRun(ptr %features) nounwind {
  %leaf1 = call { i32, i32, i32, i32 } @cpuid(i32 1, i32 0)
  %leaf70 = call { i32, i32, i32, i32 } @leaf7(i32 0)
  %leaf71 = call { i32, i32, i32, i32 } @leaf7(i32 1)
  %word0 = extractvalue { i32, i32, i32, i32 } %leaf1, 2
  %word1 = extractvalue { i32, i32, i32, i32 } %leaf70, 1
  %word2 = extractvalue { i32, i32, i32, i32 } %leaf70, 2
  %word3 = extractvalue { i32, i32, i32, i32 } %leaf70, 3
  %word4 = extractvalue { i32, i32, i32, i32 } %leaf71, 0
  %word5 = call i32 @savedState(i32 %word0)
  %words0 = insertelement <6 x i32> poison, i32 %word0, i32 0
  %words1 = insertelement <6 x i32> %words0, i32 %word1, i32 1
  %words2 = insertelement <6 x i32> %words1, i32 %word2, i32 2
  %words3 = insertelement <6 x i32> %words2, i32 %word3, i32 3
  %words4 = insertelement <6 x i32> %words3, i32 %word4, i32 4
  %present = insertelement <6 x i32> %words4, i32 %word5, i32 5
  %wanted = load <6 x i32>, ptr %features, align 4
  %met = and <6 x i32> %present, %wanted
  %isMet = icmp eq <6 x i32> %met, %wanted
  %hasAll = call i1 @llvm.vector.reduce.and.v6i1(<6 x i1> %isMet)
  %asksField = getelementptr i32, ptr %features, i32 6
  %asks = load i32, ptr %asksField
  %usesTiles = icmp ne i32 %asks, 0
  %mustAsk = and i1 %hasAll, %usesTiles
  br i1 %mustAsk, label %ask, label %done
ask: ; arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA)
  %error = call i64 asm sideeffect "syscall", "={ax},{ax},{di},{si},~{cx},~{r11},~{memory},~{flags}"(
      i64 158, i64 u0x1023, i64 18)
  %isPermitted = icmp eq i64 %error, 0
  ret i1 %isPermitted
done:
  ret i1 %hasAll
}

define internal void @leaveKernelMode(i32 %mode) nounwind {
  %slot = alloca i32
  store i32 %mode, ptr %slot
  call void @llvm.x86.sse.ldmxcsr(ptr %slot)
  ret void
}

define internal i32 @enterKernelMode() nounwind {
  %slot = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %slot)
  %mode = load i32, ptr %slot
  call void @leaveKernelMode(i32 u0x9fc0)
  ret i32 %mode
}
