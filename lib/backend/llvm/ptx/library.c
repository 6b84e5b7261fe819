/* What a CPU gets from libm and no formula can do, in LLVM's own language. Both functions work in
 * f64, whatever the type. */
#include "backend/llvm/ptx/ptx.h"

#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>
#include <string.h>

/* Long division. Each part is over half of what is left, so each subtraction is exact. */
static const char fmod_text[] =
    "define double @tirc$$fmod(double %x, double %y) nounwind {\n"
    "start:\n"
    "  %a = call double @llvm.fabs.f64(double %x)\n"
    "  %b = call double @llvm.fabs.f64(double %y)\n"
    "  %is_finite = fcmp olt double %a, 0x7FF0000000000000\n"
    "  %divides = fcmp ogt double %b, 0.0\n"
    "  %is_defined = and i1 %is_finite, %divides\n"
    "  br i1 %is_defined, label %grow, label %undefined\n"
    "undefined:\n"
    "  ret double 0x7FF8000000000000\n"
    "grow:\n"
    "  %greatest = phi double [%b, %start], [%twice, %grow]\n"
    "  %twice = fmul double %greatest, 2.0\n"
    "  %grows = fcmp ole double %twice, %a\n"
    "  br i1 %grows, label %grow, label %shrink\n"
    "shrink:\n"
    "  %part = phi double [%greatest, %grow], [%half, %shrink]\n"
    "  %rest = phi double [%a, %grow], [%left, %shrink]\n"
    "  %fits = fcmp ole double %part, %rest\n"
    "  %less = fsub double %rest, %part\n"
    "  %left = select i1 %fits, double %less, double %rest\n"
    "  %half = fmul double %part, 0.5\n"
    "  %goes_on = fcmp ogt double %part, %b\n"
    "  br i1 %goes_on, label %shrink, label %done\n"
    "done:\n"
    "  %result = call double @llvm.copysign.f64(double %left, double %x)\n"
    "  ret double %result\n"
    "}\n";

/* sin(x + phase * pi / 2) for any x, by Payne and Hanek's reduction. */
static const char wave_text[] =
    /* The bits of 2 / pi, after 64 zeros. */
    "@tirc$$two_over_pi = internal addrspace(1) constant [20 x i64] [\n"
    "  i64 u0x0000000000000000, i64 u0xA2F9836E4E441529, i64 u0xFC2757D1F534DDC0,\n"
    "  i64 u0xDB6295993C439041, i64 u0xFE5163ABDEBBC561, i64 u0xB7246E3A424DD2E0,\n"
    "  i64 u0x06492EEA09D1921C, i64 u0xFE1DEB1CB129A73E, i64 u0xE88235F52EBB4484,\n"
    "  i64 u0xE99C7026B45F7E41, i64 u0x3991D639835339F4, i64 u0x9C845F8BBDF9283B,\n"
    "  i64 u0x1FF897FFDE05980F, i64 u0xEF2F118B5A0A6D1F, i64 u0x6D367ECF27CB09B7,\n"
    "  i64 u0x4F463F669E5FEA2D, i64 u0x7527BAC7EBE5F17B, i64 u0x3D0739F78A5292EA,\n"
    "  i64 u0x6BFB5FB11F8D5D08, i64 u0x56033046FC7B6BAB]\n"
    "define double @tirc$$wave(double %x, i32 %phase) nounwind noinline {\n"
    "start:\n"
    "  %size = call double @llvm.fabs.f64(double %x)\n"
    "  %is_small = fcmp olt double %size, 0.5\n"
    "  br i1 %is_small, label %reduced, label %reduce\n"
    /* Only 192 of those bits matter: the ones before them give whole turns. */
    "reduce:\n"
    "  %bits = bitcast double %size to i64\n"
    "  %exponent = lshr i64 %bits, 52\n"
    "  %stored = and i64 %bits, u0x000FFFFFFFFFFFFF\n"
    "  %mantissa = or i64 %stored, u0x0010000000000000\n"
    "  %position = sub i64 %exponent, 1013\n"
    "  %word = lshr i64 %position, 6\n"
    "  %address = getelementptr i64, ptr addrspace(1) @tirc$$two_over_pi, i64 %word\n"
    "  %words = load <4 x i64>, ptr addrspace(1) %address, align 8\n"
    "  %reversed = shufflevector <4 x i64> %words, <4 x i64> poison,\n"
    "                            <4 x i32> <i32 3, i32 2, i32 1, i32 0>\n"
    "  %around = bitcast <4 x i64> %reversed to i256\n"
    "  %skipped = and i64 %position, 63\n"
    "  %count = zext i64 %skipped to i256\n"
    "  %shifted = shl i256 %around, %count\n"
    "  %leading = lshr i256 %shifted, 64\n"
    "  %window = trunc i256 %leading to i192\n"
    "  %factor = zext i64 %mantissa to i192\n"
    "  %product = mul i192 %factor, %window\n"
    /* That has 2 bits of quarter turns, and then their fraction, which is taken with a sign. */
    "  %fraction = shl i192 %product, 2\n"
    "  %is_before = icmp slt i192 %fraction, 0\n"
    "  %quarters = lshr i192 %product, 190\n"
    "  %passed = trunc i192 %quarters to i32\n"
    "  %carry = zext i1 %is_before to i32\n"
    "  %nearest = add i32 %passed, %carry\n"
    "  %distance = call i192 @llvm.abs.i192(i192 %fraction, i1 false)\n"
    "  %pieces = bitcast i192 %distance to <3 x i64>\n"
    "  %top = extractelement <3 x i64> %pieces, i32 2\n"
    "  %middle = extractelement <3 x i64> %pieces, i32 1\n"
    "  %top_53 = and i64 %top, -2048\n"
    "  %top_11 = and i64 %top, 2047\n"
    "  %high = uitofp i64 %top_53 to double\n"
    "  %low_whole = uitofp i64 %top_11 to double\n"
    "  %low_rest = uitofp i64 %middle to double\n"
    "  %low = call double @llvm.fma.f64(double %low_rest, double 0x3BF0000000000000,\n"
    "                                   double %low_whole)\n"
    /* Times pi / 2^65, in two parts. */
    "  %small = fmul double %low, 0x3BF921FB54442D18\n"
    "  %tail = call double @llvm.fma.f64(double %high, double 0x3891A62633145C07, double %small)\n"
    "  %angle = call double @llvm.fma.f64(double %high, double 0x3BF921FB54442D18, double %tail)\n"
    "  %is_negative = fcmp olt double %x, 0.0\n"
    "  %goes_back = xor i1 %is_negative, %is_before\n"
    "  %back = fneg double %angle\n"
    "  %signed_angle = select i1 %goes_back, double %back, double %angle\n"
    "  %opposite = sub i32 0, %nearest\n"
    "  %signed_quarters = select i1 %is_negative, i32 %opposite, i32 %nearest\n"
    "  %nan_if_infinite = fsub double %x, %x\n"
    "  %rest = fadd double %signed_angle, %nan_if_infinite\n"
    "  br label %reduced\n"
    "reduced:\n"
    "  %r = phi double [%x, %start], [%rest, %reduce]\n"
    "  %turned = phi i32 [0, %start], [%signed_quarters, %reduce]\n"
    "  %quadrant = add i32 %turned, %phase\n"
    "  %is_cosine = trunc i32 %quadrant to i1\n"
    "  %last = select i1 %is_cosine, double 19.0, double 20.0\n"
    "  %z = fmul double %r, %r\n"
    "  br label %series\n"
    /* Taylor's, from its last term: 1 - z / (k (k + 1)) * (1 - ...) */
    "series:\n"
    "  %k = phi double [%last, %reduced], [%next_k, %series]\n"
    "  %inner = phi double [1.0, %reduced], [%outer, %series]\n"
    "  %minus_k = fneg double %k\n"
    "  %divisor = call double @llvm.fma.f64(double %minus_k, double %k, double %minus_k)\n"
    "  %ratio = fdiv double %z, %divisor\n"
    "  %outer = call double @llvm.fma.f64(double %ratio, double %inner, double 1.0)\n"
    "  %next_k = fsub double %k, 2.0\n"
    "  %goes_on = fcmp ogt double %next_k, 0.0\n"
    "  br i1 %goes_on, label %series, label %done\n"
    "done:\n"
    "  %sine = fmul double %r, %outer\n"
    "  %value = select i1 %is_cosine, double %outer, double %sine\n"
    "  %half_turn = and i32 %quadrant, 2\n"
    "  %flips = icmp ne i32 %half_turn, 0\n"
    "  %flipped = fneg double %value\n"
    "  %result = select i1 %flips, double %flipped, double %value\n"
    "  ret double %result\n"
    "}\n";

