# The tests assemble each of swr's files after this one, on x86-64. See discard.c.
.macro call target:vararg
	pushq %rax
	movq debug_discard_caches@GOTPCREL(%rip), %rax
	movl $1, (%rax)
	popq %rax
	callq \target
.endm
