#include "compose.h"

#include <inttypes.h>
#include <string.h>

ct_evidence_table *ct_evidence_add_table(ct_evidence *report, const char *heading,
                                         const char *const *columns, const char *when_empty)
{
    ct_evidence_table *table = ct_alloc(1, sizeof *table);
    *table = (ct_evidence_table){heading, columns, when_empty, json_array()};
    ct_list_add(&report->tables, table);
    return table;
}

void ct_table_add_row(ct_evidence_table *table, json_t *const *cells)
{
    json_t *row = json_array();
    for (; *cells; cells++)
        json_array_append_new(row, *cells);
    json_array_append_new(table->rows, row);
}

void ct_evidence_add_fact(ct_evidence *report, const char *label, json_t *text)
{
    if (json_string_length(text))
        json_object_set(report->facts, label, text);
    json_decref(text);
}

ct_lane *ct_evidence_add_lane(ct_evidence *report, const ct_life *life, json_t *remark)
{
    ct_lane *lane = ct_alloc(1, sizeof *lane);
    lane->label = ct_record_subject(life->facts);
    lane->remark = ct_strdup(json_string_value(remark));
    json_decref(remark);
    ct_list_add(&report->picture.lanes, lane);
    return lane;
}

void ct_lane_add(ct_lane *lane, ct_shape_kind kind, int64_t from_ms, int64_t to_ms)
{
    ct_shape *shape = ct_alloc(1, sizeof *shape);
    *shape = (ct_shape){kind, from_ms, to_ms};
    ct_list_add(&lane->shapes, shape);
}

json_t *ct_cell_time(int64_t ms)
{
    return ms ? json_string(ct_time_format(ms / 1000).text) : json_null();
}

json_t *ct_cell_moment(int64_t ms)
{
    return ms ? json_sprintf("%.19s.%03dZ", ct_time_format(ms / 1000).text, (int)(ms % 1000))
              : json_null();
}

json_t *ct_cell_date(int64_t ms)
{
    return ms ? json_sprintf("%.10s", ct_time_format(ms / 1000).text) : json_null();
}

json_t *ct_cell_span(int64_t ms)
{
    enum { MINUTE = 60000, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
    if (ms < 1000)
        return json_sprintf("%" PRId64 " ms", ms > 0 ? ms : 0);
    if (ms < MINUTE)
        return json_sprintf("%.1f s", (double)ms / 1000);
    if (ms < HOUR)
        return json_sprintf("%" PRId64 " min %" PRId64 " s", ms / MINUTE, ms % MINUTE / 1000);
    if (ms < 2 * (int64_t)DAY)
        return json_sprintf("%" PRId64 " h %" PRId64 " min", ms / HOUR, ms % HOUR / MINUTE);
    return json_sprintf("%.*f days", ms % DAY ? 1 : 0, (double)ms / (double)DAY);
}

json_t *ct_cell_name(const ct_life *life)
{
    CT_SCOPED char *name = ct_record_subject(life->facts);
    return json_string(*name ? name : ct_life_text(life, "fingerprint"));
}

json_t *ct_cell_fact(const ct_life *life, const char *name)
{
    return ct_json_text(ct_json_string(life->facts, name));
}

json_t *ct_cell_list(const json_t *strings, const char *separator)
{
    CT_SCOPED_TEXT text = {0};
    ct_text_join(&text, strings, separator);
    return ct_json_text(text.size ? text.data : NULL);
}

json_t *ct_cell_count(size_t count, const char *noun)
{
    return json_sprintf("%zu %s%s", count, noun, count == 1 ? "" : "s");
}

void ct_evidence_drop(ct_evidence *report)
{
    CT_EACH (ct_lane, lane, &report->picture.lanes) {
        CT_EACH (ct_shape, shape, &lane->shapes)
            ct_free(shape);
        ct_list_drop(&lane->shapes);
        ct_free(lane->label);
        ct_free(lane->remark);
        ct_free(lane);
    }
    CT_EACH (ct_evidence_table, table, &report->tables) {
        json_decref(table->rows);
        ct_free(table);
    }
    ct_list_drop(&report->picture.lanes);
    ct_list_drop(&report->tables);
    json_decref(report->data.rows);
    json_decref(report->facts);
    json_decref(report->open);
    ct_free(report->subtitle);
    ct_free(report->finding);
}
