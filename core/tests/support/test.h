/* What every C test includes: cmocka, an allocator that counts and fails, and seeded random numbers. */
#ifndef KIN_TESTS_SUPPORT_TEST_H
#define KIN_TESTS_SUPPORT_TEST_H

#include "kin/world.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/*
 * The state of a test allocator; start it zeroed. Any thread may allocate. Fresh and freed memory is filled with junk,
 * and a wrong `old_size` aborts.
 */
typedef struct kin_test_heap {
    atomic_size_t bytes;    /* in use */
    atomic_size_t blocks;   /* in use */
    atomic_size_t calls;    /* to allocate or resize; freeing does not count */
    atomic_size_t failures; /* since kin_test_heap_fail_at */
    atomic_size_t failing_call;
} kin_test_heap;

void *kin_test_heap_resize(void *heap, void *block, size_t old_size, size_t new_size);

/* Makes the n-th call from now fail, once, counting from 1. With 0, none fails. */
void kin_test_heap_fail_at(kin_test_heap *heap, size_t n);

/* A kin_allocator that allocates from `heap`. */
#define KIN_TEST_ALLOCATOR(heap) ((kin_allocator){kin_test_heap_resize, (heap)})

typedef struct kin_test_random {
    uint64_t state;
} kin_test_random;

/* Makes a generator that is seeded with the environment's KIN_SEED if that is set, or else `seed`. Prints the seed. */
kin_test_random kin_test_random_new(uint64_t seed);
uint64_t kin_test_random_next(kin_test_random *random);
/* Returns a number in [0, bound). */
uint32_t kin_test_random_below(kin_test_random *random, uint32_t bound);
/* Returns a number in [0, 1). */
double kin_test_random_unit(kin_test_random *random);

#endif
