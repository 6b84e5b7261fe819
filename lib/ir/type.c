#include "ir/type.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TypeName type_name(Type type)
{
    TypeName name;
    if (type_is_vector(type))
        snprintf(name.text, sizeof name.text, "%sx%u", kind_name(type.kind), type.lanes);
    else
        snprintf(name.text, sizeof name.text, "%s", kind_name(type.kind));
    return name;
}

bool type_parse(const char *name, Type *type)
{
    for (Kind kind = KIND_BOOL; kind < KIND_COUNT; kind++) {
        size_t length = strlen(kind_name(kind));
        if (strncmp(name, kind_name(kind), length) != 0)
            continue;
        const char *rest = name + length;
        if (!*rest) {
            *type = type_scalar(kind);
            return true;
        }
        if (rest[0] == 'x' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]) {
            unsigned long lanes = strtoul(rest + 1, NULL, 10);
            *type = type_of(kind, lanes > UINT16_MAX ? UINT16_MAX : (unsigned)lanes);
            return true;
        }
    }
    return false;
}
