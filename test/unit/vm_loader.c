/* The VM against files that no compiler would write. */
#include "backend/stackvm/stackvm.h"
#include "svm.h"

#include <stdlib.h>

enum {
    X, /* the slots of @f(X: i32[n], Y: out i32[n]) -> i32 */
    Y,
    N,
    FIRST_LOCAL,
    LENGTH = 20
};

static const FormulaStep size_step = {STEP_SLOT, KIND_INDEX, N};
static const Formula size = {"n", &size_step, 1};
static const Parameter parameters[] = {{"X", &size, NULL, PASS_IN, KIND_I32, 1, 1},
                                       {"Y", &size, NULL, PASS_OUT, KIND_I32, 1, 1}};
static const char *const size_names[] = {"n"};
static const Signature signature = {"f", parameters, size_names, 2, 1, 1, 1, KIND_I32, 1};

#define INDEX(value) OF(CONST, INDEX, (uint64_t)(value))
#define FINISH OF(CONST, I32, 0), OF(RETURN, I32, )

static SvmFile file_of(const Bytecode *code, size_t count)
{
    return svm_from_functions(&(SvmFunction){signature, code, (uint32_t)count}, 1);
}

static void expect_refused(const char *reason, SvmFile file)
{
    TircError error;
    VmModule *module = vm_load(file.bytes, file.size, &error);
    free(file.bytes);
    ck_assert_msg(!module, "loaded a file that should be refused for: %s", reason);
    ASSERT_CONTAINS(error.message, reason);
}

#define REFUSED(reason, ...) expect_refused(reason, file_of(CODE(__VA_ARGS__)))

/* Y lies between guards that no program may change, and a sanitizer watches the ends of X. */
static int call(const VmModule *module, TircValue *result, TircError *error)
{
    int32_t *x = malloc(LENGTH * sizeof *x), y[3][LENGTH] = {0};
    for (int32_t i = 0; i < LENGTH; i++)
        x[i] = i;
    int64_t length = LENGTH;
    DLTensor tensors[] = {svm_tensor(KIND_I32, x, &length), svm_tensor(KIND_I32, y[1], &length)};
    TircValue args[] = {{TIRC_TENSOR, .as.tensor = &tensors[0]},
                        {TIRC_TENSOR, .as.tensor = &tensors[1]}};
    int status = vm_call(module, vm_entry(module), NULL, args, 2, result, error);
    const Signature *entry = vm_signature(module, vm_entry(module));
    bool may_write_x = entry->parameter_count > 0 && entry->parameters[0].passing != PASS_IN;
    bool intact = true;
    for (int32_t i = 0; i < LENGTH; i++)
        intact &= (may_write_x || x[i] == i) && y[0][i] == 0 && y[2][i] == 0;
    free(x);
    ck_assert(intact);
    return status;
}

/* `reason` is NULL if it should succeed. Gives the result. */
static int64_t expect_run(const char *reason, SvmFile file)
{
    VmModule *module = svm_must_load(file);
    TircValue result = {0};
    TircError error;
    int status = call(module, &result, &error);
    vm_unload(module);
    ck_assert_msg(status == (reason ? -1 : 0), "%s", reason ? reason : error.message);
    if (reason)
        ASSERT_CONTAINS(error.message, reason);
    return result.as.integer;
}

#define RUNS(reason, ...) expect_run(reason, file_of(CODE(__VA_ARGS__)))

START_TEST(damaged_files_are_refused)
{
    static const struct {
        size_t offset;
        uint8_t flip;
        const char *reason;
    } damages[] = {{1, 1, "magic number"},
                   {offsetof(SvmHeader, version), 3, "has version 2"},
                   {offsetof(SvmHeader, checksum), 1, "checksum is wrong"},
                   {sizeof(SvmHeader) + 4, 1, "checksum is wrong"}};
    for (size_t i = 0; i < COUNT_OF(damages); i++) {
        SvmFile file = file_of(CODE(FINISH));
        file.bytes[damages[i].offset] ^= damages[i].flip;
        expect_refused(damages[i].reason, file);
    }
    SvmFile whole = file_of(CODE(FINISH));
    for (size_t length = 1; length < whole.size; length++) {
        SvmFile part = {memcpy(malloc(length), whole.bytes, length), length};
        if (length >= sizeof(SvmHeader))
            svm_repair_checksum(part);
        expect_refused("invalid bytecode", part);
    }
    free(whole.bytes);
    SvmFunction twin = {signature, CODE(FINISH)};
    expect_refused("two functions are named '@f'",
                   svm_from_functions((SvmFunction[]){twin, twin}, 2));
}

