/* The live inspector, for C and C++ hosts. It is in the optional library kin::inspector. */
#ifndef KIN_INSPECTOR_H
#define KIN_INSPECTOR_H

#include "kin/host.h"

#define KIN_INSPECTOR_URL_SIZE 800

/* The options of an inspector. Every member is optional. */
typedef struct kin_inspector_desc {
    uint16_t port;     /* default: a free one */
    const char *token; /* 16 to 256 characters; default: a random one */
    bool read_only;
} kin_inspector_desc;

/*
 * Serves the inspector for the host's world until the host is freed, and writes the page's address to `url`. `desc` may
 * be NULL. kin_host_update answers the page's requests. It fails as kin_host_eval does, as for a port that is in use.
 */
KIN_API kin_status kin_inspector_serve(kin_host *host, const kin_inspector_desc *desc,
                                       char url[KIN_INSPECTOR_URL_SIZE]);

/* Answers the page's requests, after waiting up to `seconds` for one. Call it while the host runs no frames. */
KIN_API kin_status kin_inspector_poll(kin_host *host, double seconds);

#endif
