/* Uses the core alone: a child dies with its parent. */
#include <kin/kin.h>

int main(void) {
    kin_world *world;
    kin_type parent_link;
    kin_entity parent, child;
    kin_type_desc desc = {.name = "Parent", .kind = KIN_LINK, .rules.on_target_destroyed = KIN_TARGET_DESTROY};
    if (kin_world_new(NULL, &world) != KIN_OK) return 1;
    bool works = kin_declare(world, &desc, &parent_link) == KIN_OK && kin_spawn(world, NULL, 0, 0, &parent) == KIN_OK &&
                 kin_spawn(world, NULL, 0, 0, &child) == KIN_OK &&
                 kin_link_add(world, child, parent_link, parent, 0) == KIN_OK && kin_destroy(world, parent) == KIN_OK &&
                 !kin_alive(world, child);
    kin_world_free(world);
    return works ? 0 : 1;
}
