#include "core/audit/exposure.h"
#include "core/classify/heuristics.h"

#include <string.h>

/* Records a secret that credturn never saw. It can be named, but not rotated. */
static void take_unknown(ct_exposure *exposure, const ct_probe_variable *seen,
                         const ct_state *state, ct_report *report)
{
    bool own = ct_map_get(&exposure->known.withheld, &seen->digest, sizeof seen->digest);
    if (!own && !seen->suspect && ct_name_read(seen->name, strlen(seen->name)) < CT_NAME_ISSUED)
        return;
    if (own || seen->source > CT_FROM_PARENT) {
        ct_json_add_once(exposure->elsewhere, seen->name);
        return;
    }
    CT_SCOPED_SECRET digest = ct_secret_new(seen->digest.hex, strlen(seen->digest.hex));
    ct_json_add_once(exposure->seen[seen->source], seen->name);
    json_array_append_new(report->fingerprints,
                          json_pack("{s:s,s:n,s:[s]}", "fingerprint",
                                    ct_state_fingerprint(state, "unseen", seen->name, digest).hex,
                                    "provider", "variables", seen->name));
}

static void add_readable(json_t *list, const char *path, const char *seen_as)
{
    size_t size = strlen(path), tail = seen_as ? strlen(seen_as) : 0;
    bool same = !seen_as || (tail <= size && strcmp(path + size - tail, seen_as) == 0);
    CT_SCOPED char *text = same ? ct_strdup(path) : ct_format("%s (as %s)", path, seen_as);
    ct_json_add_once(list, text);
}

/* Marks all that the file at `path` holds as seen. `seen_as` is where, or NULL for that path. */
static void take_file(ct_exposure *exposure, const char *path, const char *seen_as)
{
    bool is_origin = false;
    CT_EACH (ct_origin, each, &exposure->known.origins) {
        if (!each->path || strcmp(each->path, path) != 0)
            continue;
        is_origin = true;
        for (size_t i = 0; i < ct_variables_count(each->survey->variables); i++) {
            each->marks[i] |= CT_IS_SEEN;
            if (each->marks[i] & CT_IS_SECRET)
                add_readable(exposure->stores, path, seen_as);
        }
    }
    if (!is_origin)
        add_readable(exposure->files, path, seen_as);
}

/* Records a file that the probe could read. A file at a store's path may be a stand-in. The search
 * tells, if each secret there is a word. */
static void take_listed(ct_exposure *exposure, const ct_probe_file *file)
{
    bool same = false, is_origin = false, searchable = true;
    for (const ct_known_value *each = ct_known_find(&exposure->known, file->digest); each;
         each = each->same_value)
        same |= each->path && strcmp(each->path, file->path) == 0;
    CT_EACH (const ct_origin, each, &exposure->known.origins) {
        if (!each->path || strcmp(each->path, file->path) != 0)
            continue;
        is_origin = true;
        for (size_t i = 0; i < ct_variables_count(each->survey->variables); i++)
            searchable &= !(each->marks[i] & CT_IS_SECRET) || (each->marks[i] & CT_IS_WORD);
    }
    if (same || !is_origin)
        take_file(exposure, file->path, NULL);
    else if (!searchable)
        ct_json_add_once(exposure->altered, file->path);
}

static void take_copies(ct_exposure *exposure, const ct_probe_variable *seen)
{
    for (const ct_known_value *each = ct_known_find(&exposure->known, seen->digest); each;
         each = each->same_value)
        if (each->path)
            take_file(exposure, each->path, seen->name);
}

/* Whether a match is chance. A common word is a secret only under its own name, or under a new one
 * that the runner gave it. */
static bool is_coincidence(const ct_known_value *value, const ct_known_value *first,
                           const ct_probe_variable *seen)
{
    if (!value->common || seen->source == CT_FROM_FILE ||
        strcmp(value->variable->name, seen->name) == 0)
        return false;
    for (const ct_known_value *each = first; each; each = each->same_value)
        if (each->variable && strcmp(each->variable->name, seen->name) == 0)
            return true;
    return seen->source == CT_FROM_OTHER && !ct_name_is_secret(seen->name);
}

/* Whether the file of this name is reported as a whole. */
static bool is_copy(const ct_exposure *exposure, const char *name)
{
    for (size_t i = 0; i < json_array_size(exposure->stores); i++) {
        const char *rest = strstr(json_string_value(json_array_get(exposure->stores, i)), name);
        if (rest && (!rest[strlen(name)] || rest[strlen(name)] == ')'))
            return true;
    }
    return false;
}

