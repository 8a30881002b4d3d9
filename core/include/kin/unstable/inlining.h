/* Overrides the compiler's choice of what to inline, on hot paths. Not installed, and free to change. */
#ifndef KIN_UNSTABLE_INLINING_H
#define KIN_UNSTABLE_INLINING_H

/* The second keeps a rare branch's registers and stack out of its caller. */
#ifdef __GNUC__
#define KIN_ALWAYS_INLINE __attribute__((always_inline)) inline
#define KIN_NEVER_INLINE __attribute__((noinline))
#else
#define KIN_ALWAYS_INLINE inline
#define KIN_NEVER_INLINE
#endif

#endif
