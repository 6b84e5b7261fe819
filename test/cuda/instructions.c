/* Reads one instruction. What the tables here do not list is an error. */
#include "parser.h"

#include <stdio.h>
#include <string.h>

#define ROUND "rn rz rm rp ftz sat "
#define COMPARE "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan and or xor ftz"
#define ORDER "weak volatile relaxed acquire release acq_rel sc cta gpu gl sys "
#define CACHE                                                                               \
    "ca cg cs lu cv wb wt L1::evict_normal L1::evict_first L1::evict_last L1::no_allocate " \
    "L2::64B L2::128B L2::256B "
#define SPACES "global shared shared::cta local param const "
#define ATOMIC ORDER "global shared shared::cta add min max inc dec and or xor exch cas noftz"

typedef struct {
    const char *name;
    Op op;
    bool has_result;
    int fewest_inputs, most_inputs;
    const char *kinds, *modifiers;
} Form;

static const Form forms[] = {
    {"mov", OP_MOV, true, 1, 4, "busfp", ""},
    {"selp", OP_SELP, true, 3, 3, "busf", ""},
    {"add", OP_ADD, true, 2, 2, "usfh", ROUND "cc"},
    {"sub", OP_SUB, true, 2, 2, "usfh", ROUND "cc"},
    {"addc", OP_ADDC, true, 2, 2, "us", "cc"},
    {"subc", OP_SUBC, true, 2, 2, "us", "cc"},
    {"mul", OP_MUL, true, 2, 2, "usfh", ROUND "lo hi wide"},
    {"mul24", OP_MUL24, true, 2, 2, "us", "lo"},
    {"mad", OP_MAD, true, 3, 3, "usf", ROUND "lo hi wide"},
    {"fma", OP_MAD, true, 3, 3, "fh", ROUND "relu"},
    {"div", OP_DIV, true, 2, 2, "usf", ROUND "approx full"},
    {"rem", OP_REM, true, 2, 2, "us", ""},
    {"abs", OP_ABS, true, 1, 1, "sfh", "ftz"},
    {"neg", OP_NEG, true, 1, 1, "sfh", "ftz"},
    {"min", OP_MIN, true, 2, 2, "usfh", "ftz NaN"},
    {"max", OP_MAX, true, 2, 2, "usfh", "ftz NaN"},
    {"and", OP_AND, true, 2, 2, "bp", ""},
    {"or", OP_OR, true, 2, 2, "bp", ""},
    {"xor", OP_XOR, true, 2, 2, "bp", ""},
    {"not", OP_NOT, true, 1, 1, "bp", ""},
    {"shl", OP_SHL, true, 2, 2, "b", ""},
    {"shr", OP_SHR, true, 2, 2, "bus", ""},
    {"shf", OP_SHF, true, 3, 3, "b", "l r clamp wrap"},
    {"popc", OP_POPC, true, 1, 1, "b", ""},
    {"clz", OP_CLZ, true, 1, 1, "b", ""},
    {"brev", OP_BREV, true, 1, 1, "b", ""},
    {"bfind", OP_BFIND, true, 1, 1, "us", "shiftamt"},
    {"bfe", OP_BFE, true, 3, 3, "us", ""},
    {"bfi", OP_BFI, true, 4, 4, "b", ""},
    {"prmt", OP_PRMT, true, 3, 3, "b", ""},
    {"lop3", OP_LOP3, true, 4, 4, "b", ""},
    {"dp4a", OP_DP4A, true, 3, 3, "us", ""},
    {"copysign", OP_COPYSIGN, true, 2, 2, "f", ""},
    {"testp", OP_TESTP, true, 1, 1, "f", "finite infinite number notanumber normal subnormal"},
    {"set", OP_SET, true, 2, 3, "busfh", COMPARE},
    {"setp", OP_SETP, true, 2, 3, "busfh", COMPARE},
    {"cvt", OP_CVT, true, 1, 2, "usfh", ROUND "rni rzi rmi rpi relu"},
    {"cvta", OP_CVTA, true, 1, 1, "u", SPACES "to"},
    {"sqrt", OP_SQRT, true, 1, 1, "f", ROUND "approx"},
    {"rcp", OP_RCP, true, 1, 1, "f", ROUND "approx"},
    {"rsqrt", OP_RSQRT, true, 1, 1, "f", "approx ftz"},
    {"ex2", OP_EX2, true, 1, 1, "fh", "approx ftz"},
    {"lg2", OP_LG2, true, 1, 1, "f", "approx ftz"},
    {"sin", OP_SIN, true, 1, 1, "f", "approx ftz"},
    {"cos", OP_COS, true, 1, 1, "f", "approx ftz"},
    {"tanh", OP_TANH, true, 1, 1, "fh", "approx"},
    {"activemask", OP_ACTIVEMASK, true, 0, 0, "b", ""},
    {"fence", OP_FENCE, false, 0, 0, "", ORDER},
    {"membar", OP_FENCE, false, 0, 0, "", ORDER},
    {"ld", OP_LD, true, 1, 1, "busf", SPACES ORDER CACHE "v2 v4 nc"},
    {"ldu", OP_LD, true, 1, 1, "busf", "global v2 v4"},
    {"st", OP_ST, false, 2, 5, "busf", SPACES ORDER CACHE "v2 v4"},
    {"atom", OP_ATOM, true, 2, 3, "busfh", ATOMIC},
    {"red", OP_ATOM, false, 2, 2, "busfh", ATOMIC},
    {"shfl.sync", OP_SHFL, true, 4, 4, "b", "up down bfly idx"},
    {"vote.sync", OP_VOTE, true, 2, 2, "bp", "all any uni ballot"},
    {"redux.sync", OP_REDUX, true, 2, 2, "bus", "add min max and or xor"},
    {"bar.warp.sync", OP_WARP_BARRIER, false, 1, 1, "", ""},
    {"bar.sync", OP_BARRIER, false, 1, 1, "", ""},
    {"barrier.sync", OP_BARRIER, false, 1, 2, "", "aligned"},
    {"bra", OP_BRA, false, 0, 0, "", "uni"},
    {"call", OP_CALL, false, 0, 0, "", "uni"},
    {"ret", OP_RET, false, 0, 0, "", "uni"},
    {"exit", OP_EXIT, false, 0, 0, "", ""},
    {"trap", OP_TRAP, false, 0, 0, "", ""},
};

