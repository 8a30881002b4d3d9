/*
 * Values that a redeclaration would lose, kept aside until a later one can take them back. They hang on their block, so
 * an unload or a load drops them with it, and undoing a migration brings back those of the old block.
 */
#ifndef KIN_STORAGE_KEPT_H
#define KIN_STORAGE_KEPT_H

#include "world/type_state.h"

/* One block's values of one former field. */
typedef struct kin_kept_column {
    struct kin_kept_column *next; /* an older one */
    kin_field_info field;         /* its name belongs to the type */
    bool rounded;                 /* the field is still declared, with less precision; otherwise it was dropped */
    kin_scalar rounded_to;
    uint32_t count;
    uint64_t mask[KIN_CHUNK_WORDS];
    uint64_t cells[];
} kin_kept_column;

_Static_assert(sizeof(kin_block) + sizeof(void *) <= KIN_BLOCK_HEADER, "a block's header must have room for a pointer");

/* The block's newest kept column, which the end of its header points to. */
static inline kin_kept_column **kin_block_kept(const kin_block *block) {
    return (kin_kept_column **)((char *)block + KIN_BLOCK_HEADER) - 1;
}

/* Drops what is kept for a slot that loses the type, or for the whole block. */
void kin_kept_drop_slot(kin_world *world, kin_block *block, uint32_t slot);
void kin_kept_drop_all(kin_world *world, kin_block *block);

/* Whether values are kept only for slots that have the type, and are counted rightly. */
bool kin_kept_is_valid(const kin_block *block);

/* The memory that the block's kept columns take, not counting their text. */
size_t kin_kept_bytes(const kin_block *block);

/* kin_record_convert for the record of a slot of `old`. Numbers that were rounded get their precision back. */
const kin_field_info *kin_kept_convert(const kin_block *old, uint32_t slot, const kin_record_info *to_info, void *to,
                                       const kin_record_info *from_info, const void *from);

/* Gives each field of `record` that still holds its default the slot's dropped value of that name, borrowed. */
void kin_kept_restore(const kin_block *old, uint32_t slot, const kin_record_info *info, void *record);

/*
 * Gives `block`, which is the migration of `old` to the schema `to`, what must stay kept aside. The type still has its
 * old schema. After a failure, freeing the block releases all of it.
 */
kin_status kin_kept_carry_over(kin_world *world, const kin_typedef *type, const kin_schema *to, const kin_block *old,
                               kin_block *block);

/* Warns of each field whose values `change`, which is not swapped in yet, has kept aside. */
void kin_kept_warn(kin_world *world, const kin_replaced *change);

#endif
