/* The modules under lua/kin, compiled into the host library so that it needs no search path. */
#ifndef KIN_HOST_EMBEDDED_H
#define KIN_HOST_EMBEDDED_H

#include <stddef.h>

typedef struct kin_embedded_module {
    const char *name;       /* as given to `require` */
    const char *chunk_name; /* as shown in tracebacks */
    const char *text;
    size_t size;
} kin_embedded_module;

/* The modules, ending with an entry whose name is NULL. The build generates this array. */
extern const kin_embedded_module kin_embedded_modules[];

#endif