static void take_known(ct_exposure *exposure, const ct_probe_variable *seen,
                       const ct_known_value *first)
{
    for (const ct_known_value *each = first; each; each = each->same_value) {
        if (!each->variable)
            continue;
        if (strcmp(each->variable->name, CT_CANARY) == 0) {
            exposure->canary[seen->source] = true;
        } else if (!is_coincidence(each, first, seen)) {
            unsigned char *marks = &each->from->marks[each->variable->index];
            *marks |= CT_IS_SEEN;
            if ((*marks & CT_IS_SECRET) &&
                !(seen->source == CT_FROM_FILE && is_copy(exposure, seen->name)))
                ct_json_add_once(exposure->seen[seen->source], seen->name);
        }
    }
}

static bool is_seen_secret(unsigned marks)
{
    return (marks & CT_IS_SECRET) && (marks & CT_IS_SEEN);
}

/* Marks the user name or key id of each secret seen as wanted, even if the probe did not see it. */
static void want_whole_credentials(ct_origin *from)
{
    CT_EACH (const ct_sighting, sighting, &from->survey->sightings) {
        const ct_finding *finding = sighting->finding;
        bool seen = false;
        for (size_t i = 0; i < finding->place_count; i++)
            seen |= finding->places[i].field == CT_FIELD_SECRET &&
                    is_seen_secret(from->marks[finding->places[i].variable->index]);
        for (size_t i = 0; seen && i < finding->place_count; i++)
            from->marks[finding->places[i].variable->index] |= CT_IS_WANTED;
    }
}

static void add_environment(ct_origin *from, ct_report *report)
{
    ct_variables *environment = ct_variables_new();
    want_whole_credentials(from);
    for (size_t i = 0; i < ct_variables_count(from->survey->variables); i++) {
        const ct_variable *each = ct_variables_at(from->survey->variables, i);
        unsigned marks = from->marks[i];
        bool neighbour = !(marks & (CT_IS_SECRET | CT_IS_PART | CT_IS_NOTED));
        if (neighbour || (marks & CT_IS_WANTED) ||
            ((marks & CT_IS_SEEN) && (marks & (CT_IS_SECRET | CT_IS_NOTED))))
            ct_variables_add(environment, each->name, ct_secret_expose(each->value),
                             ct_secret_size(each->value))
                ->flags = each->flags;
        if (is_seen_secret(marks) || (marks & CT_IS_WANTED))
            ct_json_add_once(report->names, each->name);
    }
    ct_list_add(&report->environments, environment);
}

/* Whether a look that was finding secrets broke off while there were more to find. */
static bool may_have_missed(const ct_exposure *exposure)
{
    if (!(exposure->files_left && json_array_size(exposure->seen[CT_FROM_FILE])) &&
        !(exposure->processes_left && json_array_size(exposure->seen[CT_FROM_OTHER])))
        return false;
    CT_EACH (const ct_known_value, each, &exposure->known.values)
        if (each->secret && !(each->from->marks[each->variable->index] & CT_IS_SEEN))
            return true;
    return false;
}

void ct_exposure_resolve(ct_exposure *exposure, const ct_probe_answer *answer,
                         const ct_state *state, ct_report *report)
{
    json_t **lists[] = {&exposure->stores, &exposure->files, &exposure->altered,
                        &exposure->elsewhere};
    for (size_t i = 0; i < CT_COUNT(lists); i++)
        *lists[i] = json_array();
    for (size_t i = 0; i < CT_PROBE_SOURCES; i++)
        exposure->seen[i] = json_array();
    exposure->files_left = answer->files_left;
    exposure->processes_left = answer->processes_left;
    CT_EACH (const ct_probe_file, file, &answer->files)
        take_listed(exposure, file);
    CT_EACH (const ct_probe_variable, seen, &answer->variables)
        take_copies(exposure, seen);
    CT_EACH (const ct_probe_variable, seen, &answer->variables) {
        const ct_known_value *first = ct_known_find(&exposure->known, seen->digest);
        if (strcmp(seen->name, CT_CANARY) != 0 &&
            (seen->source <= CT_FROM_PARENT || !seen->digest.hex[0]))
            ct_json_add_once(report->names, seen->name);
        if (first)
            take_known(exposure, seen, first);
        else if (seen->digest.hex[0] && seen->source != CT_FROM_FILE)
            take_unknown(exposure, seen, state, report);
    }
    CT_EACH (ct_origin, each, &exposure->known.origins)
        add_environment(each, report);
    if (may_have_missed(exposure))
        report->incomplete = ct_strdup("the probe was still finding secrets when it had to stop");
}

void ct_exposure_drop(ct_exposure *exposure)
{
    ct_known_drop(&exposure->known);
    for (size_t i = 0; i < CT_PROBE_SOURCES; i++)
        json_decref(exposure->seen[i]);
    json_decref(exposure->stores);
    json_decref(exposure->files);
    json_decref(exposure->altered);
    json_decref(exposure->elsewhere);
}
