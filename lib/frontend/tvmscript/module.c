/* Finds a file's functions, and the names around them. The rest of its Python is passed over. */
#include "frontend/tvmscript/tvmscript.h"

#include "frontend/tvmscript/importer.h"

#include <ctype.h>

typedef struct Reader {
    Importer im;
    const Source *source;
    const PyToken *at;
    VEC(const PyToken *) globals; /* the names after `global` or `nonlocal` */
} Reader;

/* Whether the line, up to `mark`, is blanks, an @ and a dotted name. */
static bool is_decorator(const char *start, const char *mark)
{
    while (mark > start && (isalnum((unsigned char)mark[-1]) || mark[-1] == '_' || mark[-1] == '.'))
        mark--;
    if (mark == start || mark[-1] != '@')
        return false;
    mark--;
    while (mark > start && (mark[-1] == ' ' || mark[-1] == '\t'))
        mark--;
    return mark == start || mark[-1] == '\n' || mark[-1] == '\r';
}

bool tvmscript_recognizes(const Source *source)
{
    static const char mark[] = ".prim_func";
    const char *extension = strrchr(source->name, '.');
    if (py_among(extension, ".py .tir") || source->length == 0)
        return py_same(extension, ".py");
    const char *start = source_start(source);
    const char *end = source->text + source->length;
    for (const char *at = start; (at = memmem(at, (size_t)(end - at), mark, strlen(mark))); at++)
        if (is_decorator(start, at))
            return !memmem(start, (size_t)(at - start), "/*",
                           2); /* else a .tir comment quotes it */
    return false;
}

static TvmName *bind_outside(Importer *im, const PyToken *token)
{
    TvmName *old = (TvmName *)tvm_find(im, token->text);
    TvmName *name = tvm_bind(im, token->text, (TvmValue){.kind = TVM_NONE});
    if (old && old->defs == name->defs)
        old->is_replaced = true;
    name->is_outside = true;
    return name;
}

static const char assigning[] = "= += -= *= /= //= %= <<= >>= **= &= |= ^=";

/* Takes a whole bracket as one token. */
static const PyToken *next_token(const PyToken *at)
{
    int depth = 0;
    do
        depth += py_token_in(at, "( [ {") - py_token_in(at, ") ] }");
    while (at++->kind != PY_TOKEN_NEWLINE && depth > 0);
    return at;
}

static void forget(Importer *im, const PyToken *token)
{
    const TvmName *name = token->kind == PY_TOKEN_NAME ? tvm_find(im, token->text) : NULL;
    if (name && name->written)
        bind_outside(im, token);
}

/* Targets such as `(a, b)`, `shape[0]` or `a: Final[int]` leave a constant with no known value,
 * and so do the methods that change a list. */
static void forget_targets(Importer *im, const PyToken *first, const PyToken *end)
{
    if (end - first > 2 && py_token_in(first + 1, ".") &&
        py_token_in(first + 2, "append extend insert pop remove reverse sort clear"))
        forget(im, first);
    const PyToken *sign = first;
    while (sign < end && !py_token_in(sign, assigning))
        sign = next_token(sign);
    for (const PyToken *at = first; sign < end && at < sign && !py_token_in(at, ":");) {
        forget(im, at);
        bool is_in_target = at++->kind == PY_TOKEN_NAME;
        while (is_in_target && at < sign && py_token_in(at, "( [ ."))
            at = py_token_in(at, ".") ? at + 2 : next_token(at);
    }
}

/* `a = value`, `a: int = value` or `a, b = values`. What a branch or `+=` assigns is not known. */
static bool read_assignment(Importer *im, const PyToken *first, bool is_certain)
{
    const PyToken *last = first;
    while (last->kind == PY_TOKEN_NAME && py_token_in(last + 1, ","))
        last += 2;
    if (last->kind != PY_TOKEN_NAME)
        return false;
    bool is_typed = py_token_in(last + 1, ":") && last[2].kind == PY_TOKEN_NAME;
    const PyToken *sign = last + (is_typed ? 3 : 1);
    if (!py_token_in(sign, assigning))
        return false;
    const PyToken *value = sign + 1;
    for (const PyToken *at = value; at->kind == PY_TOKEN_NAME && py_token_in(at + 1, "="); at += 2)
        value = at + 2;
    const TvmName *before = im->names;
    for (const PyToken *at = first; at + 1 < value; at += is_typed && at == last ? 4 : 2) {
        TvmName *name = bind_outside(im, at);
        name->written = is_certain && py_token_in(sign, "=") ? value : NULL;
        name->item = first == last ? 0 : (size_t)(at - first) / 2 + 1;
        name->around = before;
    }
    return true;
}

/* A line may have several statements, also after the colon of a branch or a loop. */
static void read_statements(Importer *im, const PyToken *first, const PyToken *end, bool is_certain)
{
    bool in_header = py_token_in(first, "if elif else for while with try except finally");
    is_certain &= !in_header;
    for (const PyToken *at = first; at <= end; at = next_token(at)) {
        if (at < end && !py_token_in(at, in_header ? ":" : ";"))
            continue;
        if (!in_header && !read_assignment(im, first, is_certain))
            forget_targets(im, first, at);
        in_header = false;
        first = at + 1;
    }
}

