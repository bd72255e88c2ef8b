/* An export of the audit trail, and each of its lines as `log` and `evidence` read it. */
#include "core/evidence/lives.h"
#include "core/state/trail.h"

#include <stdlib.h>
#include <string.h>

static void read_as_records(const char *text, size_t size)
{
    ct_scratch scratch = {0};
    ct_scratch_open(&scratch);
    ct_lives lives = {.scratch = &scratch};
    ct_error error;
    for (const char *end; (end = memchr(text, '\n', size)); text = end + 1) {
        json_auto_t *record = NULL;
        size -= (size_t)(end + 1 - text);
        if (ct_record_parse(text, (size_t)(end - text), &record, &error))
            continue;
        ct_lives_add_record(&lives, record, true);
        ct_free(ct_record_subject(record));
        ct_free(ct_record_detail(record));
    }
    ct_lives_drop(&lives);
    ct_db_close(&scratch.db);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static ct_keys keys;
    static bool derived;
    if (!derived) {
        CT_SCOPED_SECRET master = ct_secret_new("0123456789abcdef0123456789abcdef", 32);
        ct_keys_derive(&keys, master);
        derived = true;
    }
    FILE *file = size ? fmemopen((void *)data, size, "r") : NULL;
    if (!file)
        return 0;
    ct_verdict verdict;
    ct_error error;
    if (ct_trail_verify_export(file, &(ct_trail_check){.key = &keys.public_key}, &verdict,
                               &error) ||
        (!verdict.problem[0] && verdict.checkpoint.link.seq != verdict.records))
        abort();
    (void)fclose(file);
    read_as_records((const char *)data, size);
    return 0;
}
