/* Reads a module's directives, variables and functions. */
#include "device.h"
#include "parser.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    Type type;
    uint64_t size, alignment;
} Variable;

static uint64_t round_up(uint64_t size, uint64_t alignment)
{
    return (size + alignment - 1) / alignment * alignment;
}

static void declare(Parser *p, const char *name, Space space, Extent extent)
{
    APPEND(p->module, p->symbols, p->symbol_count, ((Symbol){name, space, extent}));
}

static Type take_type(Parser *p)
{
    Type type;
    if (*p->token != '.' || !type_named(p->token + 1, &type))
        reject(p, "unknown type '%s'", p->token);
    advance(p);
    return type;
}

static Variable take_variable(Parser *p)
{
    Variable v = {.alignment = accept(p, ".align") ? take_integer(p) : 0};
    v.type = take_type(p);
    v.size = type_bytes(v.type);
    if (!v.size)
        reject(p, "a predicate must be a register");
    if (!v.alignment)
        v.alignment = v.size;
    if (accept(p, ".ptr")) {
        accept(p, ".global");
        if (accept(p, ".align"))
            take_integer(p);
    }
    v.name = take_name(p);
    if (strchr(v.name, '.'))
        reject(p, "'%s' is not an identifier", v.name);
    for (; accept(p, "["); expect(p, "]"))
        v.size *= at(p, "]") ? 0 : take_integer(p);
    return v;
}

static void parse_registers(Parser *p)
{
    take_type(p);
    do {
        const char *name = take_name(p);
        int count = 0;
        if (accept(p, "<")) {
            count = (int)take_integer(p);
            expect(p, ">");
        }
        int *used = p->function->is_kernel ? &p->function->registers : &p->module->callee_registers;
        int before = *used;
        *used += count ? count : 1;
        declare(p, name, REGISTER, (Extent){p->function->is_kernel ? before : -*used, count});
    } while (accept(p, ","));
}

/* Nothing recurses, so each function's frame can have a fixed place. */
static Extent place_local(Parser *p, Variable v)
{
    Function *f = p->function;
    if (f->is_kernel) {
        f->local_bytes = round_up(f->local_bytes, v.alignment) + v.size;
        return (Extent){LOCAL_BASE + f->local_bytes - v.size, v.size};
    }
    p->module->callee_bytes = round_up(p->module->callee_bytes + v.size, v.alignment);
    return (Extent){LOCAL_BASE - p->module->callee_bytes, v.size};
}

/* Each variable is aligned as it asks, and no better. */
static Extent place_shared(Parser *p, Variable v, bool external)
{
    Extents *slots = &p->module->slots;
    if (external)
        return slots->items[DYNAMIC_SLOT];
    Extent extent = {((uint64_t)slots->count << SLOT_BITS) + v.alignment, v.size};
    APPEND(p->module, slots->items, slots->count, extent);
    return extent;
}

static uint64_t take_initial_value(Parser *p, Type type)
{
    if (at_number(p))
        return take_number(p, type);
    bool generic = accept(p, "generic") && accept(p, "(");
    uint64_t address = take_symbol(p).extent.address;
    if (generic)
        expect(p, ")");
    return address + (accept(p, "+") ? take_integer(p) : 0);
}

static Extent place_global(Parser *p, Variable v, Space space)
{
    Allocation *memory = allocation_new(v.size, v.alignment, p->module->device);
    if (!memory)
        reject(p, "no memory for '%s'", v.name);
    memory->module = p->module;
    memory->space = space;
    memset(memory->bytes, 0, v.size);
    if (accept(p, "=")) {
        bool list = accept(p, "{");
        uint64_t offset = 0, step = type_bytes(v.type);
        do {
            uint64_t value = take_initial_value(p, v.type);
            if (offset >= v.size)
                reject(p, "too many values for '%s'", v.name);
            memcpy(memory->bytes + offset, &value, step);
            offset += step;
        } while (list && accept(p, ","));
        if (list)
            expect(p, "}");
    }
    return (Extent){memory->address, v.size};
}

static bool parse_variable(Parser *p, bool external)
{
    Space space = accept(p, ".global")                 ? GLOBAL
                  : accept(p, ".const")                ? CONSTANT
                  : accept(p, ".shared")               ? SHARED
                  : p->function && accept(p, ".local") ? LOCAL
                  : p->function && accept(p, ".param") ? PARAMETER
                                                       : GENERIC;
    if (space == GENERIC)
        return false;
    Variable v = take_variable(p);
    if (external && space != SHARED)
        reject(p, "unresolved extern variable '%s'", v.name);
    declare(p, v.name, space,
            space == SHARED  ? place_shared(p, v, external)
            : space < SHARED ? place_global(p, v, space)
                             : place_local(p, v));
    expect(p, ";");
    return true;
}

static bool skip_annotation(Parser *p)
{
    if (at(p, ".loc") || at(p, ".file") || at(p, ".pragma")) {
        p->rest = strchrnul(p->rest, '\n');
        advance(p);
        return true;
    }
    return false;
}

static void resolve_labels(Parser *p, int first_instruction, int first_label)
{
    for (int i = first_instruction; i < p->module->length; i++) {
        Instruction *in = &p->module->code[i];
        for (int j = first_label; in->label && j < p->label_count; j++)
            if (!strcmp(in->label, p->labels[j].name)) {
                in->target = p->labels[j].target;
                in->label = NULL;
            }
    }
    p->label_count = first_label;
}

