#include "compiler/installed.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <unistd.h>

static const char *own_folder(char path[PATH_MAX])
{
    static const char anchor = 0;
    struct link_map *holder;
    if (dladdr1(&anchor, &(Dl_info){0}, (void **)&holder, RTLD_DL_LINKMAP) && holder->l_name[0] &&
        dlinfo(holder, RTLD_DI_ORIGIN, path) == 0)
        return path;
    return readlink("/proc/self/exe", path, PATH_MAX - 1) > 0 ? dirname(path) : ".";
}

const char *installed_path(Arena *arena, const char *file)
{
    char path[PATH_MAX] = "";
    const char *folder = own_folder(path);
    const char *beside = arena_printf(arena, "%s/%s", folder, file);
    const char *installed = arena_printf(arena, "%s/../lib/tirc/%s", folder, file);
    return access(beside, F_OK) != 0 && access(installed, F_OK) == 0 ? installed : beside;
}

static const void *open_plugin(const char *file, const char *symbol, const char *what,
                               Diagnostics *diagnostics)
{
    void *library = dlopen(installed_path(diagnostics->arena, file), RTLD_LAZY | RTLD_LOCAL);
    const void *plugin = library ? dlsym(library, symbol) : NULL;
    if (!plugin)
        diagnose(diagnostics, SEVERITY_ERROR, (Span){0}, "cannot load %s: %s", what, dlerror());
    return plugin;
}

const LlvmPlugin *open_llvm_plugin(Diagnostics *diagnostics)
{
    return open_plugin(LLVM_PLUGIN_FILE, LLVM_PLUGIN_SYMBOL, "the LLVM back end", diagnostics);
}

const SpirvPlugin *open_spirv_plugin(Diagnostics *diagnostics)
{
    return open_plugin(SPIRV_PLUGIN_FILE, SPIRV_PLUGIN_SYMBOL, "SPIRV-Tools", diagnostics);
}
