/* Runs a program's steps over blocks of lanes. */
#include <assert.h>
#include <string.h>

#include "vector/program.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    CACHE_LINE = 64,
    DENSE_GROUPS = 16
};

/* The state of a run. It lies in the scratch memory, after the steps' storage. */
typedef struct machine {
    const kin_kernels *kernels;
    char *storage;
    uint32_t last_exit;
    const char *areas[];
} machine;

size_t kin_vector_scratch_size(const kin_vector_program *program) {
    return CACHE_LINE + program->storage_size + sizeof(machine) + program->area_count * sizeof(char *);
}

bool kin_vector_reads_holders(const kin_vector_program *program) {
    for (uint32_t i = program->uniform_count; i < program->first_effect; i++)
        if (program->steps[i].op == KIN_OP_HOLDER) return true;
    return false;
}

static machine *machine_of(const kin_vector_run *run) {
    char *storage = (char *)run->scratch + (0 - (uintptr_t)run->scratch) % CACHE_LINE;
    return (machine *)(void *)(storage + run->program->storage_size);
}

static inline void set_operands(kin_kernel_call *call, const machine *m, const kin_step *step) {
    call->out = m->storage + step->storage;
    for (int i = 0; i < 3; i++)
        call->operands[i] = kin_step_operand(step, m->areas, i);
    memcpy(call->wrap, step->wrap, sizeof call->wrap);
}

/*
 * Returns a step's operand that is a mask. Masks are never read in place from a column, so they are all in `storage`.
 */
static inline const kin_mask *mask_operand(const char *storage, const kin_step *step, int which) {
    return (const kin_mask *)(const void *)(storage + step->operands[which]);
}

static inline void choose(char *storage, const kin_step *step) {
    const kin_mask *test = mask_operand(storage, step, 0), *yes = mask_operand(storage, step, 1),
                   *no = mask_operand(storage, step, 2);
    kin_mask result;
    for (int i = 0; i < KIN_MASK_WORDS; i++)
        result.words[i] = (test->words[i] & yes->words[i]) | (~test->words[i] & no->words[i]);
    *(kin_mask *)(void *)(storage + step->storage) = result;
}

static void compute_uniform(const machine *m, const kin_step *step) {
    kin_kernel_call call = {.groups = 1, .needed = {{1}}};
    kin_lane_value first;
    set_operands(&call, m, step);
    kin_kernels_call(m->kernels, step->op, step->form, &call);
    if (step->type == KIN_LANE_F32)
        first.real = *(const float *)call.out;
    else
        memcpy(&first, call.out, sizeof first);
    kin_vector_spread(call.out, step->type, first);
}

static inline kin_lane_value input_for(const kin_vector_run *run, const kin_step *step) {
    return step->operands[0] == KIN_VECTOR_DROPPED ? step->value : run->inputs[step->operands[0]];
}

void kin_vector_start(const kin_vector_run *run) {
    const kin_vector_program *program = run->program;
    machine *m = machine_of(run);
    char *storage = (char *)m - program->storage_size;
    m->areas[0] = m->storage = memcpy(storage, program->steps + program->step_count, program->constants_size);
    m->kernels = run->level == KIN_VECTOR_AVX512 ? kin_vector_kernels_avx512
                 : run->level == KIN_VECTOR_AVX2 ? kin_vector_kernels_avx2
                                                 : kin_vector_kernels_portable;
    for (const kin_step *step = program->steps; step < program->steps + program->uniform_count; step++) {
        if (step->op == KIN_OP_INPUT)
            kin_vector_spread(storage + step->storage, step->type, input_for(run, step));
        else if (step->op == KIN_OP_CHOOSE)
            choose(storage, step);
        else
            compute_uniform(m, step);
    }
}

/* Returns a bit for each group in which the mask has a lane. */
static inline uint32_t occupied_groups(const kin_mask *mask) {
    uint32_t groups = 0;
#ifdef __SSE2__
    for (int half = 0; half < 2; half++) {
        __m128i bytes = _mm_loadu_si128((const void *)&mask->words[2 * half]);
        groups |= (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128())) << 16 * half;
    }
    return ~groups;
#else
    const uint64_t low_bits = UINT64_C(0x7f7f7f7f7f7f7f7f);
    for (int i = 0; i < KIN_MASK_WORDS; i++) {
        uint64_t high_bits = (((mask->words[i] & low_bits) + low_bits) | mask->words[i]) & ~low_bits;
        groups |= (uint32_t)((high_bits * UINT64_C(0x0002040810204081)) >> 56) << 8 * i;
    }
    return groups;
#endif
}

