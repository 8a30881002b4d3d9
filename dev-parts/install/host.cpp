// Runs a script from C++ until it quits.
#include <kin/host.h>

#include <cstdio>

int main(int argc, char **argv) {
    kin_host_desc desc = {};
    desc.on_error = [](void *, const char *message) { std::fprintf(stderr, "%s\n", message); };
    kin_host *host;
    if (argc != 2 || kin_host_new(&desc, &host) != KIN_OK) return 1;
    kin_status status = kin_host_script(host, argv[1]);
    while (status == KIN_OK && kin_host_running(host))
        status = kin_host_update(host, 1.0 / 60);
    std::printf("%zu entities\n", kin_world_count(kin_host_world(host)));
    kin_host_free(host);
    return status == KIN_OK ? 0 : 1;
}
