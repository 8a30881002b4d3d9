/* Laying out records, and converting one into another. */
#include "support/fixture.h"
#include "types/record_values.h"

#include <math.h>
#include <string.h>

static void a_record_is_laid_out_as_a_struct(void **state) {
    struct mixed {
        uint8_t a;
        double b;
        int16_t c[3];
        kin_text d;
        bool e;
    };
    const kin_field_desc fields[] = {FIELD("a", KIN_U8),
                                     FIELD("b", KIN_F64),
                                     {"c", KIN_I16, .length = 3},
                                     {"d", KIN_STRING, 0, &(kin_text){"text", 2}},
                                     FIELD("e", KIN_BOOL)};
    kin_record_info info;
    OK(kin_record_info_init(kin_test_world(state), &info, "Mixed", fields, 5));
    assert_int_equal(info.size, sizeof(struct mixed));
    assert_int_equal(info.fields[1].offset, offsetof(struct mixed, b));
    assert_int_equal(info.fields[3].offset, offsetof(struct mixed, d));
    assert_int_equal(info.fields[4].offset, offsetof(struct mixed, e));
    assert_string_equal(((const struct mixed *)info.defaults)->d.bytes, "te");
    kin_record_info_free(kin_test_world(state), &info);
}

static void bad_fields_are_refused_by_name(void **state) {
    kin_world *world = kin_test_world(state);
    char long_name[KIN_MAX_NAME_LENGTH + 2] = "";
    memset(long_name, 'n', sizeof long_name - 1);
    const struct {
        kin_field_desc field;
        kin_status status;
        const char *message;
    } cases[] = {
        {FIELD("", KIN_F32), KIN_ERR_ARGUMENT, "field 3 of T has no name"},
        {FIELD(long_name, KIN_F32), KIN_ERR_LIMIT, "longer than 255"},
        {FIELD("x", (kin_scalar)(KIN_ANY + 1)), KIN_ERR_ARGUMENT, "T.x has an unknown field type"},
        {{"x", KIN_BOOL, .length = 2}, KIN_ERR_ARGUMENT, "only numbers form arrays"},
        {{"x", KIN_U8, .length = KIN_MAX_ARRAY_LENGTH + 1}, KIN_ERR_LIMIT, "more than 4096 numbers"},
        {FIELD("a", KIN_U8), KIN_ERR_ARGUMENT, "two fields named a"},
        {FIELD("x", KIN_U8), KIN_ERR_LIMIT, "larger than 65536 bytes"},
    };
    kin_record_info info;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const kin_field_desc fields[] = {
            {"a", KIN_F64, .length = 4096}, {"b", KIN_F64, .length = 4096}, cases[i].field};
        REFUSED(world, kin_record_info_init(world, &info, "T", fields, 3), cases[i].status, cases[i].message);
    }
    REFUSED(world, kin_record_info_init(world, &info, "T", NULL, KIN_MAX_FIELDS + 1), KIN_ERR_LIMIT, "1024 fields");
}

/* Converts a record of one field. Bytes of `to` that are not written stay 0. */
static bool converts(kin_scalar to_scalar, uint32_t to_length, void *to, kin_scalar scalar, uint32_t length,
                     const void *from) {
    static const uint64_t zeroes[4];
    uint32_t size = (uint32_t)kin_scalar_size(to_scalar) * (to_length ? to_length : 1);
    kin_field_info to_field = {"n", to_scalar, to_length, .size = size}, field = {"n", scalar, length, .offset = 0};
    return !kin_record_convert(&(kin_record_info){&to_field, 1, size, zeroes}, to,
                               &(kin_record_info){&field, 1, 0, zeroes}, from);
}

static bool survives(kin_scalar scalar, double value) {
    uint64_t cell;
    double back;
    return converts(scalar, 0, &cell, KIN_F64, 0, &value) && converts(KIN_F64, 0, &back, scalar, 0, &cell) &&
           back == value;
}

static bool fits(kin_scalar scalar, double value) {
    return converts(scalar, 0, &(uint64_t){0}, KIN_F64, 0, &value);
}

static void integers_take_exactly_their_range(void **state) {
    (void)state;
    const struct {
        kin_scalar scalar;
        double least, most;
    } ranges[] = {{KIN_I8, -128, 127},        {KIN_I16, -32768, 32767}, {KIN_I32, -0x1p31, 0x1p31 - 1},
                  {KIN_I64, -0x1p53, 0x1p53}, {KIN_U8, 0, 255},         {KIN_U16, 0, 65535},
                  {KIN_U32, 0, 0x1p32 - 1}};
    for (size_t i = 0; i < sizeof ranges / sizeof *ranges; i++) {
        kin_scalar scalar = ranges[i].scalar;
        double step = scalar == KIN_I64 ? 2 : 1;
        assert_true(survives(scalar, ranges[i].least) && survives(scalar, ranges[i].most));
        assert_false(fits(scalar, ranges[i].least - step) || fits(scalar, ranges[i].most + step));
        assert_false(fits(scalar, 0.5) || fits(scalar, NAN) || fits(scalar, INFINITY));
    }
}

static void floats_round_but_do_not_overflow(void **state) {
    (void)state;
    assert_true(fits(KIN_F32, 0.1) && fits(KIN_F32, NAN) && survives(KIN_F32, -INFINITY));
    assert_false(fits(KIN_F32, 1e39) || fits(KIN_BOOL, 1) || fits(KIN_ENTITY, 1));
}

static void arrays_grow_and_convert_as_a_whole(void **state) {
    (void)state;
    uint8_t bytes[3];
    assert_true(converts(KIN_U8, 3, bytes, KIN_I16, 2, (int16_t[]){1, 2}));
    assert_memory_equal(bytes, "\1\2\0", 3);
    assert_false(converts(KIN_U8, 3, bytes, KIN_I16, 2, (int16_t[]){1, 256}));
    assert_memory_equal(bytes, "\0\0\0", 3);
    assert_false(converts(KIN_U8, 1, bytes, KIN_U8, 2, "\1\2"));
    assert_false(converts(KIN_U8, 1, bytes, KIN_U8, 0, "\1"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WORLD_TEST(a_record_is_laid_out_as_a_struct),         WORLD_TEST(bad_fields_are_refused_by_name),
        cmocka_unit_test(integers_take_exactly_their_range),  cmocka_unit_test(floats_round_but_do_not_overflow),
        cmocka_unit_test(arrays_grow_and_convert_as_a_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