/* A modifier that a form allows and that is not here makes no difference to the simulator. */
#define M(name, field, value) {name, offsetof(Instruction, field), value}
/* clang-format off */
static const struct {
    const char *name;
    size_t field;
    uint16_t value;
} modifiers[] = {
    M("rz", rounding, TO_ZERO), M("rm", rounding, DOWNWARD), M("rp", rounding, UPWARD),
    M("rni", rounding, TO_INTEGER), M("rzi", rounding, TO_INTEGER | TO_ZERO),
    M("rmi", rounding, TO_INTEGER | DOWNWARD), M("rpi", rounding, TO_INTEGER | UPWARD),
    M("global", space, GLOBAL), M("const", space, CONSTANT), M("shared", space, SHARED),
    M("shared::cta", space, SHARED), M("local", space, LOCAL), M("param", space, PARAMETER),
    M("v2", vector, 2), M("v4", vector, 4),
    M("ftz", flags, FLUSH), M("sat", flags, SATURATE), M("relu", flags, RELU),
    M("NaN", flags, KEEP_NAN), M("approx", flags, APPROXIMATE), M("full", flags, FULL),
    M("cc", flags, CARRY), M("clamp", flags, CLAMP), M("to", flags, FROM_GENERIC),
    M("shiftamt", flags, SHIFT_AMOUNT), M("aligned", flags, ALIGNED),
    M("eq", variant, EQUAL), M("ne", variant, LESS | GREATER), M("lt", variant, LESS),
    M("le", variant, LESS | EQUAL), M("gt", variant, GREATER), M("ge", variant, GREATER | EQUAL),
    M("lo", variant, LOW), M("ls", variant, LESS | EQUAL), M("hi", variant, HIGH),
    M("hs", variant, GREATER | EQUAL), M("equ", variant, UNORDERED | EQUAL),
    M("neu", variant, UNORDERED | LESS | GREATER), M("ltu", variant, UNORDERED | LESS),
    M("leu", variant, UNORDERED | LESS | EQUAL), M("gtu", variant, UNORDERED | GREATER),
    M("geu", variant, UNORDERED | GREATER | EQUAL), M("num", variant, LESS | EQUAL | GREATER),
    M("nan", variant, UNORDERED), M("finite", variant, IS_ZERO | IS_SUBNORMAL | IS_NORMAL),
    M("infinite", variant, IS_INFINITE), M("number", variant, IS_NAN - 1),
    M("notanumber", variant, IS_NAN), M("normal", variant, IS_ZERO | IS_NORMAL),
    M("subnormal", variant, IS_SUBNORMAL), M("wide", variant, WIDE), M("up", variant, UP),
    M("down", variant, DOWN), M("bfly", variant, BUTTERFLY), M("idx", variant, INDEXED),
    M("all", variant, ALL), M("any", variant, ANY), M("uni", variant, UNIFORM),
    M("ballot", variant, BALLOT), M("l", variant, LEFT), M("r", variant, RIGHT),
    M("add", combine, OP_ADD), M("min", combine, OP_MIN), M("max", combine, OP_MAX),
    M("and", combine, OP_AND), M("or", combine, OP_OR), M("xor", combine, OP_XOR),
    M("inc", combine, OP_INC), M("dec", combine, OP_DEC), M("exch", combine, OP_EXCH),
    M("cas", combine, OP_CAS),
};
/* clang-format on */

