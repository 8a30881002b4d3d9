/*
 * Builds the nodes that read or write the world. Writes are only recorded here, and later loads use the recorded
 * values. Each place gets one store at the end of the program, when it is known which lanes exit.
 */
#include <string.h>

#include "vector/builder.h"

static kin_lane_type lane_type(kin_scalar scalar) {
    if (scalar == KIN_BOOL) return KIN_LANE_MASK;
    return scalar == KIN_F32 ? KIN_LANE_F32 : scalar == KIN_F64 ? KIN_LANE_F64 : KIN_LANE_I64;
}

static kin_graph_node store_to(kin_vector_place place) {
    return (kin_graph_node){.op = KIN_OP_STORE, .type = (uint8_t)lane_type(place.scalar), .place = place};
}

kin_node kin_vector_entity(kin_vector_builder *builder) {
    return kin_graph_intern(builder, (kin_graph_node){.op = KIN_OP_ENTITY, .type = KIN_LANE_I64, .exact = true});
}

kin_node kin_vector_holder(kin_vector_builder *builder, uint32_t index) {
    return kin_graph_intern(
        builder, (kin_graph_node){.op = KIN_OP_HOLDER, .type = KIN_LANE_I64, .exact = true, .value.integer = index});
}

kin_node kin_vector_passed_record(kin_vector_builder *builder, uint32_t index) {
    const int64_t column = KIN_EDGE_COLUMNS - 1;
    return kin_graph_intern(
        builder, (kin_graph_node){
                     .op = KIN_OP_HOLDER, .type = KIN_LANE_I64, .exact = true, .value.integer = column << 32 | index});
}

kin_node kin_vector_find_record(kin_vector_builder *builder, kin_type type, kin_node holder, kin_node target) {
    return kin_graph_intern(builder, (kin_graph_node){.op = KIN_OP_RECORD,
                                                      .type = KIN_LANE_I64,
                                                      .exact = true,
                                                      .operands = {holder, target},
                                                      .place.type = (uint16_t)type});
}

kin_node kin_vector_has(kin_vector_builder *builder, kin_type type, kin_node entity) {
    if (!type && entity == KIN_NODE_SELF) return KIN_NODE_TRUE;
    return kin_graph_intern(builder,
                            (kin_graph_node){.op = KIN_OP_HAS, .operands = {entity}, .place.type = (uint16_t)type});
}

kin_node kin_vector_is_pending(kin_vector_builder *builder, kin_node entity) {
    return kin_graph_intern(builder, (kin_graph_node){.op = KIN_OP_IS_PENDING, .operands = {entity}});
}

static kin_node load_cell(kin_vector_builder *builder, kin_vector_place place, kin_node entity) {
    bool is_plain = entity == KIN_NODE_SELF && kin_place_is_plain(&place);
    bool in_place = is_plain && (place.stride == sizeof(kin_lane_value) || place.scalar == KIN_F32);
    uint8_t op = in_place ? KIN_OP_COLUMN : is_plain ? KIN_OP_GET : KIN_OP_LOAD;
    kin_lane_type type = lane_type(place.scalar);
    return kin_graph_intern(builder, (kin_graph_node){.op = op,
                                                      .type = (uint8_t)type,
                                                      .exact = type == KIN_LANE_I64 && place.scalar != KIN_I64,
                                                      .operands = {entity},
                                                      .place = place});
}

static void note_write(kin_vector_builder *builder, kin_node store, kin_node value, kin_node mask) {
    kin_node earlier = builder->nodes[store].last_write;
    kin_node write =
        kin_graph_append(builder, (kin_graph_node){.op = KIN_OP_WRITE, .operands = {value, mask, earlier}});
    builder->nodes[store].last_write = write;
}

