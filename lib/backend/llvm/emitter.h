/* Turns low IR into an LLVM module: the state, and what the emitter's files offer each other.
 *
 * A bool is an i1 in registers and a byte in memory, f16 and bf16 are their bits, and a handle is a
 * pointer. No value is ever poison or undef, and no flag promises that arithmetic does not wrap. */
#ifndef TIRC_BACKEND_LLVM_EMITTER_H
#define TIRC_BACKEND_LLVM_EMITTER_H

#include "backend/describe.h"
#include "backend/llvm/calls.h"
#include "backend/llvm/machine.h"
#include "backend/llvm/plugin.h"

#include <llvm-c/Core.h>

#define RUNTIME_PREFIX "tirc_native_"

/* Expands to the count and the array that the emitter's functions take. */
#define VALUES(...)                                                                \
    sizeof((LLVMValueRef[]){__VA_ARGS__}) / sizeof(LLVMValueRef), (LLVMValueRef[]) \
    {                                                                              \
        __VA_ARGS__                                                                \
    }

/* The heap buffers that are live, newest first. */
typedef struct Allocation {
    const Var *buffer; /* or NULL for `count` addresses, some null, at `offset` in the record */
    uint64_t offset, count;
    struct Allocation *older;
    LLVMBasicBlockRef unwind; /* releases this and the older ones, then fails; made on demand */
} Allocation;

typedef struct Loop {
    LLVMBasicBlockRef next, done;
    const Allocation *outside;
} Loop;

/* The function being emitted. */
typedef struct Frame {
    LLVMValueRef function;
    const char *name;      /* in the source */
    LLVMMetadataRef scope; /* NULL if it gets no lines */
    const Source *file;    /* the scope's */
    const FunctionFacts *facts;
    LLVMValueRef call;  /* the NativeCall */
    LLVMValueRef depth; /* of calls, counting this one */
    LLVMValueRef scratch;
    LLVMBasicBlockRef prologue; /* where stack memory is reserved */
    LLVMBasicBlockRef failed;   /* returns -1; made on demand */
    Allocation *live;
    const Loop *loop;
    bool streams;               /* inside a loop whose stores may bypass the caches */
    struct PieceRecord *record; /* NULL unless it is a piece, or has pieces */
    LLVMValueRef record_address;
    Map at_hand; /* values in the record that this function need not load, and copies of `var`s */
    bool is_piece;
} Frame;

typedef struct Emitter {
    Arena *arena;
    const Target *target;
    const Machine *machine;
    CallGraph calls;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    LLVMTypeRef i32, i64, pointer, nothing;
    Map values;             /* by Var or Function; a `var` and a buffer are addresses */
    Map strings;            /* by text */
    Map entries;            /* export.c's, by name */
    const char *suffix;     /* tells this version's functions from the others' */
    LLVMDIBuilderRef lines; /* NULL without -g, as are the next two */
    const Source *source;
    const char *folder;
    Frame frame;
    struct Gpu *gpu; /* NULL unless it emits PTX: see ptx/ptx.h */
} Emitter;

/* Where the builder is, for going on there after code has been put elsewhere. */
typedef struct Bookmark {
    LLVMBasicBlockRef block;
    LLVMMetadataRef location;
} Bookmark;

/* build.c: types, constants, blocks and calls. */
LLVMTypeRef register_type(Emitter *emitter, Type type);
LLVMTypeRef memory_type(Emitter *emitter, Type type);
LLVMTypeRef with_lanes(LLVMTypeRef element, unsigned lanes);
LLVMValueRef constant(Emitter *emitter, Type type, Scalar value);
LLVMValueRef constant_i32(Emitter *emitter, int64_t value);
LLVMValueRef constant_i64(Emitter *emitter, int64_t value);
LLVMValueRef constant_string(Emitter *emitter, const char *text);
LLVMValueRef constant_address(Emitter *emitter, const char *name, LLVMValueRef contents);
LLVMValueRef byte_address(Emitter *emitter, LLVMValueRef base, size_t bytes);
Bookmark bookmark(const Emitter *emitter);
void go_back_to(Emitter *emitter, Bookmark place);
LLVMValueRef reserve_stack(Emitter *emitter, LLVMTypeRef type, const char *name);
LLVMValueRef scratch_memory(Emitter *emitter, size_t bytes);
LLVMValueRef words_in_scratch(Emitter *emitter, size_t count, LLVMValueRef *words);
LLVMBasicBlockRef new_block(Emitter *emitter, const char *name);
void enter_block(Emitter *emitter, LLVMBasicBlockRef block);
LLVMAttributeRef attribute(Emitter *emitter, const char *name, uint64_t value);
void add_call_attribute(Emitter *emitter, LLVMValueRef call, const char *name);
void mark_pure(Emitter *emitter, LLVMValueRef call);
void set_metadata(Emitter *emitter, LLVMValueRef instruction, const char *kind, size_t count,
                  LLVMMetadataRef *parts);
