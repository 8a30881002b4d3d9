/* Checking, storing and searching the names of enums. */
#include "types/enums.h"

#include "world/world_state.h"

#include <string.h>

/* One allocation holds this, and then the bytes of the names. */
typedef struct stored_enum {
    kin_enum enumeration;
    struct stored_enum *next_with_hash;
    size_t size;
    const char *names[];
} stored_enum;

/* Compares as strcmp does, but `text` is not terminated and may hold a 0 byte. */
static inline int compare(const char *name, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++) {
        if (!name[i]) return -1;
        if (name[i] != text[i]) return (unsigned char)name[i] - (unsigned char)text[i];
    }
    return name[length] != 0;
}

/* Returns the name's position, or -1 after setting `*rank` to the number of names that sort before it. */
static inline int search(const kin_enum *enumeration, const char *name, size_t length, uint32_t *rank) {
    uint32_t low = 0, high = enumeration->count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        int position = enumeration->sorted[middle], order = compare(enumeration->names[position], name, length);
        if (order == 0) return position;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *rank = low;
    return -1;
}

int kin_enum_position(const kin_enum *enumeration, const char *name, size_t length) {
    uint32_t rank;
    return search(enumeration, name, length, &rank);
}

const char *kin_enum_init(kin_enum *enumeration, const char *const *names, uint32_t count) {
    *enumeration = (kin_enum){.names = names};
    for (uint32_t position = 0, rank = 0; position < count; enumeration->count = ++position) {
        if (search(enumeration, names[position], strlen(names[position]), &rank) >= 0) return names[position];
        memmove(enumeration->sorted + rank + 1, enumeration->sorted + rank, position - rank);
        enumeration->sorted[rank] = (uint8_t)position;
    }
    return NULL;
}

kin_status kin_enum_check(kin_world *world, const char *owner, const kin_field_desc *field) {
    if (field->scalar != KIN_U8 || field->length)
        return kin_fail(world, KIN_ERR_ARGUMENT, "%s.%s has names, so it must be a single u8", owner, field->name);
    if (!field->names || field->name_count == 0 || field->name_count > KIN_MAX_ENUM_NAMES) {
        return kin_fail(world, field->name_count > KIN_MAX_ENUM_NAMES ? KIN_ERR_LIMIT : KIN_ERR_ARGUMENT,
                        "%s.%s must have 1 to %d names", owner, field->name, KIN_MAX_ENUM_NAMES);
    }
    for (uint32_t i = 0; i < field->name_count; i++) {
        const char *name = field->names[i];
        if (name && *name && strlen(name) <= KIN_MAX_NAME_LENGTH) continue;
        return kin_fail(world, KIN_ERR_ARGUMENT, "each name of %s.%s must have 1 to %d bytes", owner, field->name,
                        KIN_MAX_NAME_LENGTH);
    }
    kin_enum enumeration;
    const char *repeated = kin_enum_init(&enumeration, field->names, field->name_count);
    if (repeated)
        return kin_fail(world, KIN_ERR_ARGUMENT, "%s.%s has the name '%s' twice", owner, field->name, repeated);
    if (!field->default_value || kin_enum_holds(&enumeration, field->default_value, 1)) return KIN_OK;
    return kin_fail(world, KIN_ERR_ARGUMENT, "the default of %s.%s is not the position of a name", owner, field->name);
}

bool kin_enum_has_names(const kin_enum *enumeration, const char *const *names, uint32_t count) {
    if (count != (enumeration ? enumeration->count : 0)) return false;
    for (uint32_t i = 0; i < count; i++)
        if (!names || !names[i] || strcmp(enumeration->names[i], names[i]) != 0) return false;
    return true;
}

bool kin_enum_holds(const kin_enum *enumeration, const void *cells, size_t count) {
    const uint8_t *positions = cells;
    uint8_t highest = 0;
    for (size_t i = 0; i < count; i++)
        highest = positions[i] > highest ? positions[i] : highest;
    return highest < enumeration->count;
}

static stored_enum *copy_names(kin_world *world, const char *const *names, uint32_t count) {
    size_t size = sizeof(stored_enum) + count * sizeof *names;
    for (uint32_t i = 0; i < count; i++)
        size += strlen(names[i]) + 1;
    stored_enum *copy = kin_alloc(world, size);
    if (!copy) return NULL;
    copy->size = size;
    char *bytes = (char *)(copy->names + count);
    for (uint32_t i = 0; i < count; i++) {
        size_t name_size = strlen(names[i]) + 1;
        copy->names[i] = memcpy(bytes, names[i], name_size);
        bytes += name_size;
    }
    kin_enum_init(&copy->enumeration, copy->names, count);
    return copy;
}

const kin_enum *kin_enum_intern(kin_world *world, const kin_field_desc *field) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < field->name_count; i++)
        hash = kin_mix(hash + kin_hash_string(field->names[i]));
    /* The lowest bit is set because a kin_map cannot have the key 0. */
    kin_map_entry *entry = kin_map_put(world, &world->types.enums, hash | 1);
    if (!entry) return NULL;
    for (const stored_enum *known = entry->pointer; known; known = known->next_with_hash)
        if (kin_enum_has_names(&known->enumeration, field->names, field->name_count)) return &known->enumeration;
    stored_enum *made = copy_names(world, field->names, field->name_count);
    if (!made) return NULL;
    made->next_with_hash = entry->pointer;
    entry->pointer = made;
    return &made->enumeration;
}

void kin_enums_free(kin_world *world) {
    kin_map *enums = &world->types.enums;
    for (size_t i = 0; i < enums->capacity; i++) {
        for (stored_enum *stored = enums->entries[i].key ? enums->entries[i].pointer : NULL, *next; stored;
             stored = next) {
            next = stored->next_with_hash;
            kin_free(world, stored, stored->size);
        }
    }
    kin_map_free(world, enums);
}