kin_node kin_graph_read(kin_vector_builder *builder, kin_node store) {
    kin_node value = KIN_NODE_FALSE, covered = KIN_NODE_FALSE;
    kin_node open = builder->within;
    uint32_t sources = 0;
    for (kin_node write = builder->nodes[store].last_write; open && !builder->full;
         write = builder->nodes[write].operands[2]) {
        kin_node mask = write ? builder->nodes[write].operands[1] : KIN_NODE_TRUE;
        if (!kin_vector_and(builder, open, mask)) continue;
        kin_node older =
            write ? builder->nodes[write].operands[0] : load_cell(builder, builder->nodes[store].place, KIN_NODE_SELF);
        value = sources++ ? kin_vector_select(builder, covered, value, older) : older;
        covered = kin_vector_or(builder, covered, mask);
        open = kin_vector_and(builder, open, kin_vector_not(builder, mask));
    }
    /* Record the merged value as a new write, so that the next read in these lanes need not merge the older ones. */
    if (sources > 1) note_write(builder, store, value, builder->within);
    return value;
}

kin_node kin_vector_load(kin_vector_builder *builder, kin_vector_place place, kin_node entity) {
    kin_graph_node wanted = store_to(place);
    kin_node store = entity == KIN_NODE_SELF && builder->within ? kin_graph_find(builder, &wanted) : 0;
    return store ? kin_graph_read(builder, store) : load_cell(builder, place, entity);
}

kin_node kin_vector_text_is(kin_vector_builder *builder, kin_vector_place place, kin_node entity, kin_text text) {
    size_t at = 0;
    while (text.length && at + text.length <= builder->text_size &&
           memcmp(builder->texts + at, text.bytes, text.length) != 0)
        at++;
    if (at + text.length > builder->text_size) {
        at = builder->text_size;
        if (text.length > builder->capacity - at) builder->full = true;
        if (builder->full) return KIN_NODE_FALSE;
        memcpy(builder->texts + at, text.bytes, text.length);
        builder->text_size += (uint32_t)text.length;
    }
    return kin_graph_intern(builder, (kin_graph_node){.op = KIN_OP_TEXT_IS,
                                                      .operands = {entity},
                                                      .place = place,
                                                      .value.integer = (int64_t)at << 32 | (int64_t)text.length});
}

kin_node kin_vector_object_is_true(kin_vector_builder *builder, kin_vector_place place, kin_node entity) {
    return kin_graph_intern(builder,
                            (kin_graph_node){.op = KIN_OP_OBJECT_IS_TRUE, .operands = {entity}, .place = place});
}

void kin_vector_store(kin_vector_builder *builder, kin_vector_place place, kin_node value, kin_node mask) {
    if (!mask) return;
    kin_node outer = builder->within;
    builder->within = mask;
    if (place.scalar == KIN_F32) value = kin_vector_apply(builder, KIN_OP_NARROW, value, 0);
    if (place.scalar == KIN_F64) value = kin_graph_widen(builder, value);
    kin_node store = kin_graph_intern(builder, store_to(place));
    if (store) note_write(builder, store, value, mask);
    builder->within = outer;
}

bool kin_vector_stores(const kin_vector_builder *builder, kin_vector_place place) {
    kin_graph_node wanted = store_to(place);
    return kin_graph_find(builder, &wanted) != 0;
}

void kin_vector_fold(kin_vector_builder *builder, uint32_t total, kin_fold fold, kin_node value, kin_node mask) {
    if (!mask) return;
    kin_graph_append(builder, (kin_graph_node){.op = KIN_OP_FOLD,
                                               .type = builder->nodes[value].type,
                                               .fold = (uint8_t)fold,
                                               .operands = {value, mask},
                                               .when = KIN_NODE_TRUE,
                                               .value.integer = total});
}

void kin_vector_exit(kin_vector_builder *builder, kin_node mask, uint32_t number) {
    /*
     * The exit's number goes in `sample`, which is ignored when nodes are compared. A second exit with the same mask
     * therefore adds no node.
     */
    if (!mask) return;
    kin_graph_intern(builder, (kin_graph_node){.op = KIN_OP_EXIT, .operands = {mask}, .sample.integer = number});
}