LLVMValueRef call_symbol(Emitter *emitter, const char *name, LLVMTypeRef result, bool is_variadic,
                         size_t count, LLVMValueRef *args);
LLVMValueRef call_by_name(Emitter *emitter, const char *name, LLVMTypeRef result, size_t count,
                          LLVMValueRef *args);
LLVMValueRef call_overloaded(Emitter *emitter, const char *name, LLVMTypeRef first,
                             LLVMTypeRef second, size_t count, LLVMValueRef *args);
LLVMValueRef call_intrinsic(Emitter *emitter, const char *name, size_t count, LLVMValueRef *args);
/* The same integer, through empty assembly that hides where it came from. It has a register's
 * width: 64 bits on a CPU, and 16 or 32 in PTX. */
LLVMValueRef made_opaque(Emitter *emitter, LLVMValueRef value);

/* arithmetic.c. Integer divisors are not 0. */
LLVMValueRef emit_operation(Emitter *emitter, Op op, Type type, LLVMValueRef *operands);

/* cast.c */
LLVMValueRef emit_cast(Emitter *emitter, Kind to, Type from, LLVMValueRef value);
LLVMValueRef emit_reinterpret(Emitter *emitter, Kind to, Type from, LLVMValueRef value);
LLVMValueRef to_memory(Emitter *emitter, Type type, LLVMValueRef value);
LLVMValueRef from_memory(Emitter *emitter, Type type, LLVMValueRef value);
LLVMValueRef to_scalar(Emitter *emitter, Kind kind, LLVMValueRef value);
LLVMValueRef from_scalar(Emitter *emitter, Kind kind, LLVMValueRef scalar);

/* lanes.c. A scalar counts as one lane. */
LLVMValueRef as_vector(Emitter *emitter, LLVMValueRef value);
LLVMValueRef lane_of(Emitter *emitter, LLVMValueRef value, LLVMValueRef lane);
LLVMValueRef join_lanes(Emitter *emitter, size_t count, LLVMValueRef *lanes);
LLVMValueRef pick_lanes(Emitter *emitter, LLVMValueRef first, LLVMValueRef second, unsigned count,
                        const unsigned *picks);
