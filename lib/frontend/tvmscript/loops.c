/* Loops and blocks. What TVM claims of them is only a hint here: they mean what they do in order.
 */
#include "frontend/tvmscript/importer.h"

#include "ir/arith.h"
#include "ir/block.h"

typedef struct Loop {
    TvmValue start, stop, step;
    LoopKind kind;
    const char *thread; /* such as "threadIdx.x" */
} Loop;

typedef VEC(Loop) Loops;

struct TvmBlock {
    NodeList before; /* what `init` may need, so that it goes in front of the block */
    NodeList axes;   /* only those that are reduced */
    const Node *init;
    const Node *predicate;
};

static Loop up_to(TvmValue stop)
{
    return (Loop){.start = {.kind = TVM_INT}, .stop = stop, .step = {TVM_INT, .integer = 1}};
}

static bool is_over_threads(const Loop *loop)
{
    return loop->thread && py_among(loop->thread, "threadIdx.x threadIdx.y threadIdx.z");
}

/* x varies fastest, as the last dimension of a launch does. A virtual thread is a plain loop. */
static const Node *add_requests(Module *ir, const Node *node, const Loop *loop)
{
    bool is_bound =
        is_over_threads(loop) || py_among(loop->thread, "blockIdx.x blockIdx.y blockIdx.z");
    if (is_bound) {
        const char *id =
            arena_printf(ir->arena, "%s(%d)", is_over_threads(loop) ? "local_id" : "group_id",
                         'z' - loop->thread[strlen(loop->thread) - 1]);
        node = ir_loop_with(ir, node, "bind", ir_string(ir, id));
    }
    if (is_bound || loop->kind != LOOP_PLAIN)
        node = ir_loop_with(ir, ir_loop_as(ir, node, loop->kind), "optional", ir_bool(ir, true));
    return node;
}

/* Binds the name to the loop's variable. A loop that counts down runs over the negatives. */
static const Node *open_range(Importer *im, const Loop *loop, const Py *target)
{
    Module *ir = im->ir;
    const Node *bounds[2];
    tvm_unify(im, false, 2, (TvmValue[]){loop->start, loop->stop}, bounds);
    Kind kind = bounds[0]->type.kind;
    const Node *start = tvm_index(im, loop->start);
    const Node *stop = tvm_index(im, loop->stop);
    const Node *step = tvm_index(im, loop->step);
    if (target->kind != PY_NAME)
        TVM_FAIL(im, target->span, "expected a name");
    Span span = ir->span;
    ir->span = target->span;
    const Var *var = ir_var(ir, tvm_identifier(im, target->text), TYPE_INDEX, ROLE_VALUE);
    const Node *value = ir_ref(ir, var);
    int64_t by;
    if (node_is_int(step, &by) && by < 0) {
        const Node **signed_parts[] = {&start, &stop, &step, &value};
        for (size_t i = 0; i < COUNT_OF(signed_parts); i++)
            *signed_parts[i] = index_scale(ir, *signed_parts[i], -1);
    }
    tvm_bind(im, target->text, tvm_value(ir_cast(ir, kind, value)));
    const Node *range = tvm_checked(im, ir_range(ir, var, start, stop, step));
    map_put(ir->arena, &im->starts, var, start);
    ir->span = span;
    return range;
}

static void emit_nest(Importer *im, size_t count, const Loop *loops, const Py *const *targets,
                      const Py *suite, size_t first)
{
    const TvmName *names = im->names;
    NodeList ranges = {0};
    for (size_t i = 0; i < count; i++)
        ir_emit(im->ir, &ranges, open_range(im, &loops[i], targets[i]));
    unsigned threads = count == 1 && is_over_threads(loops);
    im->loops += count > 0;
    im->threads += threads;
    const Node *code = tvm_suite(im, suite, first, NULL);
    im->threads -= threads;
    im->loops -= count > 0;
    for (size_t i = count; i-- > 0;)
        code = add_requests(im->ir, ir_for(im->ir, ranges.items[i], code), &loops[i]);
    tvm_emit(im, code);
    im->names = names;
}

static Loop read_loop(Importer *im, const Py *call, const char *word)
{
    bool is_bound = py_same(word, "thread_binding");
    const Py *first = py_argument(call, 0, "start");
    const Py *second = first ? py_argument(call, 1, "stop") : NULL;
    Loop loop = up_to(tvm_evaluate(im, first ? first : tvm_required(im, call, 0, "stop")));
    TvmValue stop = second ? tvm_evaluate(im, second) : (TvmValue){.kind = TVM_NONE};
    if (is_bound)
        loop.thread = tvm_expect(im,
                                 stop.kind == TVM_STRING
                                     ? stop
                                     : tvm_evaluate(im, tvm_required(im, call, 2, "thread")),
                                 TVM_STRING)
                          .text;
    if (stop.kind <= TVM_NODE) {
        loop.start = loop.stop;
        loop.stop = stop;
    }
    const Py *step = py_argument(call, is_bound ? SIZE_MAX : 2, "step");
    if (step && !py_same(step->text, "None"))
        loop.step = tvm_evaluate(im, step);
    loop.kind = py_same(word, "parallel")     ? LOOP_PARALLEL
                : py_same(word, "vectorized") ? LOOP_VECTORIZE
                : py_same(word, "unroll")     ? LOOP_UNROLL
                                              : LOOP_PLAIN;
    return loop;
}