static bool lists(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *s = words; (s = strstr(s, word)); s++)
        if ((s == words || s[-1] == ' ') && (!s[length] || s[length] == ' '))
            return true;
    return false;
}

static bool apply_suffix(Instruction *in, const Form *form, const char *word)
{
    Type type;
    if (type_named(word, &type)) {
        if (!in->type.kind)
            in->type = type;
        in->source = type;
        bool has_integer_pairs = form->op == OP_ADD || form->op == OP_MIN || form->op == OP_MAX;
        return strchr(form->kinds, type.kind) &&
               (!type.pair || is_float(type) || has_integer_pairs);
    }
    for (size_t i = 0; i < COUNT(modifiers); i++)
        if (!strcmp(word, modifiers[i].name))
            *(uint16_t *)((char *)in + modifiers[i].field) |= modifiers[i].value;
    return lists(form->modifiers, word);
}

static const Form *decode_name(Parser *p, Instruction *in)
{
    for (const Form *form = forms; form < forms + COUNT(forms); form++) {
        size_t length = strlen(form->name);
        if (strncmp(in->name, form->name, length) != 0 || !strchr(".", in->name[length]))
            continue;
        char suffixes[sizeof p->token], *rest = suffixes, *word;
        snprintf(suffixes, sizeof suffixes, "%s", in->name + length);
        bool known = true;
        while ((word = strtok_r(rest, ".", &rest)))
            known &= apply_suffix(in, form, word);
        in->op = form->op;
        if (!strcmp(form->name, "bar.sync"))
            in->flags |= ALIGNED;
        if (known && (in->type.kind || !*form->kinds))
            return form;
    }
    reject(p, "unknown instruction '%s'", in->name);
}

static Operand take_operand(Parser *p, Instruction *in, Type type)
{
    if (at_number(p))
        return (Operand){.constant = take_number(p, type)};
    if (accept(p, "WARP_SZ"))
        return (Operand){.constant = WARP};
    Operand operand = {.constant = accept(p, "!")};
    Symbol symbol = take_symbol(p);
    if (symbol.space == REGISTER)
        operand.reg = (int)symbol.extent.address;
    else
        operand.constant = symbol.extent.address;
    if (symbol.space == SHARED)
        in->shared_slot = (int)(operand.constant >> SLOT_BITS);
    if (accept(p, "+"))
        operand.constant += take_integer(p);
    /* A variable's name in a generic access stands for its generic address. */
    if (in->op >= OP_LD && in->space == GENERIC && symbol.space >= SHARED && !operand.reg)
        operand.constant += GENERIC_WINDOW(symbol.space);
    return operand;
}

