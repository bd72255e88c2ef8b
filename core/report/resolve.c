/* Fills in, from the stores, the values that a report does not show whole. */
#include "core/classify/heuristics.h"
#include "core/report/hidden.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    LEAST_VISIBLE = 6,         /* bytes by which a value with no name may be recognised */
    SEARCH_BUDGET = 256 << 20, /* bytes compared or copied for a whole report */
    STEP_COST = 32,            /* what a comparison counts for, beyond its bytes */
};

typedef struct {
    ct_report *report;
    const ct_list *stores;
    ct_list sorted; /* the stores' values, once one is looked for without a name */
    size_t searched, expanded, passed_over;
    ct_map resolved, unresolved, hidden_names;
    ct_map carriers; /* the names that hold a store's secret, other than the store's own */
} resolver;

typedef struct {
    const ct_secret *value; /* the one that agrees with the report */
    bool differs, ambiguous;
    bool moved; /* it is a secret, and the report gives it another name than the store does */
} lookup;

static bool first_time(ct_map *seen, const char *name)
{
    void **slot = ct_map_slot(seen, name, strlen(name));
    bool first = *slot == NULL;
    *slot = seen;
    return first;
}

static void list_unresolved(resolver *state, const char *name, const char *what, const char *why,
                            bool differs)
{
    if (!first_time(&state->unresolved, name))
        return;
    CT_SCOPED char *reason = ct_format("%s, and %s", what, why);
    json_array_append_new(state->report->unresolved,
                          json_pack("{sosssb}", "variable", ct_json_text(name), "reason", reason,
                                    "differs", differs));
}

static void list_resolved(resolver *state, const char *name)
{
    if (first_time(&state->resolved, name))
        json_array_append_new(state->report->resolved, ct_json_text(name));
}

static bool is_secret(const char *name, const ct_secret *value)
{
    return ct_classify(name, ct_secret_expose(value), ct_secret_size(value)).class ==
           CT_CLASS_SECRET;
}

/* Returns the flags for a store's secret under this name. The report chooses the name under which a
 * store's secret appears. As PGUSER or PGHOST it would be printed and sent to a server, so the name
 * counts only if its last word is one for a secret or a URL. */
static unsigned flags_of_moved(const char *name)
{
    static const char endings[] = "password passwd pass pwd pw pgpassword key secret url uri dsn";
    const char *last = name + strlen(name);
    while (last > name && isalnum((unsigned char)last[-1]))
        last--;
    return ct_word_among(last, strlen(last), endings) ? 0 : CT_VARIABLE_UNNAMED;
}

static void add(resolver *state, const ct_hidden_value *hidden, ct_span value, bool moved)
{
    if (moved)
        first_time(&state->carriers, hidden->name);
    ct_variables_add(hidden->environment, hidden->name, value.data, value.size)->flags =
        hidden->flags | (moved ? flags_of_moved(hidden->name) : 0);
}

/* Notes whether `candidate` could be the hidden value. Past the budget nothing is matched, so a
 * hostile report costs a bounded time and memory. */
static void consider(resolver *state, lookup *found, const ct_hidden_value *hidden,
                     const ct_secret *candidate)
{
    state->searched +=
        STEP_COST + ct_secret_size(candidate) + (hidden ? ct_secret_size(hidden->shown) : 0);
    bool affordable = state->searched <= SEARCH_BUDGET;
    if (affordable && hidden && !ct_hidden_agrees(hidden, span_of_secret(candidate)))
        found->differs = true;
    else if (affordable && !found->value)
        found->value = candidate;
    else if (!affordable || !ct_secret_equal(found->value, candidate))
        found->ambiguous = true;
}

/* Looks up a name in the stores. With no `hidden`, any value will do. */
static lookup by_name(resolver *state, const char *name, const ct_hidden_value *hidden)
{
    lookup found = {0};
    CT_EACH (const ct_variables, store, state->stores) {
        const ct_variable *variable = ct_variables_find(store, name);
        if (variable)
            consider(state, &found, hidden, variable->value);
    }
    return found;
}

static lookup by_other_name(resolver *state, const char *name, const ct_hidden_value *hidden)
{
    lookup found = by_name(state, name, hidden);
    found.moved = found.value && is_secret(name, found.value);
    return found;
}

