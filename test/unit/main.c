#include "unit.h"

#include <stdlib.h>

enum {
    TIMEOUT_SECONDS = 300 /* only a hang should reach this, even on a slow, busy machine */
};

static SRunner *runner;

void unit_register(const char *name, const TTest *const *tests, size_t count)
{
    TCase *group = tcase_create(name);
    tcase_set_timeout(group, TIMEOUT_SECONDS);
    for (size_t i = 0; i < count; i++)
        tcase_add_test(group, tests[i]);
    Suite *suite = suite_create(name);
    suite_add_tcase(suite, group);
    if (runner)
        srunner_add_suite(runner, suite);
    else
        runner = srunner_create(suite);
}

int main(void)
{
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