typedef struct Routine {
    const char *name, *text;
} Routine;

static const Routine routines[] = {{OWN_PREFIX "$fmod", fmod_text},
                                   {OWN_PREFIX "$wave", wave_text}};

LLVMValueRef ptx_call_library(Emitter *emitter, const Node *node)
{
    LLVMValueRef *operands = emit_operands(emitter, node);
    for (size_t i = 0; i < node->count; i++)
        operands[i] = emit_cast(emitter, KIND_F64, node->type, operands[i]);
    unsigned count = node->type.lanes;
    LLVMValueRef *results = ARENA_NEW(emitter->arena, LLVMValueRef, count);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef lane = constant_i64(emitter, i);
        LLVMValueRef x = lane_of(emitter, operands[0], lane);
        LLVMValueRef second = node->op == OP_MOD ? lane_of(emitter, operands[1], lane)
                                                 : constant_i32(emitter, node->op == OP_COS);
        results[i] = call_by_name(emitter, routines[node->op != OP_MOD].name, LLVMTypeOf(x),
                                  VALUES(x, second));
    }
    return emit_cast(emitter, node->type.kind, type_of(KIND_F64, count),
                     join_lanes(emitter, count, results));
}

static void link_routine(Emitter *emitter, const Routine *routine)
{
    LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRange(
        routine->text, strlen(routine->text), routine->name, true);
    LLVMModuleRef module = NULL;
    char *message = NULL;
    if (LLVMParseIRInContext(emitter->context, text, &module, &message)) {
        diagnose(emitter->gpu->diagnostics, SEVERITY_ERROR, (Span){0}, "LLVM failed: %s",
                 take_message(emitter->arena, message));
        return;
    }
    LLVMSetDataLayout(module, LLVMGetDataLayoutStr(emitter->module));
    LLVMLinkModules2(emitter->module, module);
    LLVMSetLinkage(LLVMGetNamedFunction(emitter->module, routine->name), LLVMInternalLinkage);
}

void ptx_link_library(Emitter *emitter)
{
    /* The parser needs names. */
    LLVMContextSetDiscardValueNames(emitter->context, false);
    for (size_t i = 0; i < COUNT_OF(routines); i++)
        if (LLVMGetNamedFunction(emitter->module, routines[i].name))
            link_routine(emitter, &routines[i]);
    LLVMContextSetDiscardValueNames(emitter->context, true);
}
