# The trampoline of work items, which follows calls.s. The function's callers may be of its own module and rely on
# any register, so all are kept. Its handlers use whole numbers only.

.pushsection .text.whyprof_calls, "ax", @progbits
.balign 64
calls_label whyprof_work_call
    .cfi_startproc
    calls_visit {on_work_enter}, 0
    cmp qword ptr [rsp - 8], 0; jne .Lwork_framed
    jmp [rsp - 16]
.Lwork_framed:
    mov rbx, [rsp - 8]
    .cfi_endproc
    .cfi_startproc
    .cfi_personality 0x1b, .Lwork_personality
    calls_unwind_by_frame
    add rsp, 8
    call [rbx + {target}]
calls_label whyprof_work_return
    push qword ptr [rbx]
    mov [rsp - 8], rbx; mov rbx, [rbx + 8]
    .cfi_endproc
    .cfi_startproc
    calls_visit {on_work_leave}, 0
    ret
.Lwork_personality:
    jmp {on_work_unwind}
    .cfi_endproc
.popsection
