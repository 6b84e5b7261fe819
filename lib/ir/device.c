#include "ir/device.h"

#include "ir/walk.h"

bool node_goes_outside(const Node *node)
{
    if (node->op == OP_CALL)
        return node->callee->kind == FUNCTION_EXTERN && !node->callee->is_pure;
    return node->op == OP_ADDRESS || node->op == OP_FLAT_ADDRESS ||
           (node->op >= OP_RAW_LOAD && node->op <= OP_CALL_PACKED_RAW &&
            (op_info(node->op).effects & EFFECT_OPAQUE));
}

static unsigned own_traits(const Node *node)
{
    enum {
        PLACED = TRAIT_ASKS | TRAIT_PLACED,
        GROUP = PLACED | TRAIT_SEES_GROUPS,
        TEAM = GROUP | TRAIT_COOPERATES
    };
    if (node->op == OP_BARRIER || (node->op == OP_ALLOC && node->choice == SPACE_SHARED) ||
        (node->op == OP_PART && node->choice == MAPPING_GROUPS))
        return TEAM;
    if (node->op >= OP_SUBGROUP_SIZE && node->op <= OP_SUBGROUP_ALL)
        return TEAM | TRAIT_SUBGROUPS;
    if (op_asks_dimension(node->op))
        return node->op >= OP_LOCAL_ID ? GROUP : PLACED;
    if (node->op == OP_INVOKE)
        return TEAM | TRAIT_SUBGROUPS | TRAIT_INVOKES;
    if (node->op == OP_PART || (node->op == OP_ALLOC && node->choice == SPACE_PRIVATE))
        return TRAIT_ASKS;
    return node->op == OP_LAUNCH ? TRAIT_LAUNCHES : node_goes_outside(node) ? TRAIT_OUTSIDE : 0;
}

/* A bound loop will be a kernel, so the host's code may say where its buffers will be. */
static bool has_no_trait_but_spaces(const Map *traits, const Node *code)
{
    if (code->op == OP_CALL ? map_count(traits, code->callee)
                            : code->op != OP_ALLOC && own_traits(code))
        return false;
    EACH_OPERAND(operand, code)
        if (!has_no_trait_but_spaces(traits, *operand))
            return false;
    return true;
}

unsigned traits_of(const Map *traits, const Node *code)
{
    if (code->op == OP_FOR && loop_attribute(code, "bind") && has_no_trait_but_spaces(traits, code))
        return 0;
    unsigned found = own_traits(code);
    if (code->op == OP_CALL)
        found |= (unsigned)map_count(traits, code->callee);
    if (node_has(code, EFFECT_ASKS | EFFECT_OPAQUE | EFFECT_FAILS))
        EACH_OPERAND(operand, code)
            found |= traits_of(traits, *operand);
    return found;
}

typedef VEC(const Function *) Functions;

typedef struct Callers {
    Arena *arena;
    Map of; /* a Functions for each callee */
    const Function *caller;
} Callers;

static bool note_caller(void *context, const Node *node)
{
    Callers *callers = context;
    if (node->op == OP_CALL) {
        if (!map_get(&callers->of, node->callee))
            map_put(callers->arena, &callers->of, node->callee,
                    ARENA_NEW(callers->arena, Functions, 1));
        Functions *list = map_get(&callers->of, node->callee);
        VEC_PUSH(callers->arena, list, callers->caller);
    }
    return node_has(node, EFFECT_OPAQUE);
}

Map find_traits(const Module *module)
{
    Arena *arena = module->arena;
    Map traits = {0};
    Callers callers = {.arena = arena};
    Functions pending = {0};
    VEC_EACH(function, &module->functions) {
        if (!(*function)->body)
            continue;
        callers.caller = *function;
        walk((*function)->body, note_caller, &callers);
        unsigned own = traits_of(&traits, (*function)->body) |
                       ((*function)->is_esimd ? TRAIT_ASKS | TRAIT_ESIMD : 0);
        *map_counter(arena, &traits, *function) = own;
        if (own)
            VEC_PUSH(arena, &pending, *function);
    }
    while (pending.count > 0) {
        const Function *callee = pending.items[--pending.count];
        const Functions *list = map_get(&callers.of, callee);
        size_t passed = map_count(&traits, callee);
        for (size_t i = 0; list && i < list->count; i++) {
            size_t *known = map_counter(arena, &traits, list->items[i]);
            if (passed & ~*known)
                VEC_PUSH(arena, &pending, list->items[i]);
            *known |= passed;
        }
    }
    return traits;
}

typedef struct Search {
    const Map *traits;
    unsigned trait;
} Search;

static bool has_trait(const void *context, const Node *node)
{
    const Search *search = context;
    return (own_traits(node) |
            (node->op == OP_CALL ? map_count(search->traits, node->callee) : 0)) &
           search->trait;
}

