/*
 * Keeps the module loaded until the process ends. Closing a state would unload it too early: LuaJIT afterwards runs the
 * finalizers of objects that were made during the close, and a world that was busy still has its threads. On ELF
 * systems a linker flag keeps the module loaded instead.
 */
#if defined(_WIN32)
#include <windows.h>
#elif defined(__APPLE__)
#include <dlfcn.h>
#endif

#include "lua/world_object.h"
#include "module/module.h"

void kin_lua_stay_resident(void) {
#if defined(_WIN32)
    HMODULE module;
    (void)GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                             (const char *)&kin_lua_world_class, &module);
#elif defined(__APPLE__)
    Dl_info info;
    if (dladdr(&kin_lua_world_class, &info)) (void)dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
#endif
}