static void add_def(Reader *reader, const PyToken *at, bool is_macro)
{
    Importer *im = &reader->im;
    TvmDef *def = ARENA_NEW(im->ir->arena, TvmDef, 1);
    const TvmDef *twin = map_get_name(&im->file->by_name, at[1].text);
    if (twin && !is_macro && !twin->is_macro)
        TVM_FAIL(im, at[1].span, "'%s' is already defined, on line %u", at[1].text,
                 twin->at->span.line);
    tvm_bind(im, at[1].text, (TvmValue){TVM_DEF, .def = def});
    *def = (TvmDef){.at = at, .names = im->names, .is_macro = is_macro};
    map_put_name(im->ir->arena, &im->file->by_name, at[1].text, def);
    VEC_PUSH(im->ir->arena, &im->file->defs, def);
}

/* The last name of a decorator, such as "prim_func". */
static const char *decorator_name(const PyToken *at)
{
    for (at++; at->kind == PY_TOKEN_NAME && py_token_in(at + 1, ".");)
        at += 2;
    return at->text;
}

/* Binds what the line names, short of an assignment. */
static void read_header(Reader *reader, const PyToken *first, const PyToken *end)
{
    Importer *im = &reader->im;
    bool is_target = py_token_in(first, "for");
    if (py_token_in(first, "class"))
        tvm_bind(im, first[1].text, (TvmValue){.kind = TVM_MODULE});
    if (py_token_in(first, "def"))
        tvm_bind(im, NULL, (TvmValue){.kind = TVM_NONE})->defs++;
    for (const PyToken *at = first + 1; at < end; at++) {
        bool is_name = at->kind == PY_TOKEN_NAME;
        is_target &= !py_token_in(at, "in");
        if (py_token_in(first, "from import") && py_token_in(at, "as") &&
            py_token_in(at - 1, "tir tirx s_tir"))
            tvm_bind(im, at[1].text, (TvmValue){.kind = TVM_DIALECT});
        else if (is_name &&
                 (is_target || (py_token_in(first, "def") && py_token_in(at - 1, "( , * **"))))
            bind_outside(im, at);
        else if (py_token_in(first, "global nonlocal"))
            VEC_PUSH(im->ir->arena, &reader->globals, at);
        else if (py_token_in(at - 1, "as") ||
                 (py_token_in(first, "from") && !py_token_in(at + 1, "as . import")))
            forget(im, at);
    }
}

/* `is_certain` unless Python may skip or repeat these lines. */
static void read_suite(Reader *reader, bool is_certain)
{
    Importer *im = &reader->im;
    const char *decorator = NULL;
    while (reader->at->kind != PY_TOKEN_DEDENT && reader->at->kind != PY_TOKEN_END) {
        const PyToken *first = reader->at;
        if (first->kind == PY_TOKEN_INDENT)
            TVM_FAIL(im, first->span, "this line is indented for no reason");
        while (reader->at++->kind != PY_TOKEN_NEWLINE)
            continue;
        read_statements(im, first, reader->at - 1, is_certain);
        if (py_token_in(first, "@")) {
            if (py_among(decorator_name(first), "prim_func macro inline"))
                decorator = decorator_name(first);
            continue;
        }
        if (decorator)
            add_def(reader, first, !py_same(decorator, "prim_func"));
        decorator = NULL;
        const TvmName *outer = im->names;
        size_t globals = reader->globals.count;
        read_header(reader, first, reader->at - 1);
        bool has_scope = py_token_in(first, "def class");
        if (reader->at->kind == PY_TOKEN_INDENT && py_token_in(reader->at - 2, ":")) {
            reader->at++;
            read_suite(reader, has_scope);
            reader->at++;
        }
        if (has_scope)
            im->names = outer;
        for (size_t i = globals; has_scope && i < reader->globals.count; i++)
            forget(im, reader->globals.items[i]);
    }
}

static void read_module(void *context)
{
    Reader *reader = context;
    Importer *im = &reader->im;
    static const char *const dialects[] = {"T", "tir", "tirx"};
    for (size_t i = 0; i < COUNT_OF(dialects); i++)
        tvm_bind(im, dialects[i], (TvmValue){.kind = TVM_DIALECT});
    reader->at = py_tokenize(reader->source, (Span){0}, im->diagnostics);
    read_suite(reader, true);
    TvmFile *file = im->file;
    VEC_EACH(def, &file->defs)
        if (!(*def)->is_macro)
            tvm_function(im, *def, (Span){0});
    /* The last function is the one that runs by default, and for TVM that is `main`. */
    for (int is_main = 0; is_main < 2; is_main++)
        VEC_EACH(def, &file->defs)
            if ((*def)->function && py_same((*def)->function->name, "main") == is_main)
                VEC_PUSH(im->ir->arena, &im->ir->functions, (*def)->function);
    if (im->ir->functions.count == 0)
        TVM_FAIL(im, (Span){0}, "the file has no function with the decorator @T.prim_func");
}

Module *tvmscript_read(Arena *arena, const Source *source, Diagnostics *diagnostics)
{
    Module *module = ARENA_NEW(arena, Module, 1);
    *module = (Module){.arena = arena, .source_name = source->name};
    Reader reader = {{module, diagnostics, ARENA_NEW(arena, TvmFile, 1), .function = NULL},
                     .source = source};
    reader.im.file->length = source->length;
    if (arena_protect(arena, read_module, &reader))
        return module;
    if (arena->failure != py_reported)
        diagnose(diagnostics, SEVERITY_ERROR, module->span, "%s", arena->failure);
    return NULL;
}
