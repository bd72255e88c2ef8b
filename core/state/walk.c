#include "walk.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

ct_walk ct_walk_start(const ct_public_key *key, const ct_checkpoint *kept, ct_verdict *verdict)
{
    *verdict = (ct_verdict){0};
    return (ct_walk){.key = key, .kept = kept, .verdict = verdict, .link = ct_link_first()};
}

void ct_walk_reject(ct_walk *walk, int64_t first_bad, const char *format, ...)
{
    if (walk->verdict->problem[0])
        return;
    walk->verdict->first_bad = first_bad;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(walk->verdict->problem, sizeof walk->verdict->problem, format, arguments);
    va_end(arguments);
}

void ct_walk_record(ct_walk *walk, const char *line, size_t size)
{
    if (walk->verdict->problem[0])
        return;
    const char *problem = ct_chain_follow(&walk->link, line, size);
    if (problem && size && line[size - 1] == '\r')
        problem = "ends in a carriage return; copy the export byte for byte";
    if (problem && (!strncmp(line, "\xef\xbb\xbf", 3) || !strncmp(line, "\xff\xfe", 2)))
        problem = "starts with a byte-order mark; copy the export byte for byte";
    if (problem)
        ct_walk_reject(walk, walk->link.seq + 1, "record %" PRId64 " %s", walk->link.seq + 1,
                       problem);
    else if (walk->kept && walk->kept->link.seq == walk->link.seq)
        walk->kept_differs = !ct_link_equal(&walk->kept->link, &walk->link);
    walk->verdict->records = walk->link.seq;
}

static bool is_exactly(const ct_checkpoint *checkpoint, const char *line, size_t size)
{
    CT_SCOPED char *normal = ct_checkpoint_line(checkpoint);
    return strlen(normal) == size && !memcmp(normal, line, size);
}

bool ct_walk_checkpoint(ct_walk *walk, const char *line, size_t size)
{
    ct_checkpoint checkpoint;
    ct_digest id = ct_public_key_id(walk->key);
    if (!ct_checkpoint_parse(line, size, &checkpoint) || !is_exactly(&checkpoint, line, size)) {
        ct_walk_reject(walk, 1, "the checkpoint is malformed, so nothing from record 1 is signed");
    } else if (strcmp(checkpoint.key_id.hex, id.hex) != 0) {
        ct_walk_reject(walk, 1,
                       "the checkpoint was signed with key %s, not %s, so nothing from record 1 "
                       "can be trusted",
                       checkpoint.key_id.hex, id.hex);
    } else if (!ct_checkpoint_is_signed_by(&checkpoint, walk->key)) {
        ct_walk_reject(walk, 1,
                       "the checkpoint's signature is wrong, so nothing from record 1 is signed");
    } else {
        walk->verdict->checkpoint = checkpoint;
        return true;
    }
    return false;
}

void ct_walk_expect_length(ct_walk *walk, int64_t last)
{
    int64_t have = walk->link.seq;
    if (have < last)
        ct_walk_reject(walk, have + 1,
                       "record %" PRId64 " is missing: the trail ran to record %" PRId64, have + 1,
                       last);
    else if (have > last)
        ct_walk_reject(walk, last + 1, "record %" PRId64 " was added without the key", last + 1);
}

void ct_walk_reject_rewritten(ct_walk *walk, int64_t first, int64_t last)
{
    ct_walk_reject(walk, first,
                   "something from record %" PRId64 " to record %" PRId64
                   " was changed, and the hashes were made again without the key",
                   first, last);
}

void ct_walk_finish(ct_walk *walk)
{
    const ct_checkpoint *kept = walk->kept;
    if (!kept)
        return;
    if (!ct_checkpoint_is_signed_by(kept, walk->key))
        ct_walk_reject(walk, 1,
                       "this trail's key did not sign the kept checkpoint: one of the two was "
                       "replaced, from record 1");
    else if (walk->link.seq < kept->link.seq)
        ct_walk_reject(walk, walk->link.seq + 1,
                       "record %" PRId64 " is missing: the trail was rolled back, since the kept "
                       "checkpoint covers %" PRId64 " records",
                       walk->link.seq + 1, kept->link.seq);
    else if (walk->kept_differs)
        ct_walk_reject(walk, 1,
                       "record 1 to record %" PRId64 " are not those of the kept checkpoint: the "
                       "trail was rolled back or replaced",
                       kept->link.seq);
}

ct_status ct_verdict_require(const ct_verdict *verdict, ct_error *error)
{
    if (!verdict->problem[0])
        return CT_OK;
    ct_fail(error, CT_FAILED, "the audit trail was tampered with: %s", verdict->problem);
    return ct_hint(error, "keep the state as evidence, and compare it with a backup or an export");
}

typedef struct {
    FILE *file;
    char buffer[1 << 16];
    size_t at, size;
} line_reader;

/* False at the end. A line past the limit comes in pieces, none of which is a record. */
static bool read_line(line_reader *reader, ct_text *line)
{
    line->size = 0;
    while (line->size <= CT_RECORD_LIMIT) {
        if (reader->at == reader->size) {
            reader->at = 0;
            reader->size = fread(reader->buffer, 1, sizeof reader->buffer, reader->file);
            if (!reader->size)
                break;
        }
        const char *start = reader->buffer + reader->at;
        const char *end = memchr(start, '\n', reader->size - reader->at);
        size_t size = end ? (size_t)(end - start) : reader->size - reader->at;
        ct_text_add(line, start, size);
        reader->at += size + (end != NULL);
        if (end)
            return true;
    }
    return line->size > 0;
}

static void walk_export(ct_walk *walk, line_reader *reader)
{
    static const char opening[] = "{\"checkpoint\":";
    CT_SCOPED_TEXT line = {0};
    bool more;
    while ((more = read_line(reader, &line)) && strncmp(line.data, opening, strlen(opening)) != 0) {
        ct_walk_record(walk, line.data, line.size);
        if (walk->verdict->problem[0])
            return;
    }
    int64_t next = walk->link.seq + 1;
    if (!more) {
        ct_walk_reject(walk, next,
                       "the export is cut off where record %" PRId64 " or its checkpoint should be",
                       next);
        return;
    }
    if (!ct_walk_checkpoint(walk, line.data, line.size))
        return;
    const ct_link *signed_link = &walk->verdict->checkpoint.link;
    ct_walk_expect_length(walk, signed_link->seq);
    if (!ct_link_equal(&walk->link, signed_link))
        ct_walk_reject_rewritten(walk, 1, signed_link->seq);
    if (read_line(reader, &line))
        ct_walk_reject(walk, next, "record %" PRId64 " was added after the checkpoint", next);
}

ct_status ct_trail_verify_export(FILE *file, const ct_trail_check *check, ct_verdict *verdict,
                                 ct_error *error)
{
    CT_SCOPED line_reader *reader = ct_alloc(1, sizeof *reader);
    reader->file = file;
    ct_walk walk = ct_walk_start(check->key, check->kept, verdict);
    walk_export(&walk, reader);
    if (ferror(file))
        return ct_fail(error, CT_INVALID, "cannot read the export: %s", strerror(errno));
    ct_walk_finish(&walk);
    return CT_OK;
}
