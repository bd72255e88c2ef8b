/* Reading a state's trail. Records never change, so it is read a page at a time, and a slow reader
 * holds no snapshot that would keep erased secrets in the WAL. */
#include "indexes.h"
#include "internal.h"
#include "walk.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The trail's end at one moment. */
typedef struct {
    ct_head head;
    int64_t last;
    char *checkpoint; /* the latest, or NULL */
} trail_end;

static void drop_end(trail_end *end)
{
    ct_free(end->checkpoint);
}
#define SCOPED_END __attribute__((cleanup(drop_end))) trail_end

static ct_status load_end(ct_state *state, void *context, ct_error *error)
{
    trail_end *end = context;
    CT_SCOPED char *last = NULL;
    if (ct_head_get(state, &end->head, error) ||
        ct_db_value(state->db, "SELECT COALESCE(MAX(seq), 0) FROM credturn_trail", NULL, &last,
                    error))
        return error->status;
    end->last = strtoll(last, NULL, 10);
    return ct_db_value(state->db, "SELECT line FROM credturn_checkpoints ORDER BY seq DESC LIMIT 1",
                       NULL, &end->checkpoint, error);
}

static ct_status read_end(ct_state *state, trail_end *end, ct_error *error)
{
    *end = (trail_end){.head = {ct_link_first(), true}};
    return ct_state_read(state, load_end, end, error);
}

typedef struct {
    int64_t after, last;
    ct_text lines; /* each ends in a NUL */
} page;

static ct_status add_line(void *context, const char *const *columns, ct_error *error)
{
    (void)error;
    page *next = context;
    next->after = strtoll(columns[0], NULL, 10);
    ct_text_add(&next->lines, columns[1], strlen(columns[1]) + 1);
    return CT_OK;
}

static ct_status load_page(ct_state *state, void *context, ct_error *error)
{
    page *next = context;
    ct_db_number after = ct_db_number_of(next->after), last = ct_db_number_of(next->last);
    ct_query query = {"SELECT seq, line FROM credturn_trail WHERE seq > $1 AND seq <= $2"
                      " ORDER BY seq LIMIT 1000",
                      CT_PARAMETERS(after.text, last.text), add_line, next};
    return ct_db_query(state->db, query, error);
}

static ct_status each_within(ct_state *state, page next, ct_trail_visit *visit, void *context,
                             ct_error *error)
{
    ct_status status;
    int64_t before;
    do {
        before = next.after;
        next.lines.size = 0;
        status = ct_state_read(state, load_page, &next, error);
        for (size_t at = 0, size; status == CT_OK && at < next.lines.size; at += size + 1) {
            size = strlen(next.lines.data + at);
            status = visit(context, next.lines.data + at, size, error);
        }
    } while (status == CT_OK && next.after > before);
    ct_text_drop(&next.lines);
    return status;
}

ct_status ct_trail_each(ct_state *state, ct_trail_visit *visit, void *context, ct_error *error)
{
    return each_within(state, (page){.after = INT64_MIN, .last = INT64_MAX}, visit, context, error);
}

typedef struct {
    ct_timestamp since, until;
    page records;
} period;

static ct_status take_bounds(void *context, const char *const *columns, ct_error *error)
{
    (void)error;
    *(page *)context =
        (page){.after = strtoll(columns[0], NULL, 10) - 1, .last = strtoll(columns[1], NULL, 10)};
    return CT_OK;
}

/* Finds the period's first and last record. A clock may have been set back, so a bisection would
 * miss some. The `+ 0` keeps the planner from walking the trail in order. */
static ct_status find_period(ct_state *state, void *context, ct_error *error)
{
#define BOUNDS(find)                                                                               \
    "SELECT MIN(seq + 0), MAX(seq + 0) FROM credturn_trail WHERE " CT_SQL_TIME(                    \
        find) " BETWEEN substr($1, 1, 19) AND substr($2, 1, 19)"
    period *wanted = context;
    ct_query query = {CT_SQL_FOR(state->db, BOUNDS),
                      CT_PARAMETERS(wanted->since.text, wanted->until.text), take_bounds,
                      &wanted->records};
    return ct_db_query(state->db, query, error);
}

ct_status ct_trail_each_between(ct_state *state, int64_t since, int64_t until,
                                ct_trail_visit *visit, void *context, ct_error *error)
{
    const int64_t end_of_9999 = 253402300799;
    if (since == INT64_MIN && until == INT64_MAX)
        return ct_trail_each(state, visit, context, error);
    period wanted = {.since = ct_time_format(since < 0 ? 0 : since),
                     .until = ct_time_format(until > end_of_9999 ? end_of_9999 : until)};
    return ct_state_read(state, find_period, &wanted, error)
               ? error->status
               : each_within(state, wanted.records, visit, context, error);
}

const ct_public_key *ct_trail_key(const ct_state *state)
{
    return &state->keys.public_key;
}

ct_status ct_trail_checkpoint(ct_state *state, ct_checkpoint *checkpoint, bool *found,
                              ct_error *error)
{
    SCOPED_END end;
    if (read_end(state, &end, error))
        return error->status;
    ct_verdict verdict;
    ct_walk walk = ct_walk_start(ct_trail_key(state), NULL, &verdict);
    *found = end.checkpoint && ct_walk_checkpoint(&walk, end.checkpoint, strlen(end.checkpoint));
    *checkpoint = verdict.checkpoint;
    return ct_verdict_require(&verdict, error);
}

