/* Translates world:time and world:random. The arithmetic is that of core/src/base/philox.h. */
#include "lua/values.h"
#include "vector/translator.h"

static kin_node integer(kin_vt_translator *t, int64_t value) {
    return kin_vector_integer(t->builder, value);
}

/* Returns the upper 64 bits of each lane's next block. */
static kin_node draw(kin_vt_translator *t) {
    const kin_node id = kin_vt_is_listed(t) ? kin_vector_holder(t->builder, t->call->query->argument_count + 1)
                                            : kin_vt_apply(t, KIN_OP_INT_AND, kin_vector_entity(t->builder),
                                                           integer(t, KIN_MAX_SLOTS - 1));
    t->variant.draws = true;
    return kin_vector_draw(t->builder, id);
}

static kin_vt_number draw_float(kin_vt_translator *t) {
    const kin_node bits = kin_vt_apply(t, KIN_OP_INT_SHIFT, draw(t), integer(t, -11));
    return kin_vt_float(kin_vt_apply(t, KIN_OP_MULTIPLY, kin_vt_apply(t, KIN_OP_TO_REAL, bits, 0),
                                     kin_vector_real(t->builder, 0x1p-53)));
}

static kin_node to_limit(kin_vt_translator *t, kin_vt_val value) {
    const kin_vt_number limit = kin_vt_to_number(t, value, "draws up to");
    return kin_vt_to_integer(t, limit, -KIN_LUA_MAX_I64, KIN_LUA_MAX_I64);
}

static kin_vt_number draw_integer(kin_vt_translator *t, kin_node low, kin_node high) {
    kin_vt_check(t, kin_vt_apply(t, KIN_OP_INT_LESS, high, low));
    const kin_node last = kin_vt_apply(t, KIN_OP_INT_SUBTRACT, high, low);
    const kin_node span = kin_vt_apply(t, KIN_OP_INT_ADD, last, integer(t, 1)), bits = draw(t);
    /* The block's lower half can matter only if the fraction, taken as signed, lies just below 0. Such lanes exit. */
    const kin_node fraction = kin_vt_apply(t, KIN_OP_INT_MULTIPLY, bits, span);
    const kin_node is_negative = kin_vt_apply(t, KIN_OP_INT_LESS, fraction, integer(t, 0));
    const kin_node may_carry =
        kin_vt_apply(t, KIN_OP_INT_LESS, kin_vt_apply(t, KIN_OP_INT_SUBTRACT, integer(t, 0), span), fraction);
    kin_vt_check(t, kin_vt_and(t, is_negative, may_carry));
    return kin_vt_from_integer(t, kin_vt_apply(t, KIN_OP_INT_ADD, low, kin_vector_scale_bits(t->builder, bits, span)));
}

kin_vt_val kin_vt_random(kin_vt_translator *t, const kin_vt_val *limits, int32_t count) {
    if (count == 0) return kin_vt_number_value(t, draw_float(t));
    kin_vt_check(t, count > 2);
    const kin_node low = count == 2 ? to_limit(t, limits[0]) : integer(t, 1), high = to_limit(t, limits[count - 1]);
    return t->path ? kin_vt_number_value(t, draw_integer(t, low, high)) : t->nil;
}

kin_vt_val kin_vt_time(kin_vt_translator *t) {
    return kin_vt_input_value(t, kin_vt_find_input(t, KIN_VT_SOURCE_TIME, 0, 0, (kin_text){0}));
}