static void parse_block(Parser *p)
{
    Module *m = p->module;
    int symbols = p->symbol_count, labels = p->label_count, first = m->length;
    expect(p, "{");
    while (!accept(p, "}")) {
        if (at(p, "{")) {
            parse_block(p);
        } else if (accept(p, ".reg")) {
            parse_registers(p);
            expect(p, ";");
        } else if (*p->rest == ':') {
            Label label = {take_name(p), m->length};
            APPEND(m, p->labels, p->label_count, label);
            advance(p);
        } else if (!skip_annotation(p) && !parse_variable(p, false)) {
            Instruction in = {.line = p->line};
            parse_instruction(p, &in);
            APPEND(m, m->code, m->length, in);
        }
    }
    resolve_labels(p, first, labels);
    p->symbol_count = symbols;
}

static Extents parse_parameters(Parser *p)
{
    Extents list = {0};
    Function *f = p->function;
    if (!accept(p, "("))
        return list;
    while (!accept(p, ")")) {
        if (list.count)
            expect(p, ",");
        expect(p, ".param");
        Variable v = take_variable(p);
        f->parameter_bytes = round_up(f->parameter_bytes, v.alignment) + v.size;
        Extent extent = f->is_kernel
                            ? (Extent){PARAMETER_BASE + f->parameter_bytes - v.size, v.size}
                            : place_local(p, v);
        declare(p, v.name, PARAMETER, extent);
        APPEND(p->module, list.items, list.count, extent);
    }
    return list;
}

static unsigned take_block_shape(Parser *p, unsigned shape[3])
{
    for (int i = 0; i < 3; i++)
        shape[i] = !i || accept(p, ",") ? take_integer(p) : 1;
    return shape[0] * shape[1] * shape[2];
}

static void parse_tuning(Parser *p, Function *f)
{
    for (;;) {
        if (accept(p, ".reqntid"))
            f->most_threads = take_block_shape(p, f->required_block);
        else if (accept(p, ".maxntid"))
            f->most_threads = take_block_shape(p, (unsigned[3]){0});
        else if (accept(p, ".minnctapersm") || accept(p, ".maxnreg"))
            take_integer(p);
        else if (!accept(p, ".noreturn"))
            return;
    }
}

Function *find_function(const Module *module, const char *name)
{
    Function *f = module->functions;
    while (f && strcmp(f->name, name) != 0)
        f = f->next;
    return f;
}

static void parse_function(Parser *p, bool is_kernel)
{
    Module *m = p->module;
    int symbols = p->symbol_count;
    Function *f = p->function = own(m, sizeof *f);
    *f = (Function){.module = m,
                    .is_kernel = is_kernel,
                    .registers = R_FIRST_DECLARED,
                    .most_threads = MOST_THREADS,
                    .first = m->length};
    f->results = parse_parameters(p);
    f->name = take_name(p);
    f->parameters = parse_parameters(p);
    parse_tuning(p, f);
    if (!accept(p, ";")) {
        parse_block(p);
        APPEND(m, m->code, m->length, ((Instruction){.op = OP_RET, .guard.constant = 1}));
        f->end = m->length;
    }
    Function *declared = find_function(m, f->name);
    if (declared && declared->end)
        reject(p, "'%s' is defined twice", f->name);
    f->next = declared ? declared->next : m->functions;
    if (declared)
        *declared = *f;
    else
        m->functions = f;
    p->symbol_count = symbols;
    p->function = NULL;
}

static void parse_module(Parser *p)
{
    advance(p);
    expect(p, ".version");
    advance(p);
    expect(p, ".target");
    if (strncmp(p->token, "sm_", 3) != 0)
        reject(p, "unknown target '%s'", p->token);
    p->module->chip = (int)strtol(p->token + 3, NULL, 10);
    if (p->module->chip > device_chip(p->module->device))
        reject(p, "the target %s is newer than the device, sm_%d", p->token,
               device_chip(p->module->device));
    advance(p);
    expect(p, ".address_size");
    expect(p, "64");
    while (*p->token) {
        if (accept(p, ".visible") || accept(p, ".weak") || skip_annotation(p))
            continue;
        bool external = accept(p, ".extern"), is_kernel = accept(p, ".entry");
        if (is_kernel || accept(p, ".func"))
            parse_function(p, is_kernel);
        else if (!parse_variable(p, external))
            reject(p, "unknown directive '%s'", p->token);
    }
    link_module(p);
}

static bool try_to_parse(Parser *p)
{
    if (setjmp(p->failed))
        return false;
    parse_module(p);
    return true;
}

Module *module_parse(const char *text, int device, char *error, size_t error_size)
{
    Module *m = calloc(1, sizeof *m);
    m->device = device;
    for (uint64_t slot = 0; slot <= DYNAMIC_SLOT; slot++)
        APPEND(m, m->slots.items, m->slots.count, ((Extent){slot << SLOT_BITS, 0}));
    Parser parser = {.rest = text, .line = 1, .module = m};
    if (try_to_parse(&parser))
        return m;
    snprintf(error, error_size, "%s", parser.error);
    module_free(m);
    return NULL;
}

void module_free(Module *module)
{
    allocations_free_of_module(module);
    for (int i = 0; i < module->owned_count; i++)
        free(module->owned[i]);
    free(module->owned);
    free(module);
}
