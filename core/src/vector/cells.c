/* The steps that read and write the world without a kernel. Kernels handle only the lanes' own contiguous cells. */
#include <math.h>
#include <string.h>

#include "vector/program.h"

#define NUMBERS(X)                                                                                                     \
    X(KIN_F32, float, float)                                                                                           \
    X(KIN_F64, double, double)                                                                                         \
    INTEGERS(X)

#define INTEGERS(X)                                                                                                    \
    X(KIN_I8, int8_t, int64_t)                                                                                         \
    X(KIN_I16, int16_t, int64_t)                                                                                       \
    X(KIN_I32, int32_t, int64_t)                                                                                       \
    X(KIN_I64, int64_t, int64_t)                                                                                       \
    X(KIN_U8, uint8_t, int64_t)                                                                                        \
    X(KIN_U16, uint16_t, int64_t)                                                                                      \
    X(KIN_U32, uint32_t, int64_t)                                                                                      \
    X(KIN_ENTITY, int64_t, int64_t)

#define CELL(type, address) (*(type *)(void *)(address))

#define FOR_GROUPS(first, call)                                                                                        \
    for (size_t rest_ = (call)->groups, first = 0; rest_ && (first = kin_lowest_bit(rest_) * KIN_GROUP_LANES, true);   \
         rest_ &= rest_ - 1)

static kin_entity operand_entity(const kin_kernel_call *call, size_t lane) {
    return ((const kin_entity *)call->operands[0])[lane & call->wrap[0]];
}

static void set_lane(kin_mask *mask, size_t lane, bool value) {
    mask->words[lane / 64] |= (uint64_t)value << lane % 64;
}

void kin_vector_run_entity(const kin_layout *layout, uint32_t first_slot, const kin_kernel_call *call) {
    const uint32_t *restrict states = layout->states + first_slot;
    kin_entity *restrict out = call->out;
    FOR_GROUPS(first, call) {
        for (size_t lane = first; lane < first + KIN_GROUP_LANES; lane++)
            out[lane] = (kin_entity)(states[lane] >> KIN_STATE_SHIFT) << KIN_SLOT_BITS | (first_slot + lane);
    }
}

void kin_vector_run_has(const kin_layout *layout, uint32_t first_slot, const kin_step *step,
                        const kin_kernel_call *call) {
    const kin_store *store = step->place.type ? layout->stores[step->place.type] : NULL;
    kin_mask result = {{0}};
    if (step->self) {
        const kin_block *block = store ? kin_store_block(store, kin_slot_chunk(first_slot)) : NULL;
        if (block) memcpy(&result, block->mask + kin_slot_index(first_slot) / 64, sizeof result);
    } else {
        KIN_FOR_LANES(lane, &call->needed) {
            kin_entity entity = operand_entity(call, lane);
            bool alive = entity < KIN_ENTITY_LIMIT && kin_layout_alive(layout, entity);
            set_lane(&result, lane, alive && (!store || kin_store_find(store, kin_slot(entity))));
        }
    }
    *(kin_mask *)call->out = result;
}

void kin_vector_run_is_pending(uint32_t first_slot, const kin_mask *active, const kin_kernel_call *call) {
    kin_mask result = {{0}};
    KIN_FOR_LANES(lane, &call->needed) {
        uint32_t other = kin_slot(operand_entity(call, lane)) - first_slot;
        set_lane(&result, lane, other <= lane && kin_bit(active->words, other));
    }
    *(kin_mask *)call->out = result;
}

void kin_vector_run_record(const kin_layout *layout, const kin_step *step, const kin_kernel_call *call) {
    const kin_store *store = layout->stores[step->place.type];
    const kin_entity *targets = call->operands[1];
    KIN_FOR_LANES(lane, &call->needed) {
        const kin_entity holder = operand_entity(call, lane);
        const uint32_t record = holder < KIN_ENTITY_LIMIT && kin_layout_alive(layout, holder)
                                    ? kin_link_record_of(store, holder, targets[lane & call->wrap[1]])
                                    : KIN_NO_RECORD;
        ((int64_t *)call->out)[lane] = record == KIN_NO_RECORD ? -1 : (int64_t)record;
    }
}

/* Returns the bits of an operand that address the place's store: an entity's slot, or all of a record's number. */
static uint32_t address_mask(const kin_layout *layout, const kin_vector_place *place) {
    return kin_place_store(layout, place) == layout->stores[place->type] ? KIN_MAX_SLOTS - 1 : UINT32_MAX;
}

static void gather(const kin_layout *layout, const kin_step *step, const kin_kernel_call *call) {
    const kin_store store = *kin_place_store(layout, &step->place);
    const uint32_t mask = address_mask(layout, &step->place);
    const size_t offset = step->place.offset, stride = step->place.stride, wrap = call->wrap[0];
    const kin_entity *entities = call->operands[0];
    void *out = call->out;
    const bool is_dense = wrap && kin_mask_is_full(&call->needed);
    kin_mask bools = {{0}};

#define WITH_CELL(entity, statement)                                                                                   \
    {                                                                                                                  \
        uint32_t slot = (uint32_t)(entity)&mask;                                                                       \
        char *block = (char *)kin_store_block(&store, kin_slot_chunk(slot));                                           \
        if (!block) continue;                                                                                          \
        char *cell = block + offset + kin_slot_index(slot) * stride;                                                   \
        statement;                                                                                                     \
    }
#define FOR_CELLS(statement)                                                                                           \
    if (is_dense) {                                                                                                    \
        for (size_t lane = 0; lane < KIN_VECTOR_LANES; lane++)                                                         \
            WITH_CELL(entities[lane], statement)                                                                       \
    } else {                                                                                                           \
        KIN_FOR_LANES(lane, &call->needed) WITH_CELL(entities[lane & wrap], statement)                                 \
    }
#define GATHER(scalar, type, wide)                                                                                     \
    case scalar: FOR_CELLS(((wide *)out)[lane] = (wide)CELL(type, cell)) break;

    switch (step->place.scalar) {
        NUMBERS(GATHER)
    default: FOR_CELLS(set_lane(&bools, lane, *cell != 0)); *(kin_mask *)out = bools;
    }
}

