exact_f32_add:
	fmov	w9, s0
	ubfx	w8, w9, #23, #8
	cmp	w8, #254
	and	w8, w9, #0x7fffffff
	b.ls	.L3
	cmp	w9, #0
	mov	w9, #1
	mov	w10, #2139095040
	cinc	w9, w9, mi
	cmp	w8, w10
	mov	w8, #3
	csel	w8, w9, w8, eq
	add	x9, x0, #72
.L2:
	ldxr	w10, [x9]
	orr	w10, w10, w8
	stxr	w11, w10, [x9]
	cbnz	w11, .L2
	b	.L6
.L3:
	lsr	w10, w8, #23
	cmp	w10, #0
	cset	w11, ne
	cmp	w9, #0
	sub	w9, w10, w11
	sub	w8, w8, w9, lsl #23
	lsr	w1, w9, #5
	and	w9, w9, #0x1f
	cneg	w8, w8, mi
	sxtw	x8, w8
	lsl	x8, x8, x9
	add	x9, x0, w1, uxtw #3
.L4:
	ldxr	x10, [x9]
	add	x11, x10, x8
	stxr	w12, x11, [x9]
	cbnz	w12, .L4
	eor	x9, x11, x10
	eor	x10, x11, x8
	tst	x9, x10
	b.mi	.L7
.L6:
	ret
.L7:
	asr	x8, x8, #63
	orr	w2, w8, #0x1
	b	<helper>

f32_add:
	ldr	w8, [x0]
	ldxr	w9, [x0]
	cmp	w9, w8
	b.ne	.L3
	fmov	s1, w8
	fadd	s1, s0, s1
	fmov	w8, s1
	stxr	w9, w8, [x0]
	cbnz	w9, .L5
.L2:
	ret
.L3:
	mov	w8, wzr
.L4:
	clrex
	b	.L6
.L5:
	mov	w8, wzr
.L6:
	mov	w9, #6
.L7:
	adds	w10, w8, #3
	mov	w11, #1
	csinv	w10, w10, wzr, lo
	cmp	w10, #6
	csel	w10, w10, w9, lo
.L8:
	isb
	lsr	w12, w11, w10
	add	w11, w11, #1
	cbz	w12, .L8
	ldr	w10, [x0]
	ldxr	w11, [x0]
	add	w8, w8, #1
	cmp	w11, w10
	b.ne	.L4
	fmov	s1, w10
	fadd	s1, s0, s1
	fmov	w10, s1
	stxr	w11, w10, [x0]
	cbz	w11, .L2
	b	.L7

f32_max:
	ldr	w13, [x0]
	fmov	w9, s0
	mov	w8, #2139095040
	fmov	s1, w13
	and	w10, w9, #0x7fffffff
	fcmp	s0, s1
	ccmp	w10, w8, #2, pl
	b.ls	.L2
.L1:
	ret
.L2:
	asr	w11, w9, #31
	mov	w10, wzr
	mov	w12, #6
	and	w11, w11, #0x7fffffff
	eor	w11, w9, w11
	eor	w11, w11, #0x80000000
.L3:
	asr	w14, w13, #31
	and	w15, w13, #0x7fffffff
	cmp	w15, w8
	and	w14, w14, #0x7fffffff
	eor	w14, w13, w14
	eor	w14, w14, #0x80000000
	ccmp	w11, w14, #2, ls
	cset	w14, ls
	cmp	w13, w9
	b.eq	.L1
	tbnz	w14, #0, .L1
	ldxr	w14, [x0]
	cmp	w14, w13
	b.ne	.L7
	stxr	w13, w9, [x0]
	cbz	w13, .L1
	b	.L8
.L7:
	clrex
.L8:
	adds	w13, w10, #3
	mov	w14, #1
	csinv	w13, w13, wzr, lo
	cmp	w13, #6
	csel	w13, w13, w12, lo
.L9:
	isb
	lsr	w15, w14, w13
	add	w14, w14, #1
	cbz	w15, .L9
	ldr	w13, [x0]
	add	w10, w10, #1
	fmov	s1, w13
	fcmp	s0, s1
	b.pl	.L3
	b	.L1

f64_fetch_add:
	ldr	x9, [x0]
	ldxr	x8, [x0]
	cmp	x8, x9
	b.ne	.L11
	fmov	d1, x9
	fadd	d1, d0, d1
	fmov	x9, d1
	stxr	w10, x9, [x0]
	cbnz	w10, .L12
	mov	w9, #1
.L3:
	tbz	w9, #0, .L5
.L4:
	fmov	d0, x8
	ret
.L5:
	mov	w9, wzr
	mov	w10, #6
.L6:
	adds	w8, w9, #3
	mov	w11, #1
	csinv	w8, w8, wzr, lo
	cmp	w8, #6
	csel	w8, w8, w10, lo
