/* A main for a harness without libFuzzer: it gives it each file that is named, once. */
#include "harness.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    static uint8_t bytes[1 << 20];
    for (int i = 1; i < argc; i++) {
        FILE *file = fopen(argv[i], "rb");
        if (!file)
            harness_fail("cannot read", argv[i]);
        LLVMFuzzerTestOneInput(bytes, fread(bytes, 1, sizeof bytes, file));
        fclose(file);
    }
    printf("%d inputs replayed\n", argc - 1);
    return 0;
}