static SvmFile with_section(uint8_t section, uint8_t length)
{
    SvmFile file = file_of(CODE(OF(CONST, I32, 7), OF(RETURN, I32, )));
    uint8_t bytes[] = {section, length, 0xFF}, *longer = malloc(file.size + sizeof bytes);
    memcpy(mempcpy(longer, file.bytes, file.size), bytes, sizeof bytes);
    free(file.bytes);
    file = (SvmFile){longer, file.size + sizeof bytes};
    svm_repair_checksum(file);
    return file;
}

START_TEST(only_optional_sections_are_skipped)
{
    ck_assert_int_eq(expect_run(NULL, with_section(SECTION_FIRST_OPTIONAL, 1)), 7);
    expect_refused("is unknown", with_section(SECTION_FIRST_OPTIONAL - 1, 1));
    expect_refused("out of order", with_section(SECTION_STRINGS, 1));
    expect_refused("runs past the end", with_section(SECTION_FIRST_OPTIONAL, 100));
}

START_TEST(types_are_verified)
{
    REFUSED("is out of range", TYPED(BC_COUNT, KIND_VOID, 1, ), FINISH);
    REFUSED("cannot have 2 immediates", OF(CONST, I32, 1, 2), FINISH);
    REFUSED("string 99 is out of range", DO(STRING, 99), FINISH);
    REFUSED("no vectors of handle", TYPED(BC_CONST, KIND_HANDLE, 4, 0), FINISH);
    REFUSED("cannot have the type void", DO(CONST, 0), FINISH);
    REFUSED("needs i32, but finds f32", OF(CONST, F32, 0), OF(RETURN, I32, ));
    REFUSED("needs i32, but finds f32", OF(CONST, F32, 0), OF(RETURN, F32, ));
    REFUSED("needs i32, but finds i32x4", TYPED(BC_CONST, KIND_I32, 4, 0), OF(RETURN, I32, ));
    REFUSED("cannot apply 'sqrt' to i32", OF(CONST, I32, 0), OF(APPLY, I32, SCALAR_SQRT), FINISH);
    REFUSED("cannot make handle from index", INDEX(64), OF(CAST, HANDLE, KIND_INDEX), FINISH);
    REFUSED("cannot make i32 from index", INDEX(64), OF(REINTERPRET, I32, KIND_INDEX), FINISH);
    REFUSED("needs handle, but finds index", INDEX(64), OF(LET, INDEX, 0),
            OF(GET, HANDLE, FIRST_LOCAL), FINISH);
    REFUSED("needs i32, but finds a writable buffer", OF(GET, I32, Y), OF(RETURN, I32, ));
    REFUSED("but finds a writable buffer", OF(CONST, I32, 0), OF(SET, I32, Y), FINISH);
    REFUSED("needs a writable buffer of i32, but finds a read-only", INDEX(0), OF(CONST, I32, 0),
            OF(STORE, I32, X, 0), FINISH);
    REFUSED("needs a writable buffer of i32, but finds a read-only", OF(GET, I32, X),
            OF(GET, I32, X), INDEX(0), OF(CALL, I32, 0), OF(RETURN, I32, ));
    REFUSED("needs a read-only buffer of i64", INDEX(0), OF(LOAD, I64, X, 0), FINISH);
    REFUSED("'alloc' did not open", OF(FREE, I32, Y), FINISH);
    REFUSED("lane that is not there", TYPED(BC_CONST, KIND_I32, 2, 0),
            TYPED(BC_SHUFFLE, KIND_I32, 2, 0, 2), FINISH);
    Bytecode widest = TYPED(BC_CONST, KIND_I32, MAX_LANES, 0);
    REFUSED("valid vector", widest, widest, TYPED(BC_CONCAT, KIND_I32, MAX_LANES, ), FINISH);
    REFUSED("malformed argument", DO(CALL_PACKED, 0, PACKED_STRING, 99), FINISH);
}