typedef struct {
    ct_walk walk;
    const ct_trail_check *check;
    ct_link claimed; /* by the latest checkpoint */
    bool claim_differs;
} state_walk;

static ct_status judge_record(void *context, const char *line, size_t size, ct_error *error)
{
    state_walk *judge = context;
    ct_walk_record(&judge->walk, line, size);
    if (judge->walk.link.seq == judge->claimed.seq && judge->claimed.seq)
        judge->claim_differs = !ct_link_equal(&judge->walk.link, &judge->claimed);
    return judge->check->visit ? judge->check->visit(judge->check->context, line, size, error)
                               : CT_OK;
}

/* The last record that an earlier checkpoint still vouches for. */
static ct_status find_last_good(ct_state *state, void *context, ct_error *error)
{
    CT_SCOPED char *line = NULL;
    if (ct_db_value(state->db,
                    "SELECT c.line FROM credturn_checkpoints c JOIN credturn_trail t USING (seq)"
                    " WHERE c.line LIKE '%\"seq\":' || seq || ',\"hash\":\"' ||"
                    " substr(t.line, length(t.line) - 65, 64) || '%' ORDER BY seq DESC LIMIT 1",
                    NULL, &line, error))
        return error->status;
    ct_checkpoint checkpoint;
    if (line && ct_checkpoint_parse(line, strlen(line), &checkpoint) &&
        ct_checkpoint_is_signed_by(&checkpoint, ct_trail_key(state)))
        *(int64_t *)context = checkpoint.link.seq;
    return CT_OK;
}

static ct_status judge_end(ct_state *state, state_walk *judge, const trail_end *end,
                           ct_error *error)
{
    ct_walk *walk = &judge->walk;
    ct_digest ours = ct_public_key_id(ct_trail_key(state)), wanted = ct_public_key_id(walk->key);
    if (memcmp(walk->key, ct_trail_key(state), sizeof *walk->key) != 0)
        ct_walk_reject(walk, 1,
                       "the state signs with key %s, not %s, so nothing from record 1 can be "
                       "trusted",
                       ours.hex, wanted.hex);
    if (end->checkpoint && ct_walk_checkpoint(walk, end->checkpoint, strlen(end->checkpoint)) &&
        walk->link.seq < judge->claimed.seq)
        ct_walk_expect_length(walk, judge->claimed.seq);
    if (end->head.authentic)
        ct_walk_expect_length(walk, end->head.link.seq);
    if (walk->verdict->problem[0] || (!judge->claim_differs && end->head.authentic &&
                                      ct_link_equal(&walk->link, &end->head.link)))
        return CT_OK;
    int64_t last_good = 0;
    if (ct_state_read(state, find_last_good, &last_good, error))
        return error->status;
    if (last_good < walk->link.seq)
        ct_walk_reject_rewritten(walk, last_good + 1, walk->link.seq);
    else
        ct_walk_reject(walk, last_good + 1,
                       "the trail's end was rewritten without the key, so record %" PRId64
                       " and later ones may be missing",
                       last_good + 1);
    return CT_OK;
}

static ct_status verify_until(ct_state *state, const trail_end *end, const ct_trail_check *check,
                              ct_verdict *verdict, ct_error *error)
{
    const ct_public_key *key = check->key ? check->key : ct_trail_key(state);
    state_walk judge = {.walk = ct_walk_start(key, check->kept, verdict), .check = check};
    ct_checkpoint latest;
    if (end->checkpoint && ct_checkpoint_parse(end->checkpoint, strlen(end->checkpoint), &latest))
        judge.claimed = latest.link;
    if (each_within(state, (page){.after = INT64_MIN, .last = end->last}, judge_record, &judge,
                    error) ||
        judge_end(state, &judge, end, error))
        return error->status;
    ct_walk_finish(&judge.walk);
    return CT_OK;
}

ct_status ct_trail_verify(ct_state *state, const ct_trail_check *check, ct_verdict *verdict,
                          ct_error *error)
{
    SCOPED_END end;
    return read_end(state, &end, error) ? error->status
                                        : verify_until(state, &end, check, verdict, error);
}

ct_status ct_trail_export(ct_state *state, ct_trail_visit *visit, void *context,
                          ct_verdict *verdict, ct_error *error)
{
    SCOPED_END end;
    if (read_end(state, &end, error) ||
        verify_until(state, &end, &(ct_trail_check){.visit = visit, .context = context}, verdict,
                     error))
        return error->status;
    /* The tail of a killed run is signed here, now that it is known to lead to the head. */
    if (!verdict->problem[0] && (!end.checkpoint || verdict->checkpoint.link.seq < end.last)) {
        verdict->checkpoint = ct_checkpoint_sign(&state->keys, &end.head.link);
        ct_free(end.checkpoint);
        end.checkpoint = ct_checkpoint_line(&verdict->checkpoint);
    }
    return end.checkpoint ? visit(context, end.checkpoint, strlen(end.checkpoint), error) : CT_OK;
}