void kin_vector_run_load(const kin_layout *layout, uint32_t first_slot, const kin_step *step,
                         const kin_kernel_call *call) {
    if (!step->self) {
        gather(layout, step, call);
        return;
    }
    char *restrict cells = kin_place_cell(layout, &step->place, first_slot);
    const size_t stride = step->place.stride;
    void *restrict out = call->out;
    if (!cells) return;

#define LOAD(scalar, type, wide)                                                                                       \
    case scalar:                                                                                                       \
        FOR_GROUPS(first, call) {                                                                                      \
            for (size_t lane = first; lane < first + KIN_GROUP_LANES; lane++)                                          \
                ((wide *)out)[lane] = (wide)CELL(type, cells + lane * stride);                                         \
        }                                                                                                              \
        break;

    switch (step->place.scalar) {
        NUMBERS(LOAD)
    default: break;
    }
}

static const kin_text *text_at(const kin_store *store, const kin_step *step, uint32_t slot) {
    static const kin_text none = {"", SIZE_MAX};
    /* The text of an entity that lacks the type may have been freed. */
    char *block = (char *)kin_store_find(store, slot);
    return block ? &CELL(kin_text, block + step->place.offset + kin_slot_index(slot) * sizeof(kin_text)) : &none;
}

/*
 * Finds the lanes whose string field equals the step's text. A branch on the outcome is hard to predict, so a first,
 * branch-free pass compares only the lengths and first bytes. A second pass compares the remaining lanes in full.
 */
void kin_vector_run_text_is(const kin_layout *layout, uint32_t first_slot, const kin_step *step,
                            const kin_kernel_call *call, const char *texts) {
    const kin_store store = *kin_place_store(layout, &step->place);
    const uint32_t mask = address_mask(layout, &step->place);
    const char *wanted = texts + (step->value.integer >> 32);
    const size_t length = (size_t)(step->value.integer & UINT32_MAX);
    kin_mask likely = {{0}};

#define TEXT(lane)                                                                                                     \
    text_at(&store, step, step->self ? first_slot + (uint32_t)(lane) : (uint32_t)operand_entity(call, lane) & mask)
    KIN_FOR_LANES(lane, &call->needed) {
        const kin_text *text = TEXT(lane);
        const bool is_as_long = text->length == length;
        const char *bytes = ((const char *[]){wanted, text->bytes})[is_as_long];
        set_lane(&likely, lane, is_as_long & (length == 0 || *bytes == *wanted));
    }
    *(kin_mask *)call->out = likely;
    KIN_FOR_LANES(lane, &likely) {
        const char *bytes = TEXT(lane)->bytes;
        size_t same = 0;
        while (same < length && bytes[same] == wanted[same])
            same++;
        if (same < length) ((kin_mask *)call->out)->words[lane / 64] ^= UINT64_C(1) << lane % 64;
    }
}

void kin_vector_run_object_is_true(const kin_vector_run *run, uint32_t first_slot, const kin_step *step,
                                   const kin_kernel_call *call) {
    const kin_store *store = run->layout->stores[step->place.type];
    kin_mask result = {{0}};
    KIN_FOR_LANES(lane, &call->needed) {
        const uint32_t slot = step->self ? first_slot + (uint32_t)lane : kin_slot(operand_entity(call, lane));
        if (!kin_store_find(store, slot)) continue;
        const kin_object object = CELL(kin_object, kin_place_cell(run->layout, &step->place, slot));
        set_lane(&result, lane, object && run->is_true(run->context, object));
    }
    *(kin_mask *)call->out = result;
}

void kin_vector_run_store(const kin_layout *layout, uint32_t first_slot, const kin_step *step,
                          const kin_kernel_call *call) {
    char *cells = kin_place_cell(layout, &step->place, first_slot);
    const size_t stride = step->place.stride, wrap = call->wrap[0];
    const void *values = call->operands[0];
    if (!cells) return;

#define VALUE(type) ((const type *)values)[lane & wrap]
#define STORE_LANES(type, value) KIN_FOR_LANES(lane, &call->needed) CELL(type, cells + lane * stride) = (type)(value)
#define STORE(scalar, type, wide)                                                                                      \
    case scalar: STORE_LANES(type, VALUE(wide)); break;

    switch (step->place.scalar) {
        INTEGERS(STORE)
    case KIN_F32: STORE_LANES(float, isnan(VALUE(float)) ? NAN : VALUE(float)); break;
    case KIN_F64: STORE_LANES(double, isnan(VALUE(double)) ? NAN : VALUE(double)); break;
    default: break;
    }
}
