; The code around a bundle's kernels. Driver.cpp adds %word, which is size_t, the types and tables
; that are used here, and one architecture's file with:
;   @canRun           whether this processor has a variant's features
;   @enterKernelMode  rounds to nearest and flushes denormals; returns the mode that it replaced
;   @leaveKernelMode  restores that
; The numbers that the entries return are those of Header.cpp.

; One step in progress: its kernel, its arguments, the scratch memory, the workers, and the status.
%Job = type { ptr, ptr, ptr, %word, ptr }

; One more than the variant's number, once it is known. Asking the processor can take microseconds.
@chosenVariant = internal global i32 0

define internal i32 @chooseVariant() nounwind {
start:
  %known = load atomic i32, ptr @chosenVariant monotonic, align 4
  %isKnown = icmp ne i32 %known, 0
  br i1 %isKnown, label %done, label %search
search:
  %tried = phi i32 [0, %start], [%next, %try]
  %count = load i32, ptr @variantCount
  %isLeft = icmp ult i32 %tried, %count
  br i1 %isLeft, label %try, label %done
try:
  %features = getelementptr %Variant, ptr @variants, i32 %tried, i32 2
  %runs = call i1 @canRun(ptr %features)
  %next = add i32 %tried, 1
  br i1 %runs, label %found, label %search
found:
  store atomic i32 %next, ptr @chosenVariant monotonic, align 4
  br label %done
done:
  %chosen = phi i32 [%known, %start], [0, %search], [%next, %found]
  %number = sub i32 %chosen, 1
  ret i32 %number
}

define internal ptr @kernelOf(%word %variant, %word %step) nounwind {
  %stepsField = getelementptr %Variant, ptr @variants, %word %variant
  %steps = load ptr, ptr %stepsField
  %kernelField = getelementptr %Step, ptr %steps, %word %step
  %kernel = load ptr, ptr %kernelField
  ret ptr %kernel
}

define internal i1 @isUnusable(ptr %area) nounwind {
  %address = ptrtoint ptr %area to %word
  %lowBits = and %word %address, 63
  %isMisaligned = icmp ne %word %lowBits, 0
  %isNull = icmp eq %word %address, 0
  %result = or i1 %isMisaligned, %isNull
  ret i1 %result
}

define internal i1 @hasStamp(ptr %address) nounwind {
  %found = load i256, ptr %address, align 8
  %expected = load i256, ptr @stamp, align 8
  %result = icmp eq i256 %found, %expected
  ret i1 %result
}

; The end is read only if the start is right: other weights may be shorter.
define internal i32 @checkWeights(ptr %constants) nounwind {
start:
  %startIsRight = call i1 @hasStamp(ptr %constants)
  br i1 %startIsRight, label %checkEnd, label %explain
checkEnd:
  %size = load %word, ptr @constantsSize
  %end = getelementptr i8, ptr %constants, %word %size
  %lastLine = getelementptr i8, ptr %end, i32 -64
  %endIsRight = call i1 @hasStamp(ptr %lastLine)
  %status = select i1 %endIsRight, i32 0, i32 2
  ret i32 %status
explain:
  %format = load <2 x i64>, ptr %constants, align 8
  %ownFormat = load <2 x i64>, ptr @stamp, align 8
  %same = icmp eq <2 x i64> %format, %ownFormat
  %hasMagic = extractelement <2 x i1> %same, i32 0
  %hasVersion = extractelement <2 x i1> %same, i32 1
  %ifMagic = select i1 %hasVersion, i32 2, i32 3
  %cause = select i1 %hasMagic, i32 %ifMagic, i32 2
  ret i32 %cause
}

; A worker's scratch memory starts with a line that holds its previous task.
define internal ptr @scratchOf(ptr %scratch, %word %worker) nounwind {
  %size = load %word, ptr @scratchSize
  %offset = mul %word %worker, %size
  %own = getelementptr i8, ptr %scratch, %word %offset
  ret ptr %own
}

