/* Writing a string field in place. */
#include "kin/unstable/text.h"

#include "storage/text_index.h"
#include "types/record_values.h"

#include <string.h>

bool kin_text_assign(kin_world *world, kin_text *cell, const char *bytes, size_t length) {
    kin_text_index_note_cell(world, cell);
    if (length == 0) {
        kin_value_release(world, KIN_STRING, cell);
        return true;
    }
    char *copy = (char *)cell->bytes;
    if (length != cell->length) copy = kin_resize(world, copy, cell->length + 1, length + 1);
    if (!copy) return false;
    memcpy(copy, bytes, length);
    copy[length] = '\0';
    *cell = (kin_text){copy, length};
    return true;
}
