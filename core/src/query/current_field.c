/* Finding the column of a field, which a reload may have changed. */
#include "query/current_field.h"

#include "types/type_registry.h"

kin_status kin_current_column(kin_world *world, kin_field field, const kin_column **column) {
    *column = kin_field_column(world, field);
    const kin_typedef *type = (const kin_typedef *)(*column)->store;
    if (!type) return kin_fail(world, KIN_ERR_FIELD, "there is no field with the handle %u", (unsigned)field);
    if ((*column)->live == KIN_COLUMN_GONE) {
        const char *name = kin_types_field_name(world, field);
        *column = kin_field_column(world, kin_field_find(world, type->id, name));
        if ((*column)->live == KIN_COLUMN_GONE)
            return kin_fail(world, KIN_ERR_FIELD, "%s no longer has the field '%s'", kin_name_of(type), name);
    }
    return type->store.kind == KIN_COMPONENT ? KIN_OK
                                             : kin_fail_column(world, *column, "is not a field of a component");
}

kin_status kin_fail_column(kin_world *world, const kin_column *column, const char *problem) {
    const kin_type_info *info = kin_type_describe(world, column->type);
    return kin_fail(world, KIN_ERR_FIELD, "%s.%s %s", info->name, info->record.fields[column->index].name, problem);
}
