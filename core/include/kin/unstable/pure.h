/* A C function of numbers that a host has declared pure. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_PURE_H
#define KIN_UNSTABLE_PURE_H

#include <math.h>
#include <stdint.h>

enum {
    KIN_PURE_MAX_ARITY = 6
};

typedef struct kin_pure_function {
    double (*call)(void *context, const double *arguments);
    void *context;
    uint32_t arity;
    char name[];
} kin_pure_function;

/* Calls the function. A NaN loses its payload, which LuaJIT would take for another type of value. */
static inline double kin_pure_call(const kin_pure_function *function, const double *arguments) {
    const double result = function->call(function->context, arguments);
    return isnan(result) ? (double)NAN : result;
}

#endif