static inline void set_needed_lanes(kin_kernel_call *call, const kin_mask *active, const kin_mask *mask) {
    kin_mask needed;
    for (int i = 0; i < KIN_MASK_WORDS; i++)
        needed.words[i] = active->words[i] & mask->words[i];
    call->needed = needed;
    const uint32_t groups = occupied_groups(&needed);
    /* If most groups of lanes are needed, it is faster for a kernel to process all groups than to pick those out. */
    const bool is_dense = groups >> DENSE_GROUPS && (groups == KIN_ALL_GROUPS || kin_count_bits(groups) > DENSE_GROUPS);
    call->groups = is_dense ? KIN_ALL_GROUPS : groups;
}

/* Returns the bits for the lanes below `limit`, in a mask word that starts at lane `first`. */
static inline uint64_t lanes_below(uint32_t limit, uint32_t first) {
    return limit <= first ? 0 : limit - first >= 64 ? UINT64_MAX : (UINT64_C(1) << (limit - first)) - 1;
}

static inline bool overlap(const kin_mask *a, const kin_mask *b) {
    uint64_t any = 0;
    for (int i = 0; i < KIN_MASK_WORDS; i++)
        any |= a->words[i] & b->words[i];
    return any != 0;
}

/* Removes from `active` its first lane that is in `exits`, and all later lanes. Returns that first lane. */
static uint32_t stop_at_exit(kin_mask *active, const kin_mask *exits) {
    assert(overlap(active, exits));
    uint32_t i = 0;
    while (!(active->words[i] & exits->words[i]))
        i++;
    const uint32_t lane = i * 64 + kin_lowest_bit(active->words[i] & exits->words[i]);
    for (; i < KIN_MASK_WORDS; i++)
        active->words[i] &= lanes_below(lane, i * 64);
    return lane;
}

/* Removes from `active` only the lanes that are in `exits`, and returns how many it removed. */
static uint32_t count_exits(kin_mask *active, const kin_mask *exits) {
    uint32_t count = 0;
    for (int i = 0; i < KIN_MASK_WORDS; i++) {
        count += kin_count_bits(active->words[i] & exits->words[i]);
        active->words[i] &= ~exits->words[i];
    }
    return count;
}

/* Prefetches KIN_VECTOR_LANES cells of a column. That run is too short for the processor's own prefetcher. */
static inline void prefetch_block(const kin_layout *layout, const kin_vector_place *place, uint32_t first_slot) {
#ifdef __GNUC__
    const char *cells = kin_place_cell(layout, place, first_slot);
    for (size_t at = 0; cells && at < (size_t)KIN_VECTOR_LANES * place->stride; at += 4 * CACHE_LINE)
        for (size_t line = 0; line < 4; line++)
            __builtin_prefetch(cells + at + line * CACHE_LINE);
#else
    (void)layout, (void)place, (void)first_slot;
#endif
}

/* Runs one of the steps that access the world lane by lane. */
static void run_lookup(const kin_vector_run *run, uint32_t first_slot, const kin_step *step, const kin_mask *active,
                       const kin_kernel_call *call) {
    const kin_vector_program *program = run->program;
    const char *texts = (const char *)(program->steps + program->step_count) + program->constants_size;
    switch (step->op) {
    case KIN_OP_ENTITY: kin_vector_run_entity(run->layout, first_slot, call); break;
    case KIN_OP_HAS: kin_vector_run_has(run->layout, first_slot, step, call); break;
    case KIN_OP_IS_PENDING: kin_vector_run_is_pending(first_slot, active, call); break;
    case KIN_OP_RECORD: kin_vector_run_record(run->layout, step, call); break;
    case KIN_OP_LOAD: kin_vector_run_load(run->layout, first_slot, step, call); break;
    case KIN_OP_CALL: kin_vector_run_call(step, call); break;
    case KIN_OP_TEXT_IS: kin_vector_run_text_is(run->layout, first_slot, step, call, texts); break;
    case KIN_OP_OBJECT_IS_TRUE: kin_vector_run_object_is_true(run, first_slot, step, call); break;
    default: kin_vector_run_store(run->layout, first_slot, step, call); break;
    }
}

static inline void run_kernel(const kin_layout *layout, const machine *m, uint32_t first_slot, const kin_step *step,
                              kin_kernel_call *call) {
    set_operands(call, m, step);
    if (step->op >= KIN_OP_GET) {
        char *cells = kin_place_cell(layout, &step->place, first_slot);
        if (!cells) return;
        if (step->op == KIN_OP_PUT)
            call->out = cells;
        else
            call->operands[0] = cells;
    }
    kin_kernels_call(m->kernels, step->op, step->form, call);
}

/*
 * A fold step accumulates values into a total: a sum, minimum or maximum. Runs `step` together with the fold steps
 * directly after it that have the same total, and returns the last step that it ran.
 */
