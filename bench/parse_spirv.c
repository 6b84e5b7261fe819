/* The least that a splitter must do. Usage: parse_spirv MODULE [OUTPUT BYTES]...
 * Reads and parses MODULE, then writes so many of its bytes to each OUTPUT. */
#include <err.h>
#include <spirv-tools/libspirv.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int main(int count, char **words)
{
    struct stat status;
    FILE *input = count > 1 ? fopen(words[1], "rb") : NULL;
    if (!input || stat(words[1], &status) != 0)
        err(EXIT_FAILURE, "cannot open the module");
    size_t size = (size_t)status.st_size;
    uint32_t *module = malloc(size);
    if (!module || fread(module, 1, size, input) != size || fclose(input) != 0)
        err(EXIT_FAILURE, "cannot read the module");
    spv_context context = spvContextCreate(SPV_ENV_UNIVERSAL_1_6);
    if (spvBinaryParse(context, NULL, module, size / 4, NULL, NULL, NULL) != SPV_SUCCESS)
        errx(EXIT_FAILURE, "cannot parse the module");
    for (int i = 2; i + 1 < count; i += 2) {
        size_t bytes = strtoul(words[i + 1], NULL, 10);
        FILE *output = fopen(words[i], "wb");
        if (!output || bytes > size || fwrite(module, 1, bytes, output) != bytes ||
            fclose(output) != 0)
            err(EXIT_FAILURE, "cannot write %s", words[i]);
    }
    spvContextDestroy(context);
    free(module);
    return EXIT_SUCCESS;
}
