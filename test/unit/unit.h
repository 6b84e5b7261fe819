/* Each file of unit tests ends in UNIT_TESTS, which hands its tests to main.c. */
#ifndef TIRC_TEST_UNIT_H
#define TIRC_TEST_UNIT_H

#include <check.h>

void unit_register(const char *name, const TTest *const *tests, size_t count);

#define UNIT_TESTS(name, ...)                                       \
    __attribute__((constructor)) static void register_tests(void)   \
    {                                                               \
        const TTest *const tests[] = {__VA_ARGS__};                 \
        unit_register(name, tests, sizeof tests / sizeof tests[0]); \
    }

#endif