void tvm_for(Importer *im, const Py *py)
{
    const Py *target = py_part(py, 0);
    const Py *call = py_part(py, 1);
    const char *word = call->kind == PY_CALL ? tvm_word(im, call) : NULL;
    bool is_range = call->kind == PY_CALL && py_same(py_part(call, 0)->text, "range");
    Loops loops = {0};
    if (py_same(word, "grid")) {
        TvmValues extents = tvm_positionals(im, call);
        VEC_EACH(extent, &extents)
            VEC_PUSH(im->ir->arena, &loops, up_to(*extent));
    } else if (is_range || py_among(word, "serial parallel vectorized unroll thread_binding")) {
        VEC_PUSH(im->ir->arena, &loops, read_loop(im, call, word));
    } else {
        TVM_FAIL(im, call->span, "a loop over %s%s is not supported", word ? "T." : "",
                 word ? word : "this");
    }
    bool is_list = target->kind == PY_LIST;
    size_t names = is_list ? target->parts.count : 1;
    if (names != loops.count)
        TVM_FAIL(im, target->span, "there are %zu names for %zu loops", names, loops.count);
    emit_nest(im, loops.count, loops.items, is_list ? target->parts.items : &target, py_part(py, 2),
              0);
}

void tvm_launch_thread(Importer *im, const Py *target, const Py *call, const Py *suite,
                       size_t first)
{
    const Py *thread = tvm_required(im, call, 0, "thread");
    Loop loop = up_to(tvm_evaluate(im, tvm_required(im, call, 1, "extent")));
    loop.thread = tvm_expect(im, tvm_evaluate(im, thread), TVM_STRING).text;
    Py name = {.kind = PY_NAME, .span = thread->span, .text = thread->text};
    emit_nest(im, 1, &loop, (const Py *[]){target ? target : &name}, suite, first);
}

/* An axis is just another name for its value. One that is reduced also tells `init` when to run;
 * its domain ends right after its value, as TVM checks nothing of it. */
static TvmValue add_axis(Importer *im, TvmBlock *block, const Py *name, TvmValue value,
                         const Node *start)
{
    Module *ir = im->ir;
    const char *text = name->kind == PY_NAME ? name->text : "axis";
    if (!node_is_pure(tvm_index(im, value))) {
        NodeList *out = im->out;
        im->out = &block->before;
        value = tvm_settle(im, text, value);
        im->out = out;
    }
    if (start) {
        const Node *index = tvm_index(im, value);
        Node head = {.op = OP_AXIS, .choice = AXIS_ORDERED, .type = TYPE_VOID};
        head.var = ir_var(ir, tvm_identifier(im, text), TYPE_INDEX, ROLE_VALUE);
        ir_emit(
            ir, &block->axes,
            tvm_checked(im, ir_node(ir, &head, NODES(start, index_offset(ir, index, 1), index))));
    }
    return tvm_value(tvm_node(im, value));
}

static void remap_axes(Importer *im, TvmBlock *block, const Py *target, const Py *call)
{
    TvmValue kinds =
        tvm_expect(im, tvm_evaluate(im, tvm_required(im, call, 0, "kinds")), TVM_STRING);
    TvmValues values = tvm_items(im, tvm_evaluate(im, tvm_required(im, call, 1, "bindings")));
    if (strlen(kinds.text) != values.count || strspn(kinds.text, "SR") != values.count)
        TVM_FAIL(im, kinds.span, "expected an S or an R for each of the %zu values", values.count);
    TvmValue axes = {TVM_LIST, .items = {0}};
    for (size_t i = 0; i < values.count; i++) {
        const Node *index = tvm_index(im, values.items[i]);
        const Node *start = index->op == OP_VAR ? map_get(&im->starts, index->var) : NULL;
        if (!start && kinds.text[i] == 'R')
            TVM_FAIL(im, values.items[i].span, "expected the variable of a loop");
        const Py *name =
            target->kind == PY_LIST && i < target->parts.count ? py_part(target, i) : target;
        VEC_PUSH(im->ir->arena, &axes.items,
                 add_axis(im, block, name, values.items[i], kinds.text[i] == 'R' ? start : NULL));
    }
    tvm_bind_all(im, target, axes.items.count == 1 ? *axes.items.items : axes);
}

