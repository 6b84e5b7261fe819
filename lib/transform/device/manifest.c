#include "transform/device/manifest.h"

#include "ir/device.h"
#include "ir/grid.h"
#include "ir/print.h"
#include "transform/device/separate.h"
#include "transform/simplify.h"

#include <inttypes.h>

typedef struct Manifest {
    Module *ir;
    const DeviceModule *device;
    Map shapes; /* of the host function being described */
    Text out;
    int depth;
    bool is_first; /* in the innermost list or object */
} Manifest;

/* Starts an element, or with a key a member, on a line of its own. */
static Text *next(Manifest *manifest, const char *key)
{
    text_printf(&manifest->out, "%s\n%*s", manifest->is_first ? "" : ",", 2 * manifest->depth, "");
    if (key)
        text_printf(&manifest->out, "\"%s\": ", key);
    manifest->is_first = false;
    return &manifest->out;
}

static void begin(Manifest *manifest, const char *key, const char *bracket)
{
    text_add(next(manifest, key), bracket);
    manifest->depth++;
    manifest->is_first = true;
}

static void end(Manifest *manifest, const char *bracket)
{
    manifest->depth--;
    if (!manifest->is_first)
        text_printf(&manifest->out, "\n%*s", 2 * manifest->depth, "");
    text_add(&manifest->out, bracket);
    manifest->is_first = false;
}

static void put_string(Manifest *manifest, const char *key, const char *value)
{
    text_add_json(next(manifest, key), value);
}

static void put_expression(Manifest *manifest, const char *key, const Node *node)
{
    put_string(manifest, key, print_expression(manifest->ir->arena, node));
}

/* A `step` of -1 turns the language's order of dimensions into the device's. */
static void put_expressions(Manifest *manifest, const char *key, const Node *const *nodes,
                            size_t count, int step)
{
    Text *out = next(manifest, key);
    text_add(out, "[");
    for (size_t i = 0; i < count; i++) {
        text_add(out, i ? ", " : "");
        text_add_json(out, print_expression(out->arena, nodes[step < 0 ? count - 1 - i : i]));
    }
    text_add(out, "]");
}

static void put_variable(Manifest *manifest, const char *key, const Var *var)
{
    put_string(manifest, key, var->name);
    put_string(manifest, "type", type_name(var->type).text);
}

static void put_shape(Manifest *manifest, const Node *declaration)
{
    static const char *const accesses[] = {
        [ROLE_IN] = "in", [ROLE_OUT] = "out", [ROLE_INOUT] = "inout"};
    const Var *buffer = declaration->var;
    if (declaration->op == OP_PARAM)
        put_string(manifest, "access", accesses[buffer->role]);
    put_expressions(manifest, "shape", declaration->args, buffer->rank, 1);
    if (declaration_has_strides(declaration))
        put_expressions(manifest, "strides", declaration->args + buffer->rank, buffer->rank, 1);
}

static void put_argument(Manifest *manifest, const KernelArgument *argument)
{
    static const char *const kinds[] = {"value", "buffer", "origin", "shared"};
    begin(manifest, NULL, "{");
    put_string(manifest, "name", argument->var->name);
    put_string(manifest, "kind", kinds[argument->role]);
    put_string(
        manifest, "type",
        type_name(argument->role == ARGUMENT_ORIGIN ? TYPE_INDEX : argument->var->type).text);
    if (argument->role == ARGUMENT_BUFFER)
        put_shape(manifest, argument->source);
    if (argument->role == ARGUMENT_SHARED)
        put_expression(manifest, "bytes", argument->source);
    end(manifest, "}");
}

static void put_kernel(Manifest *manifest, const DeviceKernel *kernel)
{
#define X(name, spelling) spelling,
    static const char *const features[] = {DEVICE_FEATURES(X)};
#undef X
    const Function *function = kernel->function;
    begin(manifest, NULL, "{");
    put_string(manifest, "name", function->name);
    text_printf(next(manifest, "line"), "%u",
                source_line(manifest->ir->included, function->span.line));
    text_printf(next(manifest, "rank"), "%u", function->rank);
    text_add(next(manifest, "uses_groups"), kernel->sees_groups ? "true" : "false");
    Text *out = next(manifest, "local_work_size");
    for (unsigned d = function->rank; function->local_size[0] && d-- > 0;)
        text_printf(out, "%s%u", d + 1 == function->rank ? "[" : ", ", function->local_size[d]);
    text_add(out, function->local_size[0] ? "]" : "null");
    text_add(next(manifest, "subgroup_size"),
             kernel->subgroup_size ? arena_printf(out->arena, "%u", kernel->subgroup_size)
                                   : "null");
    text_printf(next(manifest, "shared_bytes"), "%" PRIu64, kernel->shared_bytes);
    begin(manifest, "features", "[");
    for (DeviceFeature feature = 0; feature < FEATURE_COUNT; feature++)
        if (kernel->features >> feature & 1)
            put_string(manifest, NULL, features[feature]);
    end(manifest, "]");
    begin(manifest, "arguments", "[");
    VEC_EACH(argument, &kernel->arguments)
        put_argument(manifest, argument);
    end(manifest, "]");
    end(manifest, "}");
}

