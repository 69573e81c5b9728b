exact_f32_add:
	movd	%xmm0, %eax
	movl	%eax, %edx
	andl	$2147483647, %edx
	cmpl	$2139095039, %edx
	jbe	.L1
	shrl	$31, %eax
	incl	%eax
	cmpl	$2139095040, %edx
	movl	$3, %ecx
	cmovel	%eax, %ecx
	lock		orl	%ecx, 72(%rdi)
	retq
.L1:
	movl	%edx, %ecx
	shrl	$23, %ecx
	cmpl	$1, %ecx
	adcl	$-1, %ecx
	movl	%ecx, %esi
	shll	$23, %esi
	subl	%esi, %edx
	movl	%ecx, %esi
	shrl	$5, %esi
	movl	%edx, %r8d
	negl	%r8d
	testl	%eax, %eax
	cmovnsl	%edx, %r8d
	movslq	%r8d, %rdx
	andb	$31, %cl
	shlq	%cl, %rdx
	movq	%rdx, %rax
	lock		xaddq	%rax, (%rdi,%rsi,8)
	leaq	(%rax,%rdx), %rcx
	xorq	%rcx, %rax
	xorq	%rdx, %rcx
	testq	%rcx, %rax
	js	.L2
	retq
.L2:
	sarq	$63, %rdx
	orl	$1, %edx
	jmpq	*<helper>

f32_add:
	movl	(%rdi), %eax
	movd	%eax, %xmm1
	addss	%xmm0, %xmm1
	movd	%xmm1, %ecx
	lock		cmpxchgl	%ecx, (%rdi)
	je	.L5
	xorl	%edx, %edx
	movl	$-1, %esi
	movl	$6, %r8d
.L2:
	movl	%edx, %ecx
	addl	$3, %ecx
	cmovbl	%esi, %ecx
	cmpl	$6, %ecx
	cmovael	%r8d, %ecx
	movl	$1, %eax
.L3:
	pause
	movl	%eax, %r9d
	shrl	%cl, %r9d
	incl	%eax
	testl	%r9d, %r9d
	je	.L3
	movl	(%rdi), %eax
	incl	%edx
	movd	%eax, %xmm1
	addss	%xmm0, %xmm1
	movd	%xmm1, %ecx
	lock		cmpxchgl	%ecx, (%rdi)
	jne	.L2
.L5:
	retq

f32_max:
	movl	(%rdi), %eax
	movd	%eax, %xmm1
	ucomiss	%xmm0, %xmm1
	ja	.L9
	movd	%xmm0, %edx
	movl	%edx, %ecx
	andl	$2147483647, %ecx
	cmpl	$2139095040, %ecx
	ja	.L9
	movl	%edx, %esi
	sarl	$31, %esi
	andl	$2147483647, %esi
	xorl	%edx, %esi
	addl	$-2147483648, %esi
	xorl	%r8d, %r8d
	movl	$-1, %r9d
	movl	$6, %r10d
.L3:
	movl	%eax, %ecx
	sarl	$31, %ecx
	andl	$2147483647, %ecx
	xorl	%eax, %ecx
	addl	$-2147483648, %ecx
	cmpl	%ecx, %esi
	setbe	%cl
	movl	%eax, %r11d
	andl	$2147483647, %r11d
	cmpl	$2139095041, %r11d
	setb	%r11b
	cmpl	%edx, %eax
	je	.L9
	andb	%cl, %r11b
	jne	.L9
	lock		cmpxchgl	%edx, (%rdi)
	je	.L9
	movl	%r8d, %ecx
	addl	$3, %ecx
	cmovbl	%r9d, %ecx
	cmpl	$6, %ecx
	cmovael	%r10d, %ecx
	movl	$1, %eax
.L7:
	pause
	movl	%eax, %r11d
	shrl	%cl, %r11d
	incl	%eax
	testl	%r11d, %r11d
	je	.L7
	movl	(%rdi), %eax
	incl	%r8d
	movd	%eax, %xmm1
	ucomiss	%xmm0, %xmm1
	jbe	.L3
.L9:
	retq

f64_fetch_add:
	movq	(%rdi), %rax
	movq	%rax, %xmm1
	addsd	%xmm0, %xmm1
	movq	%xmm1, %rcx
	lock		cmpxchgq	%rcx, (%rdi)
	je	.L5
	xorl	%edx, %edx
	movl	$-1, %esi
	movl	$6, %r8d