static int compare_spans(ct_span a, ct_span b)
{
    int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static int compare_values(const void *a, const void *b)
{
    return compare_spans(span_of_secret(*(void *const *)a), span_of_secret(*(void *const *)b));
}

static void sort_values(resolver *state)
{
    CT_EACH (const ct_variables, store, state->stores) {
        for (size_t i = 0; i < ct_variables_count(store); i++)
            ct_list_add(&state->sorted, ct_variables_at(store, i)->value);
    }
    if (state->sorted.count)
        qsort((void *)state->sorted.items, state->sorted.count, sizeof(void *), compare_values);
}

static lookup by_visible_part(resolver *state, const ct_hidden_value *hidden)
{
    lookup found = {0};
    if (ct_hidden_visible(hidden) < LEAST_VISIBLE)
        return found;
    if (!state->sorted.count)
        sort_values(state);
    ct_span start = ct_before_mask(span_of_secret(hidden->shown));
    size_t low = 0;
    for (size_t high = state->sorted.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare_spans(span_of_secret(state->sorted.items[middle]), start) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < state->sorted.count && !found.ambiguous; low++) {
        const ct_secret *candidate = state->sorted.items[low];
        if (!span_has_prefix(span_of_secret(candidate), start))
            break;
        consider(state, &found, hidden, candidate);
    }
    found.differs = false;
    return found;
}

static lookup look_up(resolver *state, const ct_hidden_value *hidden)
{
    bool unnamed = hidden->flags & CT_VARIABLE_UNNAMED;
    lookup found = unnamed ? (lookup){0} : by_name(state, hidden->name, hidden);
    if (!found.value && !found.differs && hidden->alias)
        found = by_other_name(state, hidden->alias, hidden);
    return unnamed && !found.value && !found.differs ? by_visible_part(state, hidden) : found;
}

static const char *what_is_hidden(const ct_hidden_value *hidden)
{
    switch (hidden->how) {
    case CT_HIDDEN_ABSENT:
        return "the report gives no value for it";
    case CT_HIDDEN_CUT:
        return "its value is cut short in the report";
    case CT_HIDDEN_LOSSY:
        return "a Windows code page changed its value in the report";
    case CT_HIDDEN_TEMPLATE:
        return "its value is built from another that the report does not give";
    default:
        return "its value is masked in the report";
    }
}

static const char *why_not_found(const resolver *state, lookup found)
{
    if (found.ambiguous)
        return "the stores hold several values that fit; name only the store that leaked";
    if (found.differs)
        return "the store's value differs from the part that shows; get a report with the whole "
               "value, or revoke the leaked one by hand";
    return state->stores->count ? "no store holds it; add the store that does"
                                : "no store was read; name the application's file with --store";
}

/* Whether a masked value only stands for a key. An example file writes OPENAI_API_KEY=sk-... where
 * a key is to go. More than a prefix before the dots is the start of a real value. */
static bool is_example(const resolver *state, const ct_hidden_value *hidden)
{
    ct_span shown = span_of_secret(hidden->shown), start = ct_before_mask(shown);
    size_t run = 0;
    while (run < start.size && isalnum((unsigned char)start.data[start.size - run - 1]))
        run++;
    return strcmp(state->report->format, "dotenv") == 0 && hidden->how == CT_HIDDEN_MASKED &&
           span_ends(shown, "...") && run <= strlen("AKIA") &&
           ct_classify(hidden->name, shown.data, shown.size).class != CT_CLASS_SECRET;
}

static void give_up(resolver *state, const ct_hidden_value *hidden, lookup found)
{
    ct_span shown = span_of_secret(hidden->shown);
    bool example = !found.differs && !found.ambiguous && is_example(state, hidden);
    if (!example && ct_hidden_is_secret(hidden))
        list_unresolved(state, hidden->name, what_is_hidden(hidden), why_not_found(state, found),
                        found.differs && !found.ambiguous);
    else if (example || (hidden->how != CT_HIDDEN_CUT && hidden->how != CT_HIDDEN_ABSENT &&
                         ct_hidden_visible(hidden)))
        add(state, hidden, shown, false);
    else if (!hidden->neighbour)
        state->passed_over++;
}

static void fill(resolver *state, const ct_hidden_value *hidden)
{
    /* A log often shows a variable twice, masked only once. */
    const ct_variable *twin = ct_variables_find(hidden->environment, hidden->name);
    lookup found = {0};
    if (twin && ct_secret_size(twin->value))
        consider(state, &found, hidden, twin->value);
    if (found.value)
        return;
    found = look_up(state, hidden);
    if (!found.value || found.ambiguous) {
        give_up(state, hidden, found);
        return;
    }
    ct_span value = span_of_secret(found.value);
    bool as_shown = hidden->how == CT_HIDDEN_MASKED && ct_secret_equal(found.value, hidden->shown);
    if (hidden->neighbour && is_secret(hidden->name, found.value))
        return;
    add(state, hidden, value, found.moved);
    if (!as_shown)
        list_resolved(state, hidden->name);
}

/* Decides whether the report was cut in its last value, which no store shows to end there. */
static lookup settle_open_end(resolver *state, const ct_hidden_value *hidden)
{
    ct_report *report = state->report;
    ct_hidden_value cut = *hidden;
    cut.how = CT_HIDDEN_CUT;
    cut.shown = hidden->variable->value;
    lookup found = by_name(state, hidden->name, &cut);
    if (report->incomplete)
        return found;
    if (found.value && (hidden->ends_lines || ct_secret_size(cut.shown)))
        report->incomplete = ct_strdup("it ends in the middle of a value");
    else if (hidden->ends_lines)
        report->incomplete = ct_strdup("its last line has no line end; if it is whole, add one");
    return report->incomplete ? found : (lookup){0};
}

static void settle(resolver *state, const ct_hidden_value *hidden)
{
    lookup found = by_name(state, hidden->name, hidden);
    if (!found.value && hidden->at_open_end)
        found = settle_open_end(state, hidden);
    if (!found.value || found.ambiguous || ct_secret_equal(found.value, hidden->variable->value))
        return;
    ct_secret_drop(&hidden->variable->value);
    hidden->variable->value = ct_secret_copy(found.value);
    state->report->settled = true;
    list_resolved(state, hidden->name);
}

static bool is_stored_secret(const resolver *state, const ct_variable *variable)
{
    size_t size = strlen(variable->name);
    if (ct_map_get(&state->carriers, variable->name, size))
        return true;
    return ct_map_get(&state->resolved, variable->name, size) &&
           ((variable->flags & CT_VARIABLE_UNNAMED) || is_secret(variable->name, variable->value));
}

/* Returns where the value of the first password setting starts, or NULL. */
static const char *first_password(const char *text)
{
    const char *full = strcasestr(text, "password="), *brief = strcasestr(text, "pwd=");
    const char *first = !full || (brief && brief < full) ? brief : full;
    return first ? strchr(first, '=') + 1 : NULL;
}

/* Whether what stands between these two texts is a whole value, or the only password in one. */
static bool is_place_for_a_secret(const ct_text *text, ct_span after)
{
    ct_span before = span_of_text(text);
    const char *setting = first_password(before.data);
    if (setting)
        return span_end(before) == setting && !span_find_byte(before, '@') &&
               !span_find_byte(after, '@') && !first_password(after.data);
    ct_span user = span_after(before, span_count_until(before, ":= ;"));
    if (span_take(&user, "://"))
        return span_count_until(user, ":/@?") + 1 == user.size && span_ends(user, ":") &&
               span_starts(after, "@");
    return !before.size && !after.size;
}

/* Kubernetes leaves a reference that it does not know as it is, and reads $$ as $. Returns false
 * when a reference is to a value that stayed hidden, or would make a store's secret a part of
 * something that is printed, such as a user name. `moved` says that it holds such a secret. */
static bool expand(resolver *state, const ct_hidden_value *hidden, ct_text *value, bool *moved)
{
    bool whole = true;
    for (ct_span rest = span_of_secret(hidden->shown); rest.size;) {
        size_t size = span_starts(rest, "$(") ? span_count_until(span_after(rest, 2), ")$") : 0;
        CT_SCOPED char *name =
            size && span_at(rest, size + 2) == ')' ? ct_strndup(rest.data + 2, size) : NULL;
        const ct_variable *source = name ? ct_variables_find(hidden->environment, name) : NULL;
        state->expanded += source ? ct_secret_size(source->value) : 0;
        bool usable = source && state->expanded <= CT_REPORT_SIZE_LIMIT;
        if (usable && is_stored_secret(state, source)) {
            usable = !*moved && is_place_for_a_secret(value, span_after(rest, size + 3));
            *moved = true;
        }
        if (usable) {
            text_add_span(value, span_of_secret(source->value));
        } else if (source || (name && ct_map_get(&state->hidden_names, name, size))) {
            ct_text_puts(value, "***");
            whole = false;
        } else {
            ct_text_putc(value, rest.data[0]);
            rest = span_after(rest, span_starts(rest, "$$") ? 2 : 1);
            continue;
        }
        rest = span_after(rest, size + 3);
    }
    return whole;
}

static void fill_template(resolver *state, ct_hidden_value *hidden)
{
    CT_SCOPED_TEXT value = {0};
    bool moved = false;
    if (expand(state, hidden, &value, &moved)) {
        add(state, hidden, span_of_text(&value), moved);
        return;
    }
    ct_secret_drop(&hidden->shown);
    hidden->shown = ct_secret_new(value.data, value.size);
    fill(state, hidden);
}

/* Fills NAME from a store, for NAME_FILE. The path was chosen by untrusted text, so it is never
 * opened. */
static void follow_file(resolver *state, ct_variables *environment, const ct_variable *pointer)
{
    ct_span path = span_of_secret(pointer->value);
    CT_SCOPED char *name = ct_strndup(pointer->name, strlen(pointer->name) - strlen("_FILE"));
    if (!path.size || !name[0] || ct_variables_find(environment, name))
        return;
    const char *slash = strrchr(path.data, '/');
    lookup found = by_other_name(state, slash ? slash + 1 : path.data, NULL);
    if (found.value && !found.ambiguous) {
        ct_variables_add(environment, name, ct_secret_expose(found.value),
                         ct_secret_size(found.value))
            ->flags = found.moved ? flags_of_moved(name) : 0;
        if (!ct_map_get(&state->resolved, name, strlen(name)))
            json_array_append_new(state->report->names, ct_json_text(name));
        list_resolved(state, name);
    } else if (ct_name_is_secret(name)) {
        list_unresolved(state, pointer->name, "it names a file that holds the secret",
                        found.ambiguous ? why_not_found(state, found)
                                        : "a path from a report is never opened; if the leaking "
                                          "process could read it, add that file as a store",
                        false);
    }
}

static void follow_files(resolver *state, ct_variables *environment)
{
    for (size_t i = 0, count = ct_variables_count(environment); i < count; i++) {
        const ct_variable *variable = ct_variables_at(environment, i);
        if (!(variable->flags & CT_VARIABLE_UNNAMED) && span_ends(span_of(variable->name), "_FILE"))
            follow_file(state, environment, variable);
    }
}

static void warn_of_passed_over(const resolver *state)
{
    if (!state->passed_over)
        return;
    CT_SCOPED char *warning =
        ct_format("%zu hidden %s in no store, and not named like a secret, so not checked",
                  state->passed_over, state->passed_over == 1 ? "value is" : "values are");
    json_array_append_new(state->report->warnings, json_string(warning));
}

void ct_report_resolve(ct_report *report, const ct_list *stores)
{
    static const ct_list none = {0};
    resolver state = {.report = report, .stores = stores ? stores : &none};
    const ct_list *values = report->hidden ? &report->hidden->values : &none;
    CT_EACH (const ct_hidden_value, hidden, values) {
        first_time(&state.hidden_names, hidden->name);
        if (hidden->how == CT_HIDDEN_DOUBTFUL)
            settle(&state, hidden);
        else if (hidden->how != CT_HIDDEN_TEMPLATE)
            fill(&state, hidden);
    }
    CT_EACH (ct_hidden_value, hidden, values) {
        if (hidden->how == CT_HIDDEN_TEMPLATE)
            fill_template(&state, hidden);
    }
    CT_EACH (ct_variables, environment, &report->environments)
        follow_files(&state, environment);
    warn_of_passed_over(&state);

    ct_hidden_drop(&report->hidden);
    ct_list_drop(&state.sorted);
    ct_map_drop(&state.resolved);
    ct_map_drop(&state.unresolved);
    ct_map_drop(&state.hidden_names);
    ct_map_drop(&state.carriers);
}
