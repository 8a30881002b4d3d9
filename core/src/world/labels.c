/* Reading an entity's label, and naming entities by it in messages. */
#include "kin/unstable/labelling.h"
#include "world/world_state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

kin_text kin_label_if(const kin_world *world, kin_entity entity, kin_label_permit permit, void *context) {
    for (size_t i = 0; i < world->types.labelled.count; i++) {
        const kin_typedef *type = world->types.labelled.items[i];
        if (!type->schema->info.label) continue;
        const kin_field field = type->schema->info.record.fields[type->schema->label_index].handle;
        const kin_text *cell = kin_layout_cell(&world->layout, entity, &world->layout.columns[field]);
        if (!cell) continue;
        if (!permit(context, type->id, entity)) break;
        if (cell->length) return *cell;
    }
    return (kin_text){"", 0};
}

bool kin_label_await(void *context, kin_type type, kin_entity entity) {
    (void)entity;
    kin_await(context, type, KIN_READ);
    return true;
}

kin_text kin_label(kin_world *world, kin_entity entity) {
    return kin_label_if(world, entity, kin_label_await, world);
}

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

void kin_label_quote(kin_text label, char quoted[KIN_QUOTED_LABEL_SIZE]) {
    /* A character may begin before this length, and take up to four bytes. */
    enum {
        LONGEST = 48
    };
    size_t length = 0, read = 0;
    quoted[length++] = '"';
    for (; read < label.length && length < LONGEST + (continues_character(label.bytes[read]) ? 3U : 0U); read++) {
        const unsigned char byte = (unsigned char)label.bytes[read];
        if (byte < ' ' || byte == 0x7f) {
            length += (size_t)snprintf(quoted + length, KIN_QUOTED_LABEL_SIZE - length, "\\%03u", byte);
            continue;
        }
        if (byte == '"' || byte == '\\') quoted[length++] = '\\';
        quoted[length++] = (char)byte;
    }
    (void)snprintf(quoted + length, KIN_QUOTED_LABEL_SIZE - length, "%s\"", read < label.length ? "..." : "");
}

static bool follows(const char *message, const char *at, const char *word) {
    const size_t length = strlen(word);
    return (size_t)(at - message) >= length && memcmp(at - length, word, length) == 0;
}

void kin_label_message(const kin_world *world, char *message, size_t size, kin_label_permit permit, void *context) {
    if (world->types.labelled.count == 0) return;
    for (char *at = message; (at = strpbrk(at, "123456789")) != NULL;) {
        const char *digits = at;
        const kin_entity entity = strtoull(digits, &at, 10);
        if (!follows(message, digits, "entity ") && !follows(message, digits, "-> ") && strncmp(at, " ->", 3) != 0)
            continue;
        const kin_text label = kin_label_if(world, entity, permit, context);
        if (label.length == 0) continue;
        char suffix[1 + KIN_QUOTED_LABEL_SIZE] = " ";
        kin_label_quote(label, suffix + 1);
        const size_t length = strlen(suffix);
        if (strncmp(at, suffix, length) != 0) {
            if (strlen(message) + length >= size) return;
            memmove(at + length, at, strlen(at) + 1);
            memcpy(at, suffix, length); /* NOLINT(bugprone-not-null-terminated-result): the message goes on. */
        }
        at += length;
    }
}
