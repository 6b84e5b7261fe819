/* Scopes, and what a name stands for. */
#include "frontend/tvmscript/importer.h"

#include "frontend/lexer.h"

#include <ctype.h>

/* It branches on the bits of a name's hash. Scopes outlive one another, as macros keep theirs, so
 * each has a tree of its own, which shares all but one path with the tree before it. */
typedef struct NameTree {
    const TvmName *name;
    const struct NameTree *branches[2];
} NameTree;

const TvmName *tvm_find(const Importer *im, const char *text)
{
    const NameTree *tree = im->names && text ? im->names->tree : NULL;
    for (uint32_t bits = tree ? hash_string(text) : 0; tree && !py_same(tree->name->text, text);
         bits >>= 1)
        tree = tree->branches[bits & 1];
    return tree ? tree->name : NULL;
}

static const NameTree *tree_with(Arena *arena, const NameTree *tree, const TvmName *name)
{
    const NameTree *root = tree;
    const NameTree **link = &root;
    for (uint32_t bits = hash_string(name->text);; bits >>= 1) {
        NameTree *copy = arena_copy(arena, *link ? *link : &(NameTree){0}, 1, sizeof *copy);
        *link = copy;
        if (!copy->name || py_same(copy->name->text, name->text)) {
            copy->name = name;
            return root;
        }
        link = &copy->branches[bits & 1];
    }
}

TvmName *tvm_bind(Importer *im, const char *text, TvmValue value)
{
    TvmName *name = ARENA_NEW(im->ir->arena, TvmName, 1);
    *name = (TvmName){.text = text, .value = value, .next = im->names, .depth = im->depth};
    name->defs = im->names ? im->names->defs : 0;
    const NameTree *tree = im->names ? im->names->tree : NULL;
    name->tree = text ? tree_with(im->ir->arena, tree, name) : tree;
    im->names = name;
    return name;
}

const char *tvm_identifier(Importer *im, const char *text)
{
    Text name = {.arena = im->ir->arena};
    text_printf(&name, "%s%s%s", isdigit((unsigned char)*text) || !*text ? "_" : "", text,
                is_reserved_word(text) ? "_" : "");
    for (char *at = name.bytes; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    return name.bytes;
}

const char *tvm_unique(Importer *im, Map *taken, const char *name)
{
    Arena *arena = im->ir->arena;
    const char *unique = name;
    for (size_t uses; (uses = (*map_name_counter(arena, taken, unique))++) > 0;)
        unique = arena_printf(arena, "%s_%zu", unique, uses);
    return unique;
}

static bool is_dialect(const Importer *im, const Py *py)
{
    if (py->kind == PY_ATTRIBUTE)
        return py_among(py->text, "tir tirx s_tir te");
    const TvmName *name = py->kind == PY_NAME ? tvm_find(im, py->text) : NULL;
    return name && name->value.kind == TVM_DIALECT;
}

const char *tvm_word(const Importer *im, const Py *py)
{
    if (py && (py->kind == PY_CALL || py->kind == PY_INDEX))
        py = py_part(py, 0);
    if (!py || py->kind != PY_ATTRIBUTE)
        return NULL;
    const Py *object = py_part(py, 0);
    if (is_dialect(im, object))
        return py->text;
    const char *start = object->kind == PY_ATTRIBUTE ? tvm_word(im, object) : NULL;
    return start ? arena_printf(im->ir->arena, "%s.%s", start, py->text) : NULL;
}

TvmValue tvm_new_size(Importer *im, const char *name, Kind kind)
{
    const Var *var = ir_var(im->ir, tvm_identifier(im, name), TYPE_INDEX, ROLE_VALUE);
    map_put(im->ir->arena, &im->sizes, var, var);
    return tvm_bind(im, name, tvm_value(ir_cast(im->ir, kind, ir_ref(im->ir, var))))->value;
}