define internal void @runTask(ptr %jobAddress, %word %task, %word %worker) nounwind {
start:
  %job = load %Job, ptr %jobAddress
  %workers = extractvalue %Job %job, 3
  %isKnown = icmp ult %word %worker, %workers
  br i1 %isKnown, label %run, label %refuse
refuse:
  %status = extractvalue %Job %job, 4
  store atomic i8 1, ptr %status monotonic, align 1
  ret void
run:
  %kernel = extractvalue %Job %job, 0
  %arguments = extractvalue %Job %job, 1
  %allScratch = extractvalue %Job %job, 2
  %note = call ptr @scratchOf(ptr %allScratch, %word %worker)
  %scratch = getelementptr i8, ptr %note, i32 64
  %previous = load i64, ptr %note, align 8
  store i64 0, ptr %note, align 8
  store %word %task, ptr %note
  %wideTask = load i64, ptr %note, align 8
  %mode = call i32 @enterKernelMode()
  call void %kernel(ptr %arguments, ptr %scratch, i64 %wideTask, i64 %previous)
  call void @leaveKernelMode(i32 %mode)
  ret void
}

define internal void @forgetTasks(ptr %scratch, %word %workers) nounwind {
start:
  br label %loop
loop:
  %worker = phi %word [0, %start], [%next, %loop]
  %note = call ptr @scratchOf(ptr %scratch, %word %worker)
  store i64 -1, ptr %note, align 8
  %next = add %word %worker, 1
  %isLeft = icmp ult %word %next, %workers
  br i1 %isLeft, label %loop, label %done
done:
  ret void
}

; Every step has at least one argument.
define internal void @findArguments(ptr %arguments, ptr %areas, ptr %addresses, %word %count) nounwind {
start:
  br label %loop
loop:
  %index = phi %word [0, %start], [%next, %loop]
  %addressField = getelementptr %Address, ptr %addresses, %word %index
  %address = load %Address, ptr %addressField
  %area = extractvalue %Address %address, 0
  %offset = extractvalue %Address %address, 1
  %baseField = getelementptr ptr, ptr %areas, %word %area
  %base = load ptr, ptr %baseField
  %buffer = getelementptr i8, ptr %base, %word %offset
  %argument = getelementptr ptr, ptr %arguments, %word %index
  store ptr %buffer, ptr %argument
  %next = add %word %index, 1
  %isLeft = icmp ult %word %next, %count
  br i1 %isLeft, label %loop, label %done
done:
  ret void
}

define internal i32 @runSteps(i32 %variantNumber, ptr %constants, ptr %mutables, ptr %activations,
                              ptr %parallelFor, ptr %pool, ptr %scratch, %word %workers) nounwind {
start:
  %arguments = alloca %Arguments
  %areas = alloca [4 x ptr]
  %job = alloca %Job
  %hasBadInput = alloca i8
  %hasBadWorker = alloca i8
  store i8 0, ptr %hasBadInput
  store i8 0, ptr %hasBadWorker
  %areas0 = insertvalue [4 x ptr] poison, ptr %constants, 0
  %areas1 = insertvalue [4 x ptr] %areas0, ptr %mutables, 1
  %areas2 = insertvalue [4 x ptr] %areas1, ptr %activations, 2
  %areas3 = insertvalue [4 x ptr] %areas2, ptr %hasBadInput, 3
  store [4 x ptr] %areas3, ptr %areas
  %job1 = insertvalue %Job poison, ptr %arguments, 1
  %job2 = insertvalue %Job %job1, ptr %scratch, 2
  %job3 = insertvalue %Job %job2, %word %workers, 3
  %job4 = insertvalue %Job %job3, ptr %hasBadWorker, 4
  store %Job %job4, ptr %job
  %stepsField = getelementptr %Variant, ptr @variants, i32 %variantNumber, i32 0
  %countField = getelementptr %Variant, ptr @variants, i32 %variantNumber, i32 1
  %steps = load ptr, ptr %stepsField
  %count = load %word, ptr %countField
  br label %loop
loop:
  %index = phi %word [0, %start], [%next, %run]
  %isLeft = icmp ult %word %index, %count
  br i1 %isLeft, label %run, label %done
run:
  %stepField = getelementptr %Step, ptr %steps, %word %index
  %step = load %Step, ptr %stepField
  %kernel = extractvalue %Step %step, 0
  %tasks = extractvalue %Step %step, 1
  %addresses = extractvalue %Step %step, 2
  %argumentCount = extractvalue %Step %step, 3
  store ptr %kernel, ptr %job
  call void @findArguments(ptr %arguments, ptr %areas, ptr %addresses, %word %argumentCount)
  call void @forgetTasks(ptr %scratch, %word %workers)
  call void %parallelFor(ptr %pool, %word %tasks, ptr @runTask, ptr %job)
  %badInput = load i8, ptr %hasBadInput
  %badWorker = load i8, ptr %hasBadWorker
  %bad = or i8 %badInput, %badWorker
  %hasFailed = icmp ne i8 %bad, 0
  %next = add %word %index, 1
  br i1 %hasFailed, label %failed, label %loop
failed:
  %isWorker = icmp ne i8 %badWorker, 0
  %status = select i1 %isWorker, i32 6, i32 5
  ret i32 %status
done:
  ret i32 0
}

