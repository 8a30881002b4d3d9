/* The libFuzzer target for loading snapshots. dev-parts/fuzz_snapshot.sh builds and runs it. */
#include <stdio.h>
#include <stdlib.h>

#include "support/scene.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void write_seed(void *folder, const uint8_t *bytes, size_t size) {
    static int count;
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%d", (const char *)folder, ++count);
    FILE *file = fopen(path, "wb");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0) abort();
}

/* Puts the seeds into the corpus, if KIN_FUZZ_CORPUS names its folder. */
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    char *folder = getenv("KIN_FUZZ_CORPUS");
    if (folder) kin_scene_seeds(write_seed, folder);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    kin_scene_try(bytes, size);
    return 0;
}