.L2:
	movl	%edx, %ecx
	addl	$3, %ecx
	cmovbl	%esi, %ecx
	cmpl	$6, %ecx
	cmovael	%r8d, %ecx
	movl	$1, %eax
.L3:
	pause
	movl	%eax, %r9d
	shrl	%cl, %r9d
	incl	%eax
	testl	%r9d, %r9d
	je	.L3
	movq	(%rdi), %rax
	incl	%edx
	movq	%rax, %xmm1
	addsd	%xmm0, %xmm1
	movq	%xmm1, %rcx
	lock		cmpxchgq	%rcx, (%rdi)
	jne	.L2
.L5:
	movq	%rax, %xmm0
	retq

i64_add_fetch:
	movq	%rsi, %rax
	lock		xaddq	%rax, (%rdi)
	addq	%rsi, %rax
	retq

i64_max:
	movq	(%rdi), %rax
	cmpq	%rsi, %rax
	jge	.L6
	xorl	%edx, %edx
	movl	$-1, %r8d
	movl	$6, %r9d
.L2:
	lock		cmpxchgq	%rsi, (%rdi)
	je	.L6
	movl	%edx, %ecx
	addl	$3, %ecx
	cmovbl	%r8d, %ecx
	cmpl	$6, %ecx
	cmovael	%r9d, %ecx
	movl	$1, %eax
.L4:
	pause
	movl	%eax, %r10d
	shrl	%cl, %r10d
	incl	%eax
	testl	%r10d, %r10d
	je	.L4
	movq	(%rdi), %rax
	incl	%edx
	cmpq	%rsi, %rax
	jl	.L2
.L6:
	retq

locked_u128_add:
	pushq	%rbp
	pushq	%r15
	pushq	%r14
	pushq	%r13
	pushq	%r12
	pushq	%rbx
	pushq	%rax
	movq	%rdx, (%rsp)
	movq	%rsi, %r15
	movq	%rdi, %r14
	xorl	%ebp, %ebp
	movq	<helper>
	movl	$-1, %r13d
	movl	$6, %ebx
	xorl	%eax, %eax
	testl	%eax, %eax
	jne	.L3
.L2:
	movl	$1, %eax
	xchgl	%eax, (%r14)
	testl	%eax, %eax
	je	.L9
.L3:
	movq	(%r12), %rax
	testq	%rax, %rax
	je	.L5
	callq	*8(%rax)
	testb	%al, %al
	jne	.L6
.L5:
	pause
.L6:
	movl	(%r14), %eax
	movl	%ebp, %ecx
	addl	$3, %ecx
	cmovbl	%r13d, %ecx
	cmpl	$6, %ecx
	cmovael	%ebx, %ecx
	movl	$1, %eax
.L7:
	pause
	movl	%eax, %edx
	shrl	%cl, %edx
	incl	%eax
	testl	%edx, %edx
	je	.L7
	movl	(%r14), %eax
	incl	%ebp
	testl	%eax, %eax
	jne	.L3
	jmp	.L2
.L9:
	addq	%r15, 16(%r14)
	movq	(%rsp), %rax
	adcq	%rax, 24(%r14)
	movl	$0, (%r14)
	addq	$8, %rsp
	popq	%rbx
	popq	%r12
	popq	%r13
	popq	%r14
	popq	%r15
	popq	%rbp
	retq

u32_add:
	lock		addl	%esi, (%rdi)
	retq

u32_compare_exchange:
	movl	%esi, %eax
	xorl	%ecx, %ecx
	lock		cmpxchgl	%edx, (%rdi)
	movl	%eax, %edx
	setne	%cl
	movl	%ecx, %eax
	retq

u32_fetch_add:
	movl	%esi, %eax
	lock		xaddl	%eax, (%rdi)
	retq

u32_load_acquire:
	movl	(%rdi), %eax
	retq

u32_or_release:
	lock		orl	%esi, (%rdi)
	retq

u32_store_release:
	movl	%esi, (%rdi)
	retq

u32_store_seq_cst:
	xchgl	%esi, (%rdi)
	retq

u32_swap_acq_rel:
	movl	%esi, %eax
	xchgl	%eax, (%rdi)
	retq

u64_fetch_min:
	movq	(%rdi), %rax
.L1:
	cmpq	%rsi, %rax
	movq	%rsi, %rcx
	cmovbeq	%rax, %rcx
	lock		cmpxchgq	%rcx, (%rdi)
	jne	.L1
	retq

u8_fetch_sub:
	movl	%esi, %eax
	negb	%al
	lock		xaddb	%al, (%rdi)
	retq
