/* Checking a system's descriptor, and copying it. */
#include "kin/unstable/terms.h"
#include "query/changed.h"
#include "systems/scheduler.h"

#include <math.h>
#include <string.h>

enum {
    MAX_LIST_LENGTH = 65535
};

static bool is_name(const char *name) {
    return name && name[0] && strlen(name) <= KIN_MAX_NAME_LENGTH;
}

bool kin_schedule_are_names(const char *const *names, size_t count) {
    if (count > MAX_LIST_LENGTH || (count && !names)) return false;
    for (size_t i = 0; i < count; i++)
        if (!is_name(names[i])) return false;
    return true;
}

static bool are_types(const kin_world *world, const kin_type *types, size_t count) {
    if (count > MAX_LIST_LENGTH || (count && !types)) return false;
    for (size_t i = 0; i < count; i++)
        if (!kin_typedef_of(world, types[i])) return false;
    return true;
}

static bool is_duration(double seconds) {
    return isfinite(seconds) && seconds >= 0;
}

static const char *find_fault(const kin_world *world, const kin_system_desc *desc) {
    if (desc->phase && !is_name(desc->phase)) return "the name of its phase must have 1 to 255 bytes";
    if (!kin_schedule_are_names(desc->before, desc->before_count)) return "`before` must hold names of systems";
    if (!kin_schedule_are_names(desc->after, desc->after_count)) return "`after` must hold names of systems";
    if (!are_types(world, desc->required, desc->required_count)) return "it requires a type that does not exist";
    if (!is_duration(desc->every) || !is_duration(desc->fixed)) return "its timer must be a positive number of seconds";
    if (desc->every > 0 && desc->fixed > 0) return "it cannot have both `every` and `fixed`";
    if (desc->max_steps && desc->fixed == 0) return "`max_steps` needs `fixed`";
    if (desc->own_query && (desc->own_query->world != world || !desc->own_query->baseline ||
                            !(desc->own_query->traits & KIN_QUERY_CHANGES)))
        return "`own_query` must be a query of this world, with a changed term and a baseline";
    if (desc->parallel && !desc->each_run) return "`parallel` needs `each_run`";
    return NULL;
}

static void *append(char **end, const void *bytes, size_t size) {
    void *start = *end;
    if (size) memcpy(start, bytes, size);
    *end += size;
    return start;
}

static bool add_rules(kin_world *world, kin_declaration *declaration, kin_direction option, const char *const *names,
                      size_t count) {
    for (size_t i = 0; i < count; i++) {
        kin_schedule_name *target = kin_schedule_name_use(world, names[i]);
        if (!target) return false;
        kin_order_rule *rule = &declaration->rules[option][declaration->rule_count[option]++];
        *rule = (kin_order_rule){.owner = declaration, .target = target, .next = target->mentions[option]};
        if (rule->next) rule->next->previous = rule;
        target->mentions[option] = rule;
    }
    return true;
}

static void drop_rules(kin_world *world, const kin_declaration *declaration, kin_direction option) {
    for (size_t i = 0; i < declaration->rule_count[option]; i++) {
        const kin_order_rule *rule = &declaration->rules[option][i];
        *(rule->previous ? &rule->previous->next : &rule->target->mentions[option]) = rule->next;
        if (rule->next) rule->next->previous = rule->previous;
        kin_schedule_name_drop(world, rule->target);
    }
}

void kin_declaration_free(kin_world *world, kin_declaration *declaration) {
    kin_baseline_free(&declaration->baseline);
    drop_rules(world, declaration, KIN_BEFORE);
    drop_rules(world, declaration, KIN_AFTER);
    if (declaration->phase) kin_phase_leave(world, declaration);
    if (declaration->name) kin_schedule_name_drop(world, declaration->name);
    kin_free(world, declaration, declaration->size);
}

/* Gives a baseline to a declaration whose query has a changed term. If the terms are the same, it is the former one. */
static kin_status attach_baseline(kin_declaration *declaration) {
    const kin_query *query = declaration->desc.own_query ? declaration->desc.own_query : &declaration->query;
    declaration->desc.own_query = NULL;
    if (!(query->traits & KIN_QUERY_CHANGES)) return KIN_OK;
    if (query == &declaration->query) declaration->query.baseline = &declaration->baseline;
    const kin_system *former = declaration->name->system;
    const kin_status status = kin_changed_attach(query, former ? former->declaration->baseline.seen : NULL);
    if (status == KIN_OK && query != &declaration->query) {
        declaration->baseline = *query->baseline;
        declaration->baseline.seen->users++;
    }
    return status;
}

kin_status kin_declaration_new(kin_world *world, const kin_system_desc *desc, kin_declaration **declaration) {
    if (!desc || !is_name(desc->name))
        return kin_fail(world, KIN_ERR_ARGUMENT, "the name of a system must have 1 to 255 bytes");
    const char *fault = find_fault(world, desc);
    if (fault) return kin_fail(world, KIN_ERR_ARGUMENT, "system '%s': %s", desc->name, fault);
    kin_query query;
    kin_status status = kin_query_init(&query, world, desc->terms, desc->term_count);
    if (status != KIN_OK) return status;
    if (desc->each_run && (query.traits & KIN_QUERY_ORDERED))
        return kin_fail(world, KIN_ERR_ARGUMENT, "system '%s': a query with an order has no runs for `each_run`",
                        desc->name);

    size_t terms_size = kin_terms_size(desc->terms, desc->term_count);
    size_t rules_size = (desc->before_count + desc->after_count) * sizeof(kin_order_rule);
    size_t required_size = desc->required_count * sizeof *desc->required;
    size_t size = sizeof(kin_declaration) + terms_size + rules_size + required_size;
    kin_declaration *copy = kin_alloc(world, size);
    if (!copy) return KIN_ERR_NOMEM;
    *copy = (kin_declaration){.desc = *desc, .query = query, .size = size};

    /* The arrays follow the struct in order of decreasing alignment, so that they need no padding. */
    char *end = (char *)(copy + 1);
    copy->query.terms = copy->desc.terms = kin_terms_copy(end, desc->terms, desc->term_count);
    end += terms_size;
    copy->rules[KIN_BEFORE] = (kin_order_rule *)end;
    copy->rules[KIN_AFTER] = copy->rules[KIN_BEFORE] + desc->before_count;
    end += rules_size;
    copy->desc.required = append(&end, desc->required, required_size);

    copy->name = kin_schedule_name_use(world, desc->name);
    if (!copy->name || !kin_phase_join(world, copy, desc->phase ? desc->phase : KIN_UPDATE) ||
        !add_rules(world, copy, KIN_BEFORE, desc->before, desc->before_count) ||
        !add_rules(world, copy, KIN_AFTER, desc->after, desc->after_count) || attach_baseline(copy) != KIN_OK) {
        kin_declaration_free(world, copy);
        return KIN_ERR_NOMEM;
    }
    copy->desc.name = copy->name->text;
    copy->desc.phase = copy->phase->name->text;
    copy->desc.before = copy->desc.after = NULL; /* `rules` replaces these arrays */
    if (!desc->max_steps) copy->desc.max_steps = KIN_DEFAULT_MAX_STEPS;
    *declaration = copy;
    return KIN_OK;
}