static void parse_outputs(Parser *p, Instruction *in)
{
    bool list = accept(p, "{");
    do {
        Symbol symbol = take_symbol(p);
        if (symbol.space != REGISTER || in->outputs == COUNT(in->out))
            reject(p, "wrong destination for '%s'", in->name);
        in->out[in->outputs++] = (int)symbol.extent.address;
    } while (accept(p, list ? "," : "|"));
    if (list)
        expect(p, "}");
}

static void parse_inputs(Parser *p, Instruction *in)
{
    const char *closer = accept(p, "{") ? "}" : accept(p, "[") ? "]" : NULL;
    do {
        if (in->inputs == COUNT(in->in))
            reject(p, "too many operands for '%s'", in->name);
        in->in[in->inputs++] = take_operand(p, in, in->source);
    } while (closer && accept(p, ","));
    if (closer)
        expect(p, closer);
}

static Extents parse_arguments(Parser *p)
{
    Extents list = {0};
    expect(p, "(");
    while (!accept(p, ")")) {
        Symbol symbol = take_symbol(p);
        if (symbol.space != PARAMETER || symbol.extent.address >= PARAMETER_BASE)
            reject(p, "the simulator's calls pass only .param variables of the caller");
        APPEND(p->module, list.items, list.count, symbol.extent);
        accept(p, ",");
    }
    return list;
}

static void parse_call(Parser *p, Instruction *in)
{
    if (at(p, "(")) {
        in->results = parse_arguments(p);
        expect(p, ",");
    }
    const char *name = take_name(p);
    in->callee = find_function(p->module, name);
    if (!in->callee || in->callee->is_kernel)
        reject(p, "'%s' is not a device function declared before this call", name);
    if (accept(p, ","))
        in->arguments = parse_arguments(p);
}

/* The oldest chip that has an instruction, where that is newer than sm_75. */
static int chip_needed(const Instruction *in)
{
    bool brain = in->type.kind == BRAIN_FLOAT || in->source.kind == BRAIN_FLOAT;
    bool extremum = in->op == OP_MIN || in->op == OP_MAX;
    bool with_f32 = in->op == OP_CVT && ((in->type.kind == FLOAT && in->type.bits == 32) ||
                                         (in->source.kind == FLOAT && in->source.bits == 32));
    if (brain && !extremum && !with_f32 && in->op != OP_MAD && in->op != OP_ABS && in->op != OP_NEG)
        return 90;
    if (in->type.pair && !is_float(in->type))
        return 90;
    bool ampere = brain || in->op == OP_REDUX || in->flags & (KEEP_NAN | RELU) ||
                  (extremum && in->type.kind == FLOAT && in->type.bits == 16) ||
                  (in->op == OP_CVT && in->type.pair);
    return ampere ? 80 : 0;
}

void parse_instruction(Parser *p, Instruction *in)
{
    in->guard = accept(p, "@") ? take_operand(p, in, in->type) : (Operand){.constant = 1};
    in->name = take_name(p);
    const Form *form = decode_name(p, in);
    if (p->module->chip < chip_needed(in))
        reject(p, "'%s' needs sm_%d", in->name, chip_needed(in));
    if (!in->vector)
        in->vector = 1;
    if (in->op == OP_BRA)
        in->label = take_name(p);
    else if (in->op == OP_CALL)
        parse_call(p, in);
    else if (form->has_result)
        parse_outputs(p, in);
    else if (!at(p, ";"))
        parse_inputs(p, in);
    while (accept(p, ","))
        parse_inputs(p, in);
    if (in->inputs < form->fewest_inputs || in->inputs > form->most_inputs ||
        (in->op == OP_LD && in->outputs != in->vector) ||
        (in->op == OP_ST && in->inputs != 1 + in->vector) || in->vector * in->type.bits > 128)
        reject(p, "wrong operands for '%s'", in->name);
    expect(p, ";");
}
