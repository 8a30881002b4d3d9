/* The test allocator. */
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Precedes each block, and keeps malloc's alignment. */
typedef union header {
    size_t size;
    max_align_t alignment;
} header;

static void release(kin_test_heap *heap, void *block, size_t size) {
    if (!block) return;
    header *start = (header *)block - 1;
    if (start->size != size) {
        fprintf(stderr, "a block of %zu bytes was given back as one of %zu\n", start->size, size);
        abort();
    }
    heap->bytes -= size;
    heap->blocks--;
    /* Without the volatile pointer, the compiler would drop this store to memory that is freed next. */
    void *(*volatile fill)(void *, int, size_t) = memset;
    fill(block, 0xDD, size);
    free(start);
}

static void *allocate(kin_test_heap *heap, size_t size) {
    if (++heap->calls == heap->failing_call) {
        heap->failures++;
        return NULL;
    }
    header *start = size < SIZE_MAX / 2 ? malloc(sizeof *start + size) : NULL;
    if (!start) return NULL;
    start->size = size;
    heap->bytes += size;
    heap->blocks++;
    return memset(start + 1, 0xCD, size);
}

/* A resized block always moves, which exposes pointers that are kept into it. */
void *kin_test_heap_resize(void *heap, void *block, size_t old_size, size_t new_size) {
    void *moved = NULL;
    if (new_size > 0) {
        moved = allocate(heap, new_size);
        if (!moved) return NULL;
        if (block) memcpy(moved, block, old_size < new_size ? old_size : new_size);
    }
    release(heap, block, old_size);
    return moved;
}

void kin_test_heap_fail_at(kin_test_heap *heap, size_t n) {
    heap->failing_call = n ? heap->calls + n : 0;
    if (n) heap->failures = 0;
}