START_TEST(stacks_and_jumps_are_verified)
{
    Bytecode yes = OF(CONST, BOOL, 1);
    REFUSED("pops an empty stack", OF(RETURN, I32, ));
    REFUSED("leaves values on the stack", INDEX(1), FINISH);
    REFUSED("expects a stack depth of 0, but it is 1", INDEX(1), DO(CHECK_DEPTH, 0), FINISH);
    REFUSED("runs off the end", INDEX(1), OF(DROP, INDEX, ));
    REFUSED("a jump leaves its function", DO(JUMP, 3), FINISH);
    REFUSED("different stack", INDEX(1), DO(JUMP, 0), FINISH);
    REFUSED("different stack", yes, DO(JUMP_IF, 4), INDEX(64), DO(JUMP, 5), OF(CONST, HANDLE, 0),
            OF(DROP, HANDLE, ), FINISH);
    REFUSED("slot 3, which is not open", INDEX(1), OF(LET, INDEX, 0), DO(END, 1),
            OF(GET, INDEX, FIRST_LOCAL), FINISH);
    REFUSED("closes more slots", DO(END, 1), FINISH);
    REFUSED("jumps into the scope", DO(JUMP, 3), OF(CONST, I32, 1), OF(LET, I32, 0),
            OF(GET, I32, FIRST_LOCAL), OF(RETURN, I32, ));
    REFUSED("jumps into the scope", OF(CONST, I32, 1), OF(LET, I32, 0), DO(END, 1), DO(JUMP, 2));
    REFUSED("with values on the stack", INDEX(1), OF(ALLOC, I32, 0, 1), OF(GET, I32, FIRST_LOCAL),
            DO(JUMP, 6), DO(END, 1), DO(JUMP, 5), DO(JUMP, 6));
}

START_TEST(a_small_file_cannot_ask_for_a_large_translation)
{
    /* One deep stack goes to many instructions, each of which would move all of it. */
    enum {
        MANY = 100
    };
    Bytecode code[4 * MANY + 1], value = INDEX(1), yes = OF(CONST, BOOL, 1),
                                 fail = DO(FAIL, 0, MANY);
    uint64_t targets[MANY];
    for (size_t i = 0; i < MANY; i++) {
        targets[i] = 3 * MANY + 1 + i;
        code[i] = value;
        code[MANY + 2 * i] = yes;
        code[MANY + 2 * i + 1] = (Bytecode){BC_JUMP_IF, vm_type(KIND_VOID, 1), 1, &targets[i]};
        code[targets[i] - 1] = code[targets[i]] = fail;
    }
    expect_refused("pops too many values", file_of(code, COUNT_OF(code)));
}

START_TEST(accesses_stay_in_their_buffers)
{
    ck_assert_int_eq(RUNS(NULL, INDEX(19), OF(LOAD, I32, X, 0), OF(RETURN, I32, )), 19);
    RUNS("offset 20 is outside 'X'", INDEX(20), OF(LOAD, I32, X, 0), OF(RETURN, I32, ));
    RUNS("offset -1 is outside 'Y'", INDEX(-1), OF(CONST, I32, 1), OF(STORE, I32, Y, 0), FINISH);
    /* Bases and strides. In the last three, the offsets overflow. */
    static const int64_t ramps[][2] = {{5, 1},
                                       {-1, 1},
                                       {14, -1},
                                       {0, 2},
                                       {INT64_MAX - 3, 1},
                                       {0, (int64_t)(UINT64_MAX / 15 + 1)},
                                       {0, INT64_MIN}};
    for (size_t i = 0; i < COUNT_OF(ramps); i++) {
        Bytecode base = INDEX(ramps[i][0]), stride = INDEX(ramps[i][1]);
        Bytecode ones = TYPED(BC_CONST, KIND_I32, 16, 1), all = TYPED(BC_CONST, KIND_BOOL, 16, 1);
        RUNS("is outside 'X'", base, stride, TYPED(BC_LOAD_STRIDED, KIND_I32, 16, X, 0),
             TYPED(BC_DROP, KIND_I32, 16, ), FINISH);
        RUNS("is outside 'Y'", base, stride, ones, TYPED(BC_STORE_STRIDED, KIND_I32, 16, Y, 0),
             FINISH);
        RUNS("is outside 'Y'", base, stride, TYPED(BC_RAMP, KIND_INDEX, 16, ), ones, all,
             TYPED(BC_STORE, KIND_I32, 16, Y, 1), FINISH);
    }
    RUNS("offset 0 is outside 's'", INDEX(4), OF(ALLOC, I32, 0, 1), OF(FREE, I32, FIRST_LOCAL),
         OF(FREE, I32, FIRST_LOCAL), INDEX(0), OF(LOAD, I32, FIRST_LOCAL, 0), OF(RETURN, I32, ));
}

