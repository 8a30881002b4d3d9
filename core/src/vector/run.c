/* Runs a program's steps over blocks of lanes. */
#include <string.h>

#include "vector/program.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    CACHE_LINE = 64,
    DENSE_GROUPS = 16
};

/* The scratch holds the steps' storage, and behind it a pointer to each step's result. */
typedef struct machine {
    const kin_kernels *kernels;
    char *storage;
    const void **results;
} machine;

size_t kin_vector_scratch_size(const kin_vector_program *program) {
    return CACHE_LINE + program->storage_size + program->step_count * sizeof(void *);
}

static machine machine_of(const kin_vector_run *run) {
    char *storage = (char *)run->scratch + (0 - (uintptr_t)run->scratch) % CACHE_LINE;
    return (machine){.kernels = run->level == KIN_VECTOR_AVX512 ? kin_kernels_avx512
                                : run->level == KIN_VECTOR_AVX2 ? kin_kernels_avx2
                                                                : kin_kernels_portable,
                     .storage = storage,
                     .results = (const void **)(void *)(storage + run->program->storage_size)};
}

static inline void aim(kin_kernel_call *call, const machine *m, const kin_step *step) {
    call->out = m->storage + step->storage;
    for (int i = 0; i < 3; i++) {
        call->operands[i] = m->results[step->operands[i]];
        call->wrap[i] = step->wrap[i];
    }
}

static inline void choose(const kin_kernel_call *call) {
    const kin_mask *test = call->operands[0], *yes = call->operands[1], *no = call->operands[2];
    kin_mask result;
    for (int i = 0; i < KIN_MASK_WORDS; i++)
        result.words[i] = (test->words[i] & yes->words[i]) | (~test->words[i] & no->words[i]);
    *(kin_mask *)call->out = result;
}

/* Fills a uniform's group of lanes, or all of a mask, from the first lane. */
static void spread(void *out, kin_lane_type type) {
    if (type == KIN_LANE_MASK) {
        memset(out, ((kin_mask *)out)->words[0] & 1 ? UINT8_MAX : 0, sizeof(kin_mask));
        return;
    }
    for (size_t i = 1; i < KIN_GROUP_LANES; i++) {
        if (type == KIN_LANE_F32)
            memcpy((float *)out + i, out, sizeof(float));
        else
            memcpy((double *)out + i, out, sizeof(double));
    }
}

void kin_vector_start(const kin_vector_run *run) {
    const machine m = machine_of(run);
    kin_kernel_call call = {.groups = 1, .needed = {{1}}};
    for (uint32_t i = 0; i < run->program->uniform_count; i++) {
        const kin_step *step = &run->program->steps[i];
        void *out = m.storage + step->storage;
        m.results[i] = out;
        if (step->op == KIN_OP_CONSTANT && step->type == KIN_LANE_F32) {
            *(float *)out = (float)step->value.real;
        } else if (step->op == KIN_OP_CONSTANT || step->op == KIN_OP_INPUT) {
            memcpy(out, step->op == KIN_OP_INPUT ? &run->inputs[step->value.integer] : &step->value,
                   sizeof step->value);
        } else {
            aim(&call, &m, step);
            if (step->op == KIN_OP_CHOOSE)
                choose(&call);
            else
                kin_kernels_call(m.kernels, step->op, step->form, &call);
        }
        spread(out, step->type);
    }
}

/* A bit for each group that has a lane. */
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

static inline void need(kin_kernel_call *call, const kin_mask *active, const kin_mask *mask) {
    kin_mask needed;
    for (int i = 0; i < KIN_MASK_WORDS; i++)
        needed.words[i] = active->words[i] & mask->words[i];
    call->needed = needed;
    uint32_t groups = occupied_groups(&needed);
    /* Picking out most of the groups costs more than doing all. */
    call->groups = groups == KIN_ALL_GROUPS || kin_count_bits(groups) > DENSE_GROUPS ? KIN_ALL_GROUPS : groups;
}

/* The bits of a word whose first is lane `first` that stand for lanes below `limit`. */
static inline uint64_t lanes_below(uint32_t limit, uint32_t first) {
    return limit <= first ? 0 : limit - first >= 64 ? UINT64_MAX : (UINT64_C(1) << (limit - first)) - 1;
}