.L7:
	isb
	lsr	w12, w11, w8
	add	w11, w11, #1
	cbz	w12, .L7
	ldr	x11, [x0]
	ldxr	x8, [x0]
	add	w9, w9, #1
	cmp	x8, x11
	b.ne	.L10
	fmov	d1, x11
	fadd	d1, d0, d1
	fmov	x11, d1
	stxr	w12, x11, [x0]
	cbz	w12, .L4
	b	.L6
.L10:
	clrex
	b	.L6
.L11:
	mov	w9, wzr
	clrex
	b	.L3
.L12:
	mov	w9, wzr
	b	.L3

i64_add_fetch:
.L1:
	ldxr	x8, [x0]
	add	x8, x8, x1
	stxr	w9, x8, [x0]
	cbnz	w9, .L1
	mov	x0, x8
	ret

i64_max:
	ldr	x10, [x0]
	cmp	x10, x1
	b.ge	.L8
	mov	w8, wzr
	mov	w9, #6
.L2:
	ldxr	x11, [x0]
	cmp	x11, x10
	b.ne	.L4
	stxr	w10, x1, [x0]
	cbz	w10, .L8
	b	.L5
.L4:
	clrex
.L5:
	adds	w10, w8, #3
	mov	w11, #1
	csinv	w10, w10, wzr, lo
	cmp	w10, #6
	csel	w10, w10, w9, lo
.L6:
	isb
	lsr	w12, w11, w10
	add	w11, w11, #1
	cbz	w12, .L6
	ldr	x10, [x0]
	add	w8, w8, #1
	cmp	x10, x1
	b.lt	.L2
.L8:
	ret

locked_u128_add:
	stp	x29, x30, [sp, #-80]!
	str	x25, [sp, #16]
	stp	x24, x23, [sp, #32]
	stp	x22, x21, [sp, #48]
	stp	x20, x19, [sp, #64]
	mov	x29, sp
	adrp	x23, :got:<helper>
	mov	x20, x3
	mov	x21, x2
	ldr	x23, [x23, :got_lo12:<helper>
	mov	x19, x0
	mov	w22, wzr
	mov	w24, #1
	mov	w25, #6
.L1:
	ldaxr	w8, [x19]
	stxr	w9, w24, [x19]
	cbnz	w9, .L1
	cbz	w8, .L9
.L3:
	ldar	x8, [x23]
	cbz	x8, .L5
	ldr	x8, [x8, #8]
	blr	x8
	tbnz	w0, #0, .L6
.L5:
	isb
.L6:
	adds	w8, w22, #3
	ldr	wzr, [x19]
	mov	w9, #1
	csinv	w8, w8, wzr, lo
	cmp	w8, #6
	csel	w8, w8, w25, lo
.L7:
	isb
	lsr	w10, w9, w8
	add	w9, w9, #1
	cbz	w10, .L7
	ldr	w8, [x19]
	add	w22, w22, #1
	cbnz	w8, .L3
	b	.L1
.L9:
	ldp	x8, x9, [x19, #16]
	adds	x8, x8, x21
	adc	x9, x9, x20
	stp	x8, x9, [x19, #16]
	stlr	wzr, [x19]
	ldp	x20, x19, [sp, #64]
	ldr	x25, [sp, #16]
	ldp	x22, x21, [sp, #48]
	ldp	x24, x23, [sp, #32]
	ldp	x29, x30, [sp], #80
	ret

u32_add:
.L1:
	ldxr	w8, [x0]
	add	w8, w8, w1
	stxr	w9, w8, [x0]
	cbnz	w9, .L1
	ret

u32_compare_exchange:
	mov	w8, w1
.L1:
	ldaxr	w1, [x0]
	cmp	w1, w8
	b.ne	.L4
	stlxr	w9, w2, [x0]
	cbnz	w9, .L1
	mov	w8, #1
	eor	w0, w8, #0x1
	ret
.L4:
	eor	w0, wzr, #0x1
	clrex
	ret

u32_fetch_add:
.L1:
	ldxr	w8, [x0]
	add	w9, w8, w1
	stxr	w10, w9, [x0]
	cbnz	w10, .L1
	mov	w0, w8
	ret

u32_load_acquire:
	ldar	w0, [x0]
	ret

u32_or_release:
.L1:
	ldxr	w8, [x0]
	orr	w8, w8, w1
	stlxr	w9, w8, [x0]
	cbnz	w9, .L1
	ret

u32_store_release:
	stlr	w1, [x0]
	ret

u32_store_seq_cst:
	stlr	w1, [x0]
	ret

u32_swap_acq_rel:
	mov	x8, x0
.L1:
	ldaxr	w0, [x8]
	stlxr	w9, w1, [x8]
	cbnz	w9, .L1
	ret

u64_fetch_min:
	mov	x8, x0
.L1:
	ldxr	x0, [x8]
	cmp	x0, x1
	csel	x9, x0, x1, ls
	stxr	w10, x9, [x8]
	cbnz	w10, .L1
	ret

u8_fetch_sub:
.L1:
	ldxrb	w8, [x0]
	sub	w9, w8, w1
	stxrb	w10, w9, [x0]
	cbnz	w10, .L1
	mov	w0, w8
	ret
