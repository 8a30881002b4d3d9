/* Whether a program can change which of its later rows match. */
#include "kin/unstable/terms.h"
#include "vector/program.h"

bool kin_vector_changes_matches(const kin_vector_program *program, const kin_query *query) {
    const kin_layout *layout = kin_layout_of(query->world);
    for (uint32_t i = program->first_effect; i < program->step_count; i++) {
        const kin_step *step = &program->steps[i];
        if (step->op != KIN_OP_PUT && step->op != KIN_OP_STORE) continue;
        const kin_type_info *type = kin_type_describe(query->world, step->place.type);
        if (!type || type->kind != KIN_COMPONENT) continue;
        const kin_record_info *record = &type->record;
        for (const kin_field_info *field = record->fields; field != record->fields + record->field_count; field++) {
            if (layout->columns[field->handle].column == step->place.offset &&
                kin_query_rows_may_share(query, field->handle))
                return true;
        }
    }
    return false;
}