define internal i32 @checkAndRun(ptr %constants, ptr %mutables, ptr %activations, ptr %parallelFor,
                                 ptr %pool, ptr %scratch, %word %workers) nounwind {
start:
  %bad0 = call i1 @isUnusable(ptr %constants)
  %bad1 = call i1 @isUnusable(ptr %mutables)
  %bad2 = call i1 @isUnusable(ptr %activations)
  %bad3 = call i1 @isUnusable(ptr %scratch)
  %bad01 = or i1 %bad0, %bad1
  %bad23 = or i1 %bad2, %bad3
  %hasBadArea = or i1 %bad01, %bad23
  br i1 %hasBadArea, label %done, label %checkPool
checkPool:
  %hasNoLoop = icmp eq ptr %parallelFor, null
  %hasNoWorker = icmp eq %word %workers, 0
  %hasBadPool = or i1 %hasNoLoop, %hasNoWorker
  br i1 %hasBadPool, label %done, label %checkWeights
checkWeights:
  %weightsStatus = call i32 @checkWeights(ptr %constants)
  %hasBadWeights = icmp ne i32 %weightsStatus, 0
  br i1 %hasBadWeights, label %done, label %checkProcessor
checkProcessor:
  %variant = call i32 @chooseVariant()
  %hasNoVariant = icmp slt i32 %variant, 0
  br i1 %hasNoVariant, label %done, label %run
run:
  %runStatus = call i32 @runSteps(i32 %variant, ptr %constants, ptr %mutables, ptr %activations,
                                  ptr %parallelFor, ptr %pool, ptr %scratch, %word %workers)
  br label %done
done:
  %status = phi i32 [1, %start], [6, %checkPool], [%weightsStatus, %checkWeights],
                    [4, %checkProcessor], [%runStatus, %run]
  ret i32 %status
}

define internal void @runInTurn(ptr %pool, %word %count, ptr %body, ptr %job) nounwind {
start:
  br label %loop
loop:
  %task = phi %word [0, %start], [%next, %run]
  %isLeft = icmp ult %word %task, %count
  br i1 %isLeft, label %run, label %done
run:
  call void %body(ptr %job, %word %task, %word 0)
  %next = add %word %task, 1
  br label %loop
done:
  ret void
}

define i32 @entry(ptr %constants, ptr %mutables, ptr %activations) nounwind {
  %offset = load %word, ptr @scratchOffset
  %scratch = getelementptr i8, ptr %activations, %word %offset
  %status = call i32 @checkAndRun(ptr %constants, ptr %mutables, ptr %activations,
                                  ptr @runInTurn, ptr null, ptr %scratch, %word 1)
  ret i32 %status
}

@loader = constant { ptr, ptr, ptr } { ptr @stamp, ptr @chooseVariant, ptr @kernelOf }

; The driver never uses an exported name, for which another library could stand in.
@parallelEntry = alias i32 (ptr, ptr, ptr, ptr, ptr, ptr, %word), ptr @checkAndRun
