# The trampolines: see calls.rs. Both hooks start with the site at [rsp-8] and the target at [rsp-16].

.macro calls_label name
    .globl \name
    .hidden \name
\name:
.endm

# Shows the handler an Entry, and restores every register from it. The floating-point flags are the program's too.
.macro calls_visit handler, uses_floats=1
    lea rsp, [rsp - 16]; .cfi_def_cfa_offset 24
    push rbp; .cfi_def_cfa_offset 32; .cfi_offset rbp, -32
    mov rbp, rsp; .cfi_def_cfa_register rbp
    push r15; push r14; push r13; push r12; push rbx; push r11; push r10; push r9; push r8; push rcx; push rdx; push rsi; push rdi; push rax
    mov rdi, rsp; and rsp, -16; sub rsp, 272
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    movaps [rsp + 16 * \n], xmm\n
    .endr
    .if \uses_floats
    stmxcsr [rsp + 256]
    mov eax, [rsp + 256]; and eax, 0x3f; or eax, {default_mxcsr}; mov [rsp + 260], eax
    ldmxcsr [rsp + 260]
    .endif
    call \handler
    .if \uses_floats
    ldmxcsr [rsp + 256]
    .endif
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15
    movaps xmm\n, [rsp + 16 * \n]
    .endr
    lea rsp, [rbp - 112]
    pop rax; pop rdi; pop rsi; pop rdx; pop rcx; pop r8; pop r9; pop r10; pop r11; pop rbx
    mov rsp, rbp; pop rbp; .cfi_def_cfa rsp, 24; .cfi_same_value rbp
    lea rsp, [rsp + 16]; .cfi_def_cfa_offset 8
.endm

# The return address, the caller's rbx and rsp, and the CFA are the first four words at rbx.
.macro calls_unwind_by_frame
    .cfi_escape 0x10, 16, 2, 0x73, 0
    .cfi_escape 0x10, 3, 2, 0x73, 8
    .cfi_escape 0x10, 7, 2, 0x73, 16
    .cfi_escape 0x0f, 3, 0x73, 24, 0x06
.endm

# The fence keeps the processor from reading the counter before what precedes is done.
.macro calls_read_cycles field
    cmp byte ptr [rip + {confined}], 0; jne 9f
    mov [rbx + {spill}], rax; mov [rbx + {spill} + 8], rdx
    lfence; rdtsc
    mov [rbx + \field], eax; mov [rbx + \field + 4], edx
    mov rax, [rbx + {spill}]; mov rdx, [rbx + {spill} + 8]
9:
.endm

# Leaves the thread in rcx, or goes to the label if it has none.
.macro calls_thread without
    mov rcx, [rip + whyprof_locals@GOTTPOFF]; mov rcx, fs:[rcx]
    cmp rcx, 1; jbe \without
.endm

# Goes to the label unless the return address is a trampoline's. Changes rdx.
.macro calls_unless_tail_call label
    lea rdx, [rip + whyprof_trampolines_end]; sub rdx, [rsp]
    cmp rdx, offset .Ltrampolines_length; ja \label
.endm

.macro calls_unspill
    mov rax, [rsp - 24]; mov rcx, [rsp - 32]; mov rdx, [rsp - 40]
.endm

.pushsection .text.whyprof_calls, "ax", @progbits
.balign 64
calls_label whyprof_watch_call
    .cfi_startproc
    mov [rsp - 24], rax; mov [rsp - 32], rcx; mov [rsp - 40], rdx
    calls_thread .Lwatch_slowly
    mov rax, [rcx + {free}]
    test rax, rax; jz .Lwatch_slowly
    mov rdx, [rip + {tick_address}]; mov rdx, [rdx]
    cmp rdx, [rax + {tick}]; jne .Lwatch_slowly
    # The seventh tail call in a row is the last that gets a CFA: see Entry::cfa.
    calls_unless_tail_call .Ltake
    test byte ptr [rbx + 24], 6; jz .Lwatch_slowly
.Ltake:
    mov rdx, [rax + {next_free}]
    cmpxchg [rcx + {free}], rdx; jne .Lwatch_slowly
    mov rdx, [rsp]; mov [rax], rdx
    mov [rax + 8], rbx
    lea rcx, [rsp + 8]; mov [rax + 16], rcx
    add rcx, 7
    calls_unless_tail_call .Lfirst
    mov rcx, [rbx + 24]; dec rcx
.Lfirst:
    mov [rax + 24], rcx
    mov rdx, [rsp - 16]; mov [rax + {target}], rdx
    mov rdx, [rsp - 8]; mov [rax + {site}], rdx
    mov rbx, rax
    calls_unwind_by_frame
    calls_unspill
calls_label whyprof_trampolines
.Lwatched:
    add rsp, 8
    call [rbx + {target}]
    push qword ptr [rbx]
    mov r11, [rip + {tick_address}]; mov r11, [r11]
    cmp r11, [rbx + {tick}]
    mov r11, rbx; mov rbx, [rbx + 8]
    .cfi_endproc
    .cfi_startproc
    jne .Lleave
    mov [rsp - 24], rax; mov [rsp - 32], rcx
    calls_thread .Lgiven
    mov rax, [rcx + {free}]
.Lgive:
    mov [r11 + {next_free}], rax
    cmpxchg [rcx + {free}], r11; jne .Lgive
.Lgiven:
    mov rax, [rsp - 24]; mov rcx, [rsp - 32]
    ret
    .cfi_endproc

    .cfi_startproc
    calls_unwind_by_frame
.Lwatched_or_timed:
    cmp qword ptr [rbx + {tick}], {timed}; jne .Lwatched
    add rsp, 8
    calls_read_cycles {began}
    lfence
    call [rbx + {target}]
    calls_read_cycles {ended}
    push qword ptr [rbx]
    mov r11, rbx; mov rbx, [rbx + 8]
    .cfi_endproc
calls_label whyprof_trampolines_end
    .set .Ltrampolines_length, whyprof_trampolines_end - whyprof_trampolines
    .cfi_startproc
.Lleave:
    calls_visit {on_leave}
.Lnothing:
    ret

calls_label whyprof_time_nothing
    lea rax, [rip + .Lnothing]; mov [rsp - 16], rax
    mov qword ptr [rsp - 8], {empty}
    jmp whyprof_time_call
.Lwatch_slowly:
    calls_unspill
    or qword ptr [rsp - 8], {watch}
calls_label whyprof_time_call
    calls_visit {on_enter}
    cmp qword ptr [rsp - 8], 0; jne .Lframed
    jmp [rsp - 16]
.Lframed:
    mov rbx, [rsp - 8]
    calls_unwind_by_frame
    jmp .Lwatched_or_timed
    .cfi_endproc
.popsection
