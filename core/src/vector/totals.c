/* Computes sums, counts, minima and maxima, in entity order, since another order would round floats differently. */
#include <math.h>

#include "vector/program.h"

static double as_real(kin_vector_total number) {
    return number.is_real ? number.value.real : (double)number.value.integer;
}

/* Compares exactly, even a float with an integer that no float can hold. */
static bool is_less(kin_vector_total a, kin_vector_total b) {
    if (!a.is_real && !b.is_real) return a.value.integer < b.value.integer;
    if (as_real(a) != as_real(b) || a.is_real == b.is_real) return as_real(a) < as_real(b);
    if (as_real(a) >= 0x1p63) return b.is_real;
    return a.is_real ? (int64_t)a.value.real < b.value.integer : a.value.integer < (int64_t)b.value.real;
}

static kin_vector_total fold(kin_vector_total total, kin_fold how, kin_vector_total term) {
    if (how == KIN_FOLD_TAKE_LESS) return is_less(term, total) ? term : total;
    if (how == KIN_FOLD_TAKE_GREATER) return is_less(total, term) ? term : total;
    if (how == KIN_FOLD_KEEP_LESS) return is_less(total, term) ? total : term;
    if (how == KIN_FOLD_KEEP_GREATER) return is_less(term, total) ? total : term;
    if (total.is_real || term.is_real) {
        double sum = how == KIN_FOLD_ADD ? as_real(total) + as_real(term) : as_real(total) - as_real(term);
        return (kin_vector_total){{.real = sum}, true};
    }
    uint64_t change = how == KIN_FOLD_ADD ? (uint64_t)term.value.integer : 0 - (uint64_t)term.value.integer;
    return (kin_vector_total){{.integer = (int64_t)((uint64_t)total.value.integer + change)}, false};
}

static kin_vector_total term_at(const kin_step *step, const char *const *areas, size_t lane) {
    const void *values = kin_step_operand(step, areas, 0);
    lane &= step->wrap[0];
    if (step->type == KIN_LANE_I64) return (kin_vector_total){{.integer = ((const int64_t *)values)[lane]}, false};
    double real = step->type == KIN_LANE_F32 ? ((const float *)values)[lane] : ((const double *)values)[lane];
    return (kin_vector_total){{.real = real}, true};
}

static void add_integers(kin_vector_total *total, const kin_step *step, const uint64_t *values, const kin_mask *lanes) {
    uint64_t sum = (uint64_t)total->value.integer;
    if (step->wrap[0]) {
        KIN_FOR_LANES(lane, lanes) sum += values[lane];
    } else {
        for (int word = 0; word < KIN_MASK_WORDS; word++)
            sum += values[0] * kin_count_bits(lanes->words[word]);
    }
    total->value.integer = (int64_t)sum;
}

#define FOLD_AS(type, expression)                                                                                      \
    KIN_FOR_LANES(lane, lanes) {                                                                                       \
        const double term = ((const type *)values)[lane & wrap];                                                       \
        total = expression;                                                                                            \
    }
#define FOLD(how, expression)                                                                                          \
    case KIN_FOLD_##how:                                                                                               \
        if (step->type == KIN_LANE_F32)                                                                                \
            FOLD_AS(float, expression)                                                                                 \
        else                                                                                                           \
            FOLD_AS(double, expression)                                                                                \
        break;

static double fold_reals(double total, const kin_step *step, const void *values, const kin_mask *lanes) {
    const size_t wrap = step->wrap[0];
    switch ((kin_fold)step->fold) {
        FOLD(ADD, total + term)
        FOLD(SUBTRACT, total - term)
        FOLD(TAKE_LESS, term < total ? term : total)
        FOLD(TAKE_GREATER, term > total ? term : total)
        FOLD(KEEP_LESS, total < term ? total : term)
        FOLD(KEEP_GREATER, total > term ? total : term)
    }
    return total;
}

enum {
    MAX_ADDENDS = 4
};

/* One step of a sum such as `total + x + y`. */
typedef struct addend {
    const void *values;
    size_t wrap;
    bool is_f32;
} addend;

/* Describes the steps, if they are a few that each add a float in the same lanes. */
static bool find_addends(const kin_step *steps, uint32_t count, const char *const *areas, addend *addends) {
    for (uint32_t i = 0; i < count; i++) {
        const kin_step *step = &steps[i];
        if (i == MAX_ADDENDS || step->fold != KIN_FOLD_ADD || step->type == KIN_LANE_I64 ||
            kin_step_operand(step, areas, 1) != kin_step_operand(steps, areas, 1))
            return false;
        addends[i] = (addend){kin_step_operand(step, areas, 0), step->wrap[0], step->type == KIN_LANE_F32};
    }
    return true;
}

static inline double add_reals(double total, const addend *addends, uint32_t count, const kin_mask *lanes) {
    KIN_FOR_LANES(lane, lanes) {
        for (const addend *next = addends; next != addends + count; next++) {
            const size_t at = lane & next->wrap;
            total += next->is_f32 ? ((const float *)next->values)[at] : ((const double *)next->values)[at];
        }
    }
    return total;
}

void kin_vector_run_folds(kin_vector_total *total, const kin_step *steps, uint32_t count, const char *const *areas,
                          const kin_mask *active) {
    kin_mask lanes = {{0}};
    for (uint32_t i = 0; i < count; i++) {
        const kin_mask *mask = kin_step_operand(&steps[i], areas, 1);
        for (int word = 0; word < KIN_MASK_WORDS; word++)
            lanes.words[word] |= mask->words[word] & active->words[word];
    }
    /* Fast paths for a single step whose values are of the total's own kind: any float total, or an integer sum. */
    if (count == 1 && total->is_real && steps->type != KIN_LANE_I64) {
        total->value.real = fold_reals(total->value.real, steps, kin_step_operand(steps, areas, 0), &lanes);
        return;
    }
    if (count == 1 && !total->is_real && steps->type == KIN_LANE_I64 && steps->fold == KIN_FOLD_ADD) {
        add_integers(total, steps, kin_step_operand(steps, areas, 0), &lanes);
        return;
    }
    addend addends[MAX_ADDENDS];
    if (total->is_real && find_addends(steps, count, areas, addends)) {
        /* With a constant count, the compiler keeps the addends in registers. */
        total->value.real = count == 2 ? add_reals(total->value.real, addends, 2, &lanes)
                                       : add_reals(total->value.real, addends, count, &lanes);
        return;
    }

    kin_vector_total result = *total;
    KIN_FOR_LANES(lane, &lanes) {
        for (const kin_step *step = steps; step < steps + count; step++) {
            const kin_mask *mask = kin_step_operand(step, areas, 1);
            if (kin_bit(mask->words, (uint32_t)lane)) result = fold(result, step->fold, term_at(step, areas, lane));
        }
    }
    *total = result;
}