START_TEST(a_callee_gets_the_reach_and_not_the_size)
{
    Signature inner = signature;
    inner.name = "g";
    SvmFunction functions[] = {{inner, CODE(INDEX(20), OF(LOAD, I32, X, 0), OF(RETURN, I32, ))},
                               {signature, CODE(OF(GET, I32, X), OF(GET, I32, Y), INDEX(1000),
                                                OF(CALL, I32, 0), OF(RETURN, I32, ))}};
    expect_run("offset 20 is outside 'X'", svm_from_functions(functions, 2));
}

#define WIDE(opcode, ...) TYPED(BC_##opcode, KIND_I32, 64, __VA_ARGS__)

/* The callee's frame starts where the product is, while the sum still reads it. */
START_TEST(an_argument_does_not_overwrite_its_operands)
{
    const Parameter lanes = {"v", NULL, NULL, PASS_VALUE, KIND_I32, 0, 64};
    SvmFunction functions[] = {
        {{"g", &lanes, NULL, 1, 0, 1, 1, KIND_I32, 1},
         CODE(WIDE(GET, 0), WIDE(REDUCE, SCALAR_ADD), OF(RETURN, I32, ))},
        {signature, CODE(WIDE(CONST, 1), WIDE(CONST, 2), WIDE(CONST, 3), WIDE(APPLY, SCALAR_MUL),
                         WIDE(APPLY, SCALAR_ADD), OF(CALL, I32, 0), OF(RETURN, I32, ))}};
    ck_assert_int_eq(expect_run(NULL, svm_from_functions(functions, 2)), (1 + 2 * 3) * 64L);
}

START_TEST(a_loop_takes_its_end_before_it_steps)
{
    int64_t jumped = RUNS(NULL, INDEX(5), OF(LET, INDEX, 0), OF(GET, INDEX, FIRST_LOCAL), INDEX(-1),
                          DO(LOOP, 7, FIRST_LOCAL), FINISH, OF(CONST, I32, 1), OF(RETURN, I32, ));
    ck_assert_int_eq(jumped, 1);
}

START_TEST(fresh_memory_is_zero)
{
    /* The block is abandoned dirty, by a jump, and the allocator hands it out again. */
    ck_assert_int_eq(RUNS(NULL, INDEX(4), OF(ALLOC, I32, 0, 1), INDEX(3), OF(CONST, I32, 9),
                          OF(STORE, I32, FIRST_LOCAL, 0), DO(JUMP, 7), DO(END, 1), INDEX(4),
                          OF(ALLOC, I32, 0, 1), INDEX(3), OF(LOAD, I32, FIRST_LOCAL, 0),
                          OF(RETURN, I32, )),
                     0);
}

START_TEST(handles_cannot_be_forged)
{
    const char *raw = "the host does not allow";
    Bytecode drop = OF(DROP, HANDLE, ), null = OF(CONST, HANDLE, 0);
    RUNS(NULL, null, drop, DO(STRING, 0), drop, FINISH);
    RUNS(raw, OF(CONST, HANDLE, 64), drop, FINISH);
    RUNS(raw, INDEX(64), OF(REINTERPRET, HANDLE, KIND_INDEX), drop, FINISH);
    RUNS(raw, null, INDEX(64), DO(ADDRESS_ADD, ), drop, FINISH);
    RUNS(raw, INDEX(0), OF(ADDRESS_OF, I32, X), drop, FINISH);
    RUNS(raw, DO(STRING, 0), INDEX(0), OF(RAW_LOAD, I32, ), OF(RETURN, I32, ));
    RUNS(raw, INDEX(1), OF(ALLOC, HANDLE, 0, 1), INDEX(0), OF(LOAD, HANDLE, FIRST_LOCAL, 0), drop,
         FINISH);
}

