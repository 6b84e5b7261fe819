#include "ir/builtin.h"

#include <string.h>

Builtin builtin_of(Op op)
{
    const char *at = op_info(op).signature;
    Builtin builtin = {0};
    if (*at != '(')
        builtin.head = *at++;
    size_t count = 0;
    for (at++; *at != ')'; at++) {
        if (*at == 'L') {
            builtin.takes_lanes = true;
        } else if (*at == '?' || *at == '*') {
            builtin.least--;
            builtin.most = *at == '*' ? MAX_LANES + 1 : builtin.most;
        } else {
            builtin.letters[count++] = *at;
            builtin.least = builtin.most = count;
        }
    }
    builtin.result = at[1];
    return builtin;
}

const char *builtin_word(char head, unsigned choice)
{
    if (head == 'F')
        return choice < FIELD_COUNT ? field_name(choice) : NULL;
    if (head == 'R')
        return choice < RECORD_COUNT ? record_name(choice) : NULL;
    return choice < ATOMIC_COUNT ? atomic_name(choice) : NULL;
}

char builtin_letter(const Builtin *builtin, size_t position)
{
    size_t count = strlen(builtin->letters);
    return builtin->letters[position < count ? position : count - 1];
}

static Kind letter_kind(char letter, const Node *head, const Node *const *args)
{
    switch (letter) {
    case 'x':
    case 'X':
    case 'k':
        return KIND_INDEX;
    case 'i':
        return KIND_I32;
    case 'h':
    case 's':
        return KIND_HANDLE;
    case 'M':
    case 'B':
        return KIND_BOOL;
    case 'e':
        return args[0]->type.kind;
    case 'f':
        return field_kind(head->choice);
    default:
        return KIND_VOID;
    }
}

Kind builtin_operand_kind(const Builtin *builtin, const Node *head, size_t position,
                          const Node *const *args)
{
    return letter_kind(builtin_letter(builtin, position), head, args);
}

bool builtin_letter_has_lanes(char letter)
{
    return letter == 'X' || letter == 'M' || letter == 'e' || letter == 't';
}

Type builtin_result(const Builtin *builtin, const Node *head, size_t count, const Node *const *args)
{
    Type operand = TYPE_VOID;
    for (size_t i = 0; i < count; i++)
        if (builtin_letter_has_lanes(builtin_letter(builtin, i)))
            operand = args[i]->type;
    switch (builtin->result) {
    case 'T':
        return type_of(head->type.kind, type_is_void(operand) ? head->type.lanes : operand.lanes);
    case 't':
        return operand;
    case '1':
        return type_scalar(operand.kind);
    case '2':
        return type_of(operand.kind, 2U * operand.lanes);
    case 'n':
        return type_of(operand.kind, (unsigned)(count - builtin->least));
    case 'L':
        return type_of(operand.kind, head->type.lanes);
    default:
        return type_of(letter_kind(builtin->result, head, args),
                       builtin_letter_has_lanes(builtin->result) ? operand.lanes : 1);
    }
}
