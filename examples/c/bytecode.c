/* Loads saxpy.svm, lists what it holds, and calls it within limits. */
#include <stdio.h>
#include <tirc/runtime.h>

static void print_signature(const TircSignature *signature)
{
    static const char *const passings[] = {[TIRC_BY_VALUE] = "", "", "out ", "inout "};
    printf("@%s(", signature->name);
    for (int32_t i = 0; i < signature->parameter_count; i++) {
        const TircParameter *parameter = &signature->parameters[i];
        printf("%s%s: %s%s", i ? ", " : "", parameter->name, passings[parameter->passing],
               parameter->type.name);
        if (parameter->passing == TIRC_BY_VALUE)
            continue;
        printf("[");
        for (int32_t d = 0; d < parameter->rank; d++)
            printf("%s%s", d ? ", " : "", parameter->shape[d]);
        printf("]");
    }
    printf(") -> %s\n", signature->result.name);
}

int main(int count, char **words)
{
    TircError error;
    TircModule *module = tirc_module_load_file(count > 1 ? words[1] : "saxpy.svm", &error);
    TircHost *host = module ? tirc_host_new() : NULL;
    if (!host) {
        fprintf(stderr, "%s\n", module ? "out of memory" : error.message);
        tirc_module_free(module);
        return 1;
    }
    for (int32_t i = 0; i < tirc_module_count(module); i++)
        print_signature(tirc_module_signature(module, i));
    tirc_host_limit_memory(host, 1 << 20);
    tirc_host_limit_steps(host, 1000000);

    float x[] = {1, 2, 3}, y[] = {10, 20, 30};
    int64_t shape[] = {3};
    DLTensor X = {x, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0};
    DLTensor Y = {y, {kDLCPU, 0}, 1, {kDLFloat, 32, 1}, shape, NULL, 0};
    TircValue args[] = {
        {TIRC_FLOAT, .as.real = 2}, {TIRC_TENSOR, .as.tensor = &X}, {TIRC_TENSOR, .as.tensor = &Y}};
    int status =
        tirc_module_call(module, tirc_module_find(module, "saxpy"), host, args, 3, NULL, &error);
    if (status == 0)
        printf("%g %g %g\n", y[0], y[1], y[2]);
    else
        fprintf(stderr, "%s:%u:%u: %s\n", tirc_module_source_name(module), error.line, error.column,
                error.message);
    tirc_host_free(host);
    tirc_module_free(module);
    return status != 0;
}