LLVMValueRef any_lane(Emitter *emitter, LLVMValueRef mask);
LLVMValueRef first_true_lane(Emitter *emitter, LLVMValueRef mask);
LLVMValueRef add_neighbours(Emitter *emitter, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef emit_across_lanes(Emitter *emitter, const Node *node, LLVMValueRef *operands);

/* access.c */
LLVMValueRef element_address(Emitter *emitter, Kind kind, LLVMValueRef base, LLVMValueRef offset);
LLVMValueRef load_from(Emitter *emitter, Type type, LLVMValueRef address);
void store_to(Emitter *emitter, Type type, LLVMValueRef address, LLVMValueRef value);
LLVMValueRef emit_flat_access(Emitter *emitter, const Node *node);

/* atomic.c */
LLVMValueRef retry_until_swapped(Emitter *emitter, const Node *node, LLVMValueRef address,
                                 LLVMValueRef value);
LLVMValueRef emit_atomic(Emitter *emitter, const Node *node, LLVMValueRef *operands);

/* outside.c: raw memory, packed functions and externs. */
LLVMValueRef emit_outside(Emitter *emitter, const Node *node, LLVMValueRef *operands);
LLVMValueRef emit_packed_call(Emitter *emitter, const Node *node);
LLVMValueRef emit_extern_call(Emitter *emitter, const Function *callee, LLVMValueRef *operands);

/* failure.c. Between begin_failure and end_failure goes the cold code that writes the message. */
void mark_unlikely(Emitter *emitter, LLVMValueRef branch); /* to go to its first block */
LLVMBasicBlockRef begin_failure(Emitter *emitter, LLVMValueRef fails);
void end_failure(Emitter *emitter, Span span, LLVMBasicBlockRef otherwise);
void check_status(Emitter *emitter, Span span, LLVMValueRef status);
void check_divisor(Emitter *emitter, const Node *division, LLVMValueRef divisor);
void check_subscript(Emitter *emitter, const Node *checked, LLVMValueRef *operands);
void check_depth(Emitter *emitter, Span span, LLVMValueRef depth, uint64_t stack_bytes);
void emit_assert(Emitter *emitter, const Node *node);

/* storage.c */
void emit_alloc(Emitter *emitter, const Node *node);
void emit_free(Emitter *emitter, const Var *buffer);
LLVMValueRef emit_stack_records(Emitter *emitter, const Node *node);
void clear_on_entry(Emitter *emitter, LLVMValueRef memory, uint64_t bytes, unsigned alignment);
void release_newer_than(Emitter *emitter, const Allocation *kept);
LLVMBasicBlockRef unwind_block(Emitter *emitter);

/* expression.c */
void branch_on(Emitter *emitter, const Node *condition, LLVMValueRef holds, LLVMBasicBlockRef then,
               LLVMBasicBlockRef otherwise);
LLVMValueRef emit_expression(Emitter *emitter, const Node *node);
LLVMValueRef *emit_operands(Emitter *emitter, const Node *node);

/* statement.c. emit_iterations runs a loop's body at least once, until its counter is `final`. */
void bind_variable(Emitter *emitter, const Var *var, LLVMValueRef value);
void emit_loop_body(Emitter *emitter, const Loop *loop, const Node *body);
void emit_iterations(Emitter *emitter, const Node *node, LLVMValueRef first, LLVMValueRef final,
                     LLVMValueRef step);
void jump_out(Emitter *emitter, Op jump, LLVMValueRef result);
void emit_statement(Emitter *emitter, const Node *node);

/* pieces.c. open_record and close_record stand around all of a function's code, if it may be cut.
 */
bool will_be_cut(const Node *code);
void open_record(Emitter *emitter, const Node *code);
void close_record(Emitter *emitter);
bool emit_in_pieces(Emitter *emitter, const Node *block); /* false if it is short */
bool can_lend(const Emitter *emitter, const Var *var);    /* to one that borrows this record */
void borrow_record(Emitter *emitter, const struct PieceRecord *lender, LLVMValueRef address);
void leave_piece(Emitter *emitter, Op jump, LLVMValueRef result);
LLVMValueRef record_at(Emitter *emitter, uint64_t offset);
LLVMValueRef reserve_in_record(Emitter *emitter, uint64_t bytes, unsigned alignment);
bool bind_in_record(Emitter *emitter, const Var *var, LLVMValueRef value); /* if it belongs there */
LLVMValueRef value_of(Emitter *emitter, const Var *var); /* for a `var`, its address */
bool outlives_piece(const Emitter *emitter, const Var *buffer);
void forget_buffer(Emitter *emitter, const Var *buffer); /* such a one, once it is released */

/* long_blocks.c: for a CPU, the last step before code is generated. */
void cut_long_blocks(Emitter *emitter);

/* threads.c. `count` is unsigned, and not 0. */
bool runs_on_threads(Emitter *emitter, const Node *loop);
void emit_on_threads(Emitter *emitter, const Node *loop, LLVMValueRef start, LLVMValueRef count,
                     LLVMValueRef step);

/* function.c. A buffer's slot holds its address. */
Type slot_type(const Function *function, size_t slot);
void add_text_attribute(Emitter *emitter, LLVMValueRef function, const char *key, const char *text);
LLVMValueRef new_function(Emitter *emitter, const char *name, LLVMTypeRef type);
void begin_function(Emitter *emitter, LLVMValueRef function);
LLVMValueRef take_parameter(Emitter *emitter, unsigned position, const Var *var, const Node *code);
void emit_return(Emitter *emitter, int status, LLVMValueRef value);
LLVMValueRef emit_call(Emitter *emitter, const Function *callee, Span span, LLVMValueRef *operands);
void emit_module(Emitter *emitter, const Module *module);

/* export.c. Each version emits its entries, and then the exports lead to them. */
struct NativeVersion;
void emit_entry(Emitter *emitter, const Function *function);
void emit_exports(Emitter *emitter, const NativeRequest *request,
                  const struct NativeVersion *versions);

/* doors.c. `export` is a NativeExport, and `module` a NativeModule. */
void emit_packed_door(Emitter *emitter, const Function *function, LLVMValueRef export);
void emit_typed_door(Emitter *emitter, const Function *function, LLVMValueRef export);
void emit_ffi_door(Emitter *emitter, const Function *function, LLVMValueRef export,
                   bool has_device);
void emit_ffi_extras(Emitter *emitter, LLVMValueRef module);

/* shortcut.c. It gives the slots that TVM-FFI's arguments fill, or else jumps to `long_way`. */
bool has_shortcut(const Function *function);
LLVMValueRef emit_shortcut(Emitter *emitter, const Function *function, LLVMValueRef args,
                           LLVMValueRef count, LLVMBasicBlockRef long_way);

/* lines.c. begin_lines follows begin_function. move_to_line gives the location that it left. */
void open_lines(Emitter *emitter, const Source *source, bool is_optimized);
void close_lines(Emitter *emitter);
void begin_lines(Emitter *emitter, Span span);
LLVMMetadataRef move_to_line(Emitter *emitter, Span span);

/* extensions.c: NativeVersion.needs, for the emitter's machine. */
const char *extensions_needed(const Emitter *emitter);

#endif