/* A domain is an extent, a pair, or T.Range(start, stop). */
static const Node *domain_start(Importer *im, const Py *domain)
{
    if (domain->kind == PY_CALL && py_same(tvm_word(im, domain), "Range"))
        return tvm_index(im, tvm_evaluate(im, tvm_required(im, domain, 0, "begin")));
    TvmValues bounds = tvm_items(im, tvm_evaluate(im, domain));
    return bounds.count == 2 ? tvm_index(im, *bounds.items) : ir_index(im->ir, 0);
}

/* An axis is as wide as its domain. No result depends on a spatial one otherwise, so only the
 * plainest forms are evaluated. */
static bool is_wide_domain(Importer *im, const Py *domain)
{
    const TvmName *name = domain->kind == PY_NAME ? tvm_find(im, domain->text) : NULL;
    return name ? name->value.kind == TVM_NODE && name->value.node->type.kind == KIND_I64
                : py_same(tvm_word(im, domain), "int64");
}

static void note_needs(Importer *im, Map *needed, const Node *code)
{
    NodeList used = collect_free_variables(im->ir, code);
    VEC_EACH(use, &used)
        map_put(im->ir->arena, needed, (*use)->var, *use);
}

static bool is_needed(const Map *needed, const Node *statement)
{
    return node_declares(statement) && map_get(needed, statement->var);
}

/* `init` runs first wherever it is written, so the declarations that it needs move in front. */
static void read_init(Importer *im, TvmBlock *block, const Py *suite)
{
    if (block->init)
        TVM_FAIL(im, im->ir->span, "the block already has a T.init");
    block->init = tvm_suite(im, suite, 0, NULL);
    Map needed = {0};
    note_needs(im, &needed, block->init);
    for (size_t i = im->out->count; i-- > 0;)
        if (is_needed(&needed, im->out->items[i]))
            note_needs(im, &needed, im->out->items[i]);
    NodeList rest = {0};
    VEC_EACH(item, im->out)
        ir_emit(im->ir, is_needed(&needed, *item) ? &block->before : &rest, *item);
    *im->out = rest;
}

bool tvm_block_clause(Importer *im, TvmBlock *block, const Py *statement, const Py *call)
{
    const char *word = tvm_word(im, call);
    bool is_axis =
        statement->kind == PY_ASSIGN &&
        py_among(word, "axis.remap axis.spatial axis.S axis.reduce axis.R axis.scan axis.opaque");
    bool is_init = statement->kind == PY_WITH && py_same(word, "init");
    if (!is_axis && !is_init && !(statement == call && py_same(word, "where")))
        return false;
    if (!block)
        TVM_FAIL(im, call->span, "T.%s must stand directly in a block", word);
    if (is_init) {
        read_init(im, block, py_part(statement, 2));
    } else if (!is_axis) {
        const Node *test =
            tvm_convert(im, tvm_evaluate(im, tvm_required(im, call, 0, "predicate")), KIND_BOOL);
        block->predicate = logic_and(im->ir, block->predicate, test);
    } else if (py_same(word, "axis.remap")) {
        remap_axes(im, block, py_part(statement, 0), call);
    } else {
        const Py *target = py_part(statement, 0);
        const Py *domain = tvm_required(im, call, 0, "dom");
        const Node *start = py_among(word, "axis.reduce axis.R") ? domain_start(im, domain) : NULL;
        TvmValue value = tvm_evaluate(im, tvm_required(im, call, 1, "binding"));
        if (is_wide_domain(im, domain))
            value = tvm_value(tvm_convert(im, tvm_value(tvm_index(im, value)), KIND_I64));
        tvm_bind_all(im, target, add_axis(im, block, target, value, start));
    }
    return true;
}

void tvm_block(Importer *im, const Py *with)
{
    Module *ir = im->ir;
    const Py *written = py_argument(py_part(with, 1), 0, "name");
    const char *name = written ? tvm_expect(im, tvm_evaluate(im, written), TVM_STRING).text : "";
    TvmBlock block = {.predicate = ir_bool(ir, true)};
    const Node *code = tvm_suite(im, py_part(with, 2), 0, &block);
    bool jumps = node_has(code, EFFECTS_JUMP) || (block.init && node_has(block.init, EFFECTS_JUMP));
    if (block.init && jumps)
        TVM_FAIL(im, with->span, "a jump out of a block with a T.init is not supported");
    if (block.init || (!jumps && *name && !py_same(name, "root"))) {
        NodeList parts = block.init ? block.axes : (NodeList){0};
        VEC_PUSH(ir->arena, &parts, block.init ? block.init : ir_nothing(ir));
        VEC_PUSH(ir->arena, &parts, code);
        Node head = {.op = OP_NAMED, .type = TYPE_VOID, .text = tvm_identifier(im, name)};
        code = tvm_checked(im, ir_node(ir, &head, parts.count, parts.items));
    }
    ir_emit(ir, &block.before, code);
    code = ir_block_of(ir, &block.before);
    tvm_emit(im, node_is(block.predicate, true) ? code : ir_if(ir, block.predicate, code, NULL));
}