/* Points at where the trait comes from, through each call. */
static void trace(Diagnostics *diagnostics, const Function *function, Search search,
                  const char *complaint)
{
    enum {
        LONGEST_TRACE = 8
    };
    for (int i = 0; i < LONGEST_TRACE; i++) {
        const Node *node = node_find(function->body, has_trait, &search);
        if (!node) {
            diagnose(diagnostics, SEVERITY_NOTE, function->span, "@%s is an esimd func",
                     function->name);
            return;
        }
        if (i == 0)
            diagnose(diagnostics, SEVERITY_ERROR, node->span, "%s", complaint);
        else
            diagnose(diagnostics, SEVERITY_NOTE, node->span, "@%s does so here", function->name);
        if (node->op != OP_CALL)
            return;
        function = node->callee;
    }
}

static void check_parts(const Function *function, const Map *traits, Diagnostics *diagnostics,
                        const Node *node, bool allowed)
{
    if (node->op == OP_PART && !allowed)
        diagnose(diagnostics, SEVERITY_ERROR, node->span,
                 "a part must stand directly in a kernel's body");
    else if (node->op == OP_PART && node->choice != MAPPING_GROUPS &&
             (traits_of(traits, node->args[2]) & TRAIT_COOPERATES))
        diagnose(diagnostics, SEVERITY_ERROR, node->span,
                 "a part whose work-items cooperate must be mapped 'in groups'");
    if (node_has(node, EFFECT_OPAQUE))
        EACH_OPERAND(operand, node)
            check_parts(function, traits, diagnostics, *operand,
                        node == function->body && function->kind == FUNCTION_KERNEL);
}

static bool note_callee(void *context, const Node *node)
{
    Callers *called = context;
    if (node->op == OP_CALL || node->op == OP_INVOKE)
        map_put(called->arena, &called->of, node->callee, node);
    return node_has(node, EFFECT_OPAQUE);
}

typedef struct Sides {
    const Map *traits;
    Diagnostics *diagnostics;
    Map checked; /* the callees of invoke_simd */
} Sides;

static bool check_invoked(void *context, const Node *node)
{
    Sides *sides = context;
    Arena *arena = sides->diagnostics->arena;
    if (node->op == OP_INVOKE && (map_count(sides->traits, node->callee) & TRAIT_PLACED) &&
        ++*map_counter(arena, &sides->checked, node->callee) == 1) {
        trace(sides->diagnostics, node->callee, (Search){sides->traits, TRAIT_PLACED},
              arena_printf(arena,
                           "@%s runs once for a whole sub-group, so it has no ids, barriers or "
                           "shared memory of its own; pass it what it needs",
                           node->callee->name));
        diagnose(sides->diagnostics, SEVERITY_NOTE, node->span, "it is invoked here");
    }
    return node_has(node, EFFECT_OPAQUE);
}

/* Keeps SPMD and ESIMD code apart: invoke_simd is the one way from the first to the second. */
static void check_sides(Sides *sides, const Function *function)
{
    size_t own = map_count(sides->traits, function);
    if (function->is_esimd && (own & TRAIT_SUBGROUPS))
        trace(sides->diagnostics, function, (Search){sides->traits, TRAIT_SUBGROUPS},
              "esimd code has vectors in place of sub-groups, so it cannot use this");
    else if (function->kind == FUNCTION_KERNEL && !function->is_esimd && (own & TRAIT_ESIMD))
        trace(sides->diagnostics, function, (Search){sides->traits, TRAIT_ESIMD},
              "a kernel that is not esimd reaches an esimd func only through invoke_simd");
    else if (own & TRAIT_INVOKES)
        walk(function->body, check_invoked, sides);
}

void check_device_rules(const Module *module, Diagnostics *diagnostics)
{
    Map traits = find_traits(module);
    Callers called = {.arena = module->arena};
    Sides sides = {&traits, diagnostics, {0}};
    const Function *last = NULL;
    VEC_EACH(function, &module->functions) {
        if ((*function)->body)
            walk((*function)->body, note_callee, &called);
        last = (*function)->kind == FUNCTION_HOST && !(*function)->is_esimd ? *function : last;
    }
    VEC_EACH(each, &module->functions) {
        const Function *function = *each;
        size_t own = map_count(&traits, function);
        bool is_kernel = function->kind == FUNCTION_KERNEL;
        /* A func that asks is device code, unless it can only be meant for the host. */
        bool is_host =
            (own & TRAIT_LAUNCHES) || (function == last && !map_get(&called.of, function));
        if ((is_kernel || function->is_esimd) && (own & TRAIT_LAUNCHES))
            trace(diagnostics, function, (Search){&traits, TRAIT_LAUNCHES},
                  is_kernel ? "a kernel cannot launch another" : "an esimd func cannot launch");
        else if (is_kernel || (function->is_esimd && !map_get(&called.of, function)))
            check_convergence(function, diagnostics);
        else if (is_host && (own & TRAIT_ASKS))
            trace(diagnostics, function, (Search){&traits, TRAIT_ASKS},
                  arena_printf(module->arena,
                               "@%s runs on the host, and cannot use what only a kernel has",
                               function->name));
        check_sides(&sides, function);
        if (own & TRAIT_ASKS)
            check_parts(function, &traits, diagnostics, function->body, false);
    }
}
