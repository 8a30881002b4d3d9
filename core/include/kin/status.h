/* What every part of kin shares: the version, linkage and status codes. */
#ifndef KIN_STATUS_H
#define KIN_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIN_VERSION_MAJOR 0
#define KIN_VERSION_MINOR 2
#define KIN_VERSION_PATCH 0
#define KIN_VERSION "0.2.0"

/* KIN_EXPORT, KIN_API and KIN_STATUSES are for kin's own use, and may change. */
#if defined(_WIN32) && defined(KIN_BUILDING_SHARED)
#define KIN_EXPORT __declspec(dllexport)
#elif defined(_WIN32) && defined(KIN_SHARED)
#define KIN_EXPORT __declspec(dllimport)
#elif defined(KIN_BUILDING_SHARED)
#define KIN_EXPORT __attribute__((visibility("default")))
#else
#define KIN_EXPORT
#endif

#ifdef __cplusplus
#define KIN_API extern "C" KIN_EXPORT
#else
#define KIN_API extern KIN_EXPORT
#endif

/* New codes are only ever appended. */
#define KIN_STATUSES(X)                                                                                                \
    X(KIN_OK, "ok")                                                                                                    \
    X(KIN_EXISTS, "it is already there")                                                                               \
    X(KIN_MISSING, "it is not there")                                                                                  \
    X(KIN_ERR_DEAD, "the entity is not alive")                                                                         \
    X(KIN_ERR_NOT_LOADED, "the entity is not loaded")                                                                  \
    X(KIN_ERR_DYING, "the entity or its target is being destroyed")                                                    \
    X(KIN_ERR_TARGET_DEAD, "the target is not alive")                                                                  \
    X(KIN_ERR_TARGET_NOT_LOADED, "the target is not loaded")                                                           \
    X(KIN_ERR_NOMEM, "out of memory")                                                                                  \
    X(KIN_ERR_LIMIT, "a limit was reached")                                                                            \
    X(KIN_ERR_ARGUMENT, "invalid argument")                                                                            \
    X(KIN_ERR_TYPE, "no such type, or not of the kind that this call takes")                                           \
    X(KIN_ERR_FIELD, "no such field")                                                                                  \
    X(KIN_ERR_RANGE, "index out of range")                                                                             \
    X(KIN_ERR_DUPLICATE, "the list would hold a target twice")                                                         \
    X(KIN_ERR_CYCLE, "it would close a cycle")                                                                         \
    X(KIN_ERR_RULE, "the link rules cannot be kept")                                                                   \
    X(KIN_ERR_MIGRATION, "the data does not fit the new fields")                                                       \
    X(KIN_ERR_HOOK, "a callback failed")                                                                               \
    X(KIN_ERR_TOO_DEEP, "hooks are nested more than 64 levels deep")                                                   \
    X(KIN_ERR_FROZEN, "structural changes are not allowed while columns are being walked")                             \
    X(KIN_ERR_SEALED, "entities cannot change while types are being declared, or during a save or load")               \
    X(KIN_ERR_BUSY, "not allowed inside a hook or another callback")                                                   \
    X(KIN_ERR_INVALID, "an invariant is broken")                                                                       \
    X(KIN_ERR_CONFLICT, "jobs conflict")                                                                               \
    X(KIN_ERR_ACCESS, "the job has not declared this access")                                                          \
    X(KIN_ERR_IO, "a file could not be read or written")                                                               \
    X(KIN_ERR_NOT_SNAPSHOT, "not a kin snapshot")                                                                      \
    X(KIN_ERR_TRUNCATED, "the snapshot is cut short")                                                                  \
    X(KIN_ERR_DAMAGED, "the snapshot is damaged")                                                                      \
    X(KIN_ERR_NEWER, "the snapshot was written by a newer kin")                                                        \
    X(KIN_ERR_SCRIPT, "a script failed")                                                                               \
    X(KIN_ERR_REFUSED, "a link rule refuses the link")

/*
 * A call that does not return KIN_OK has changed nothing, except that after KIN_ERR_HOOK the operation and its other
 * hooks have finished. KIN_EXISTS and KIN_MISSING mean that there was nothing to do.
 */
#define KIN_STATUS_ENUMERATOR(name, text) name,
typedef enum kin_status {
    KIN_STATUSES(KIN_STATUS_ENUMERATOR)
} kin_status;
#undef KIN_STATUS_ENUMERATOR

/* Returns a short, constant description of the status. */
KIN_API const char *kin_status_text(kin_status status);

#endif