static const kin_step *run_folds(const kin_vector_run *run, const machine *m, const kin_step *step,
                                 const kin_mask *active) {
    const kin_step *end = run->program->steps + run->program->step_count, *last = step;
    while (last + 1 < end && last[1].op == KIN_OP_FOLD && last[1].value.integer == step->value.integer)
        last++;
    kin_vector_run_folds(&run->totals[step->value.integer], step, (uint32_t)(last - step) + 1, m->areas, active);
    return last;
}

/*
 * Runs one block of lanes, and returns the first lane that exits, or KIN_VECTOR_LANES. If `counts` is given, it stores
 * nothing and counts the lanes that take each exit.
 */
static uint32_t run_block(const kin_vector_run *run, machine *m, uint32_t first_slot, kin_mask active,
                          uint64_t *counts) {
    static const double absent[KIN_VECTOR_LANES];
    const kin_layout *layout = run->layout;
    const kin_vector_program *program = run->program;
    const kin_step *end = program->steps + (counts ? program->first_effect : program->step_count);
    char *storage = m->storage;
    uint32_t exit = KIN_VECTOR_LANES;
    kin_kernel_call call;
    call.key = run->key;
    set_needed_lanes(&call, &active, &active);
    const bool is_dense = call.groups == KIN_ALL_GROUPS;

    for (const kin_step *step = program->steps + program->uniform_count; step < end; step++) {
        if (step->op < KIN_KERNEL_COUNT) {
            run_kernel(layout, m, first_slot, step, &call);
            continue;
        }
        if (step->op == KIN_OP_CHOOSE) {
            choose(storage, step);
        } else if (step->op == KIN_OP_WITHIN) {
            set_needed_lanes(&call, &active, mask_operand(storage, step, 0));
        } else if (step->op == KIN_OP_COLUMN) {
            const char *cells = kin_place_cell(layout, &step->place, first_slot);
            m->areas[step->storage] = cells ? cells : (const char *)absent;
            if (is_dense) prefetch_block(layout, &step->place, first_slot + KIN_VECTOR_LANES);
        } else if (step->op == KIN_OP_EXIT) {
            const kin_mask *exits = mask_operand(storage, step, 0);
            if (overlap(&active, exits)) {
                m->last_exit = (uint32_t)step->value.integer;
                if (counts)
                    counts[m->last_exit] += count_exits(&active, exits);
                else
                    exit = stop_at_exit(&active, exits);
                set_needed_lanes(&call, &active, &call.needed);
            }
        } else if (step->op == KIN_OP_HOLDER) {
            const kin_entity *ids = run->holders[step->value.integer & UINT32_MAX];
            const size_t first = (size_t)(step->value.integer >> 32) * run->stride + kin_slot_index(first_slot);
            m->areas[step->storage] = ids ? (const char *)(ids + first) : (const char *)absent;
        } else if (step->op == KIN_OP_DRAWN) {
            *run->has_drawn |= overlap(&active, mask_operand(storage, step, 0));
        } else if (step->op == KIN_OP_FOLD) {
            step = run_folds(run, m, step, &active);
        } else {
            set_operands(&call, m, step);
            run_lookup(run, first_slot, step, &active, &call);
        }
        if (!call.groups) step += step->idle;
    }
    return exit;
}

static inline uint32_t run_blocks(const kin_vector_run *run, const kin_span *span, uint32_t from, uint32_t to,
                                  uint64_t *counts) {
    machine *m = machine_of(run);
    for (uint32_t first = from - from % KIN_VECTOR_LANES; first < to; first += KIN_VECTOR_LANES) {
        kin_mask active;
        memcpy(&active, &span->mask[first / 64], sizeof active);
        if (!overlap(&active, &active)) continue;
        if (first < from || first + KIN_VECTOR_LANES > to) {
            for (uint32_t i = 0; i < KIN_MASK_WORDS; i++)
                active.words[i] &= lanes_below(to, first + i * 64) & ~lanes_below(from, first + i * 64);
            if (!overlap(&active, &active)) continue;
        }
        uint32_t exit = run_block(run, m, span->chunk * KIN_CHUNK_SLOTS + first, active, counts);
        if (exit < KIN_VECTOR_LANES) return first + exit;
    }
    return to;
}

uint32_t kin_vector_span(const kin_vector_run *run, const kin_span *span, uint32_t from, uint32_t to) {
    return run_blocks(run, span, from, to, NULL);
}

uint32_t kin_vector_last_exit(const kin_vector_run *run) {
    return machine_of(run)->last_exit;
}

void kin_vector_survey(const kin_vector_run *run, const kin_span *span, uint64_t *counts) {
    run_blocks(run, span, 0, KIN_CHUNK_SLOTS, counts);
}
