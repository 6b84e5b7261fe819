/* Turns a band into launches: by distributing it, or by the first strategy that suits it. */
#include "transform/offload/tiles.h"

#include "transform/outline.h"

static const Node *make_private(void *ir, const Node *node)
{
    return node->op == OP_ALLOC && node->choice != SPACE_SHARED ? alloc_in(ir, node, SPACE_PRIVATE)
                                                                : node;
}

/* Where a guard fails, the loops run as they stand, and no later pass must take them up again. */
static const Node *for_host(void *ir, const Node *node)
{
    if (node->op == OP_ALLOC)
        return alloc_in(ir, node, SPACE_HEAP);
    if (node->op != OP_FOR)
        return node;
    return ir_loop_with(ir, ir_loop_with(ir, node, "bind", NULL), "device", ir_string(ir, "host"));
}

const Node *emit_launch(Offloader *offloader, const Kernel *kernel, Span span)
{
    Module *ir = offloader->ir;
    Function draft = {.name = arena_printf(ir->arena, "%s_kernel", offloader->host->name),
                      .span = span,
                      .subgroup_size = kernel->subgroup_size,
                      .has_whole_subgroups = kernel->has_whole_subgroups,
                      .is_elastic = kernel->is_elastic,
                      .body = rewrite_upward(ir, ir_block_of(ir, &kernel->body), make_private, ir)};
    const Node *launch =
        outline_kernel(ir, draft, kernel->grid, offloader->host, &offloader->shapes, SIZE_MAX);
    return launch ? ir_block(ir, NODES(ir_block_of(ir, &kernel->setup), launch)) : NULL;
}

static void report_launch(const Offloader *offloader, const Band *band, const Kernel *kernel,
                          const Node *launch)
{
    Text names = {.arena = offloader->ir->arena};
    for (size_t level = 0; level < band->depth; level++)
        text_printf(&names, "%s'%s'", level ? ", " : "", band_range(band, level)->var->name);
    diagnose(offloader->run->diagnostics, SEVERITY_REMARK, launch->span,
             "offloaded the loop%s%s as @%s: %s",
             band->depth > 1 ? "s over "
             : band->depth   ? " over "
                             : "",
             text_string(&names), launch->callee->name, kernel->summary);
}

static const Node *launch_band(Offloader *offloader, const Band *band, const Kernel *kernel)
{
    Span span = band->depth ? band->loops[band->depth - 1]->span : band->body->args[0]->span;
    const Node *code = emit_launch(offloader, kernel, span);
    if (code && offloader->run->remarks)
        report_launch(offloader, band, kernel, node_last(code));
    return code;
}

const Node *map_band(Offloader *offloader, const Band *band)
{
    Kernel kernel = {0};
    bool is_mapped = offloader->is_bound ? map_bindings(offloader, band, &kernel)
                                         : map_rows(offloader, band, &kernel) ||
                                               map_items(offloader, band, &kernel);
    return is_mapped ? launch_band(offloader, band, &kernel) : NULL;
}

/* The launch of a variant, or of a later one whose test holds too. */
static const Node *launch_variants(Offloader *offloader, const Band *band, const Variant *variant,
                                   const Variant *end)
{
    const Node *own = launch_band(offloader, band, &variant->kernel);
    const Node *later =
        own && variant + 1 < end ? launch_variants(offloader, band, variant + 1, end) : NULL;
    return later ? ir_if(offloader->ir, variant[1].test, later, own) : own;
}

static const Node *map_tiles(Offloader *offloader, const Band *band)
{
    Module *ir = offloader->ir;
    Tiling tiling = plan_tiles(offloader, band);
    const Variant *first = tiling.variants;
    const Node *tiled =
        tiling.count ? launch_variants(offloader, band, first, first + tiling.count) : NULL;
    if (!tiled)
        return map_band(offloader, band);
    tiled = ir_block(ir, NODES(tiling.checks, tiled));
    if (node_is(first->test, true))
        return tiled;
    const Node *plain = map_band(offloader, band);
    return plain ? ir_if(ir, first->test, tiled, plain) : NULL;
}

static const Node *offload_grown(Offloader *offloader, const Band *band)
{
    const Node *code = distribute_band(offloader, band);
    if (code || offloader->is_bound)
        return code ? code : map_band(offloader, band);
    bool has_team = wants_team(offloader, band);
    NodeList large =
        find_large_allocs(offloader->ir, band->body, has_team ? SHARED_BYTES : PRIVATE_BYTES);
    if (large.count)
        return offload_with_buffers(offloader, band, &large);
    code = map_tiles(offloader, band);
    return code && !has_team ? split_columns(offloader, band, code) : code;
}

const Node *guard_launches(const Offloader *offloader, const Node *guard, const Node *code,
                           const Node *serial)
{
    Module *ir = offloader->ir;
    if (offloader->run->remarks)
        diagnose(offloader->run->diagnostics, SEVERITY_NOTE, serial->span,
                 "a test at run time may keep it on the host");
    serial = rewrite_upward(ir, serial, for_host, ir);
    return ir_if(ir, guard, code, serial);
}

const Node *offload_band(Offloader *offloader, const Band *band)
{
    Module *ir = offloader->ir;
    Band grown = *band;
    const Node *guard = band->needs_team ? ir_bool(ir, true) : grow_band(offloader, &grown);
    if (grown.depth == 0 && !(offloader->is_bound && !has_range_binding(band->body)))
        return NULL;
    const Node *code = offload_grown(offloader, &grown);
    if (!code || node_is(guard, true))
        return code;
    return guard_launches(offloader, guard, code, band_as_nest(ir, band));
}