static void put_launch(Manifest *manifest, const Node *launch)
{
    const DeviceKernel *kernel = device_kernel_of(manifest->device, launch);
    const Node *grid = node_last(launch);
    size_t rank = grid->choice;
    put_string(manifest, "launch", kernel->function->name);
    put_expressions(manifest, "global_work_size", grid->args, rank, -1);
    if (grid_has_local(grid) || kernel->sees_groups || kernel->function->is_esimd)
        put_expressions(manifest, "local_work_size", grid->args + rank, rank, -1);
    else
        text_add(next(manifest, "local_work_size"), "null");
    put_expressions(manifest, "global_work_offset", grid->args + 2 * rank, rank, -1);
    put_expressions(manifest, "arguments", launch->args, launch->count - 1, 1);
}

static void put_steps(Manifest *manifest, const char *key, const Node *block);

static void put_step(Manifest *manifest, const Node *node)
{
    bool launches = node_find_op(node, OP_LAUNCH);
    if (node->op == OP_LAUNCH) {
        put_launch(manifest, node);
    } else if (node->op == OP_LET || node->op == OP_ASSIGN) {
        put_variable(manifest, "set", node->var);
        put_expression(manifest, "value", node->args[0]);
    } else if (node->op == OP_ALLOC) {
        put_variable(manifest, "alloc", node->var);
        put_shape(manifest, node);
    } else if (node->op == OP_ASSERT) {
        put_expression(manifest, "assert", node->args[0]);
        put_string(manifest, "message", node->args[1]->text);
    } else if (launches && node->op == OP_FOR) {
        put_string(manifest, "for", node->args[0]->var->name);
        put_expressions(manifest, "range", node->args[0]->args, 3, 1);
        put_steps(manifest, "steps", node->args[1]);
    } else if (launches) {
        put_expression(manifest, op_info(node->op).spelling, node->args[0]);
        put_steps(manifest, "steps", node->args[1]);
        if (node->op == OP_IF)
            put_steps(manifest, "else", node->args[2]);
    } else {
        put_string(manifest, "code", print_code(manifest->ir->arena, node));
    }
}

static void put_steps(Manifest *manifest, const char *key, const Node *block)
{
    begin(manifest, key, "[");
    EACH_OPERAND(statement, block) {
        if ((*statement)->op == OP_FREE)
            continue;
        begin(manifest, NULL, "{");
        put_step(manifest, *statement);
        end(manifest, "}");
    }
    end(manifest, "]");
}

/* The launch's checks, and then a launch with the device's arguments, which is not valid IR. */
static const Node *spell_out(void *context, const Node *node)
{
    Manifest *manifest = context;
    if (node->op != OP_LAUNCH)
        return node;
    NodeList out = {0};
    const DeviceKernel *kernel = device_kernel_of(manifest->device, node);
    NodeList args = bind_device_launch(manifest->ir, kernel, node, &manifest->shapes, &out);
    ir_emit(manifest->ir, &out, ir_with_args(manifest->ir, node, args.count, args.items));
    return ir_block_of(manifest->ir, &out);
}

typedef struct Names {
    Arena *arena;
    Map taken;
} Names;

/* Steps have no scopes, so each variable needs a name of its own. It is a copy that is renamed. */
static bool name_apart(void *context, const Node *node)
{
    Names *names = context;
    if (!node_declares(node))
        return true;
    Var *var = (Var *)node->var;
    for (size_t *count; (count = map_get_name(&names->taken, var->name));)
        var->name = arena_printf(names->arena, "%s_%zu", var->name, ++*count);
    map_put_name(names->arena, &names->taken, var->name, ARENA_NEW(names->arena, size_t, 1));
    return true;
}

static void put_function(Manifest *manifest, const Function *written)
{
    Module *ir = manifest->ir;
    Function *function = ir_clone_function(ir, written, &(Map){0});
    manifest->shapes = collect_shapes(ir->arena, function);
    const Node *body = rewrite_upward(ir, function->body, spell_out, manifest);
    body = ir_block(ir, NODES(simplify(facts_new(ir, function), body)));

    Names names = {.arena = ir->arena};
    begin(manifest, NULL, "{");
    put_string(manifest, "name", function->name);
    begin(manifest, "parameters", "[");
    VEC_EACH(param, &function->params) {
        name_apart(&names, *param);
        begin(manifest, NULL, "{");
        put_variable(manifest, "name", (*param)->var);
        if (var_is_buffer((*param)->var))
            put_shape(manifest, *param);
        end(manifest, "}");
    }
    end(manifest, "]");
    begin(manifest, "sizes", "[");
    VEC_EACH(size, &function->sizes) {
        name_apart(&names, &(Node){.op = OP_PARAM, .var = *size});
        put_string(manifest, NULL, (*size)->name);
    }
    end(manifest, "]");
    walk(body, name_apart, &names);
    put_steps(manifest, "steps", body);
    end(manifest, "}");
}

const char *manifest_members(Module *host, const DeviceModule *device, const Target *gpu)
{
    Manifest manifest = {host, device, .out = {.arena = host->arena}, .depth = 1};
    if (target_is_cuda(gpu))
        put_string(&manifest, "architecture", arena_printf(host->arena, "sm_%u", gpu->chip->sm));
    else
        put_string(&manifest, "build_options", "-cl-fp32-correctly-rounded-divide-sqrt");
    begin(&manifest, "kernels", "[");
    VEC_EACH(kernel, &device->kernels)
        put_kernel(&manifest, kernel);
    end(&manifest, "]");
    Map traits = find_traits(host);
    begin(&manifest, "functions", "[");
    VEC_EACH(function, &host->functions)
        if (map_count(&traits, *function) & TRAIT_LAUNCHES)
            put_function(&manifest, *function);
    end(&manifest, "]");
    return text_string(&manifest.out);
}