static const char mutated_source[] =
    "func @half(v: i32x16) -> i32x16 { return v / 2; }\n"
    "func @at(X: i32[n], i: index) -> i32 { return i < n ? X[i] : -1; }\n"
    "func @f(X: i32[n], Y: out i32[n]) -> i32 {\n"
    "  alloc T: f32[n, 2];\n"
    "  let lanes = ramp(2, 1, 16);\n"
    "  var v = @half(X[lanes]) + flat_load(X, ramp(17, -1, 16));\n"
    "  if v > 9 { v = shuffle(v, 1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 11, 10, 13, 12, 15, 14); }\n"
    "  flat_store(Y, ramp(3, 1, 16), v);\n"
    "  T[lanes, 1] = sqrt(f32(v));\n"
    "  let h = device_alloc(1, 0, 8);\n"
    "  device_free(1, 0, h);\n"
    "  assert n > 3 && !is_null(h), \"n is {}\", n;\n"
    "  return reduce_sum(concat(v, v)) + @at(X, 4) + i32(T[3, 1]);\n"
    "}\n";

typedef struct Inspection {
    Loader loader;
    SvmFile file;
    bool may_loop;
} Inspection;

static void inspect(void *context)
{
    Inspection *inspection = context;
    Text listing = {.arena = inspection->loader.scratch};
    TircError error;
    ck_assert(stackvm_disassemble(inspection->file.bytes, inspection->file.size, &listing, &error));
    const SvmImage *image = &inspection->loader.image;
    svm_read(&inspection->loader, inspection->file.bytes, inspection->file.size);
    for (uint32_t i = 0; i < image->function_count; i++) {
        for (uint32_t at = 0; at < image->functions[i].count; at++) {
            const Bytecode *code = &image->functions[i].code[at];
            inspection->may_loop |= bytecode_jumps(code) && code->immediates[0] <= at;
        }
    }
}

START_TEST(mutants_are_refused_or_harmless)
{
    SvmFile original = svm_from_source(mutated_source);
    SvmFile file = {malloc(original.size), original.size};
    uint64_t random = 1;
    unsigned refused = 0, failed = 0, finished = 0;
    for (unsigned round = 0; round < 8000; round++) {
        memcpy(file.bytes, original.bytes, file.size);
        for (unsigned changes = 1 + round % 2; changes > 0; changes--) {
            uint64_t draw = svm_random(&random);
            uint8_t *byte =
                &file.bytes[sizeof(SvmHeader) + (draw >> 16) % (file.size - sizeof(SvmHeader))];
            *byte = (uint8_t)(draw & 0x300 ? *byte + draw % 5 - 2 : draw);
        }
        svm_repair_checksum(file);
        TircError error;
        TircValue result;
        Arena arena = {0};
        Inspection inspection = {{&arena, &arena, .error = &error}, file, false};
        VmModule *module = vm_load(file.bytes, file.size, &error);
        if (!module)
            refused++;
        else if (loader_run(&inspection.loader, inspect, &inspection) && !inspection.may_loop)
            *(call(module, &result, &error) == 0 ? &finished : &failed) += 1;
        vm_unload(module);
        arena_release(&arena);
    }
    free(file.bytes);
    free(original.bytes);
    ck_assert_msg(refused > 1000 && failed > 20 && finished > 500,
                  "%u refused, %u failed, %u finished", refused, failed, finished);
}

UNIT_TESTS("vm loader", damaged_files_are_refused, only_optional_sections_are_skipped,
           types_are_verified, stacks_and_jumps_are_verified,
           a_small_file_cannot_ask_for_a_large_translation, accesses_stay_in_their_buffers,
           a_callee_gets_the_reach_and_not_the_size, an_argument_does_not_overwrite_its_operands,
           a_loop_takes_its_end_before_it_steps, fresh_memory_is_zero, handles_cannot_be_forged,
           mutants_are_refused_or_harmless)
