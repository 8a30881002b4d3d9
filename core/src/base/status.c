/* The text of each status code. */
#include "kin/status.h"

#define STATUS_TEXT(name, text) text,

const char *kin_status_text(kin_status status) {
    static const char *const texts[] = {KIN_STATUSES(STATUS_TEXT)};
    return (size_t)status < sizeof texts / sizeof *texts ? texts[status] : "unknown status";
}