/* Drops the first active lane that exits and all after it, and returns it; or returns `otherwise`. */
static uint32_t stop_at_exit(kin_mask *active, const kin_mask *exits, uint32_t otherwise) {
    for (uint32_t i = 0; i < KIN_MASK_WORDS; i++) {
        uint64_t word = active->words[i] & exits->words[i];
        if (!word) continue;
        uint32_t lane = i * 64 + kin_lowest_bit(word);
        for (; i < KIN_MASK_WORDS; i++)
            active->words[i] &= lanes_below(lane, i * 64);
        return lane;
    }
    return otherwise;
}

/* A block is too short for the processor to see a stream in it, so it is told of the next one. */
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

/* Returns the first lane that exits, or KIN_VECTOR_LANES. */
static uint32_t run_block(const kin_vector_run *run, const machine *m, uint32_t first_slot, kin_mask active) {
    static const double absent[KIN_VECTOR_LANES];
    const kin_layout *layout = run->layout;
    const kin_step *end = run->program->steps + run->program->step_count;
    const void **result = m->results + run->program->uniform_count;
    uint32_t exit = KIN_VECTOR_LANES;
    kin_kernel_call call;
    need(&call, &active, &active);
    const bool is_dense = call.groups == KIN_ALL_GROUPS;

    for (const kin_step *step = run->program->steps + run->program->uniform_count; step < end; step++, result++) {
        if (step->op == KIN_OP_COLUMN) {
            const char *cells = kin_place_cell(layout, &step->place, first_slot);
            *result = cells ? cells : (const char *)absent;
            if (is_dense) prefetch_block(layout, &step->place, first_slot + KIN_VECTOR_LANES);
            continue;
        }
        aim(&call, m, step);
        *result = call.out;
        if (step->op < KIN_KERNEL_COUNT) {
            if (!call.groups) continue;
            if (step->op >= KIN_OP_GET) {
                char *cells = kin_place_cell(layout, &step->place, first_slot);
                if (!cells) continue;
                if (step->op == KIN_OP_PUT)
                    call.out = cells;
                else
                    call.operands[0] = cells;
            }
            kin_kernels_call(m->kernels, step->op, step->form, &call);
            continue;
        }
        switch (step->op) {
        case KIN_OP_CHOOSE: choose(&call); break;
        case KIN_OP_WITHIN: need(&call, &active, call.operands[0]); break;
        case KIN_OP_ENTITY: kin_vector_run_entity(layout, first_slot, &call); break;
        case KIN_OP_HAS: kin_vector_run_has(layout, first_slot, step, &call); break;
        case KIN_OP_IS_PENDING: kin_vector_run_is_pending(first_slot, &active, &call); break;
        case KIN_OP_LOAD: kin_vector_run_load(layout, first_slot, step, &call); break;
        case KIN_OP_TEXT_IS: kin_vector_run_text_is(layout, first_slot, step, &call, (const char *)end); break;
        case KIN_OP_STORE: kin_vector_run_store(layout, first_slot, step, &call); break;
        case KIN_OP_EXIT: {
            uint32_t earlier = exit;
            exit = stop_at_exit(&active, call.operands[0], exit);
            if (exit != earlier) need(&call, &active, &call.needed);
            break;
        }
        default: {
            uint32_t count = 1;
            while (step + count < end && step[count].op == KIN_OP_FOLD &&
                   step[count].value.integer == step->value.integer)
                count++;
            kin_vector_run_folds(&run->totals[step->value.integer], step, count, m->results, &active);
            step += count - 1;
            result += count - 1;
        }
        }
    }
    return exit;
}

uint32_t kin_vector_span(const kin_vector_run *run, const kin_span *span, uint32_t from, uint32_t to) {
    const machine m = machine_of(run);
    for (uint32_t first = from - from % KIN_VECTOR_LANES; first < to; first += KIN_VECTOR_LANES) {
        kin_mask active;
        uint64_t any = 0;
        memcpy(&active, &span->mask[first / 64], sizeof active);
        for (uint32_t i = 0; (first < from || first + KIN_VECTOR_LANES > to) && i < KIN_MASK_WORDS; i++)
            active.words[i] &= lanes_below(to, first + i * 64) & ~lanes_below(from, first + i * 64);
        for (uint32_t i = 0; i < KIN_MASK_WORDS; i++)
            any |= active.words[i];
        if (!any) continue;
        uint32_t exit = run_block(run, &m, span->chunk * KIN_CHUNK_SLOTS + first, active);
        if (exit < KIN_VECTOR_LANES) return first + exit;
    }
    return to;
}
