/* The dotenv and file stores. They differ only in how the format is chosen. */
#include "inspect.h"
#include "place.h"
#include "replace.h"
#include "rewrite.h"

#include <credturn/plugin.h>

#include <string.h>

struct ct_store {
    char *path, *format;
    file_kind kind;
};

typedef struct {
    ct_text content;
    document doc;
} file_snapshot;

static ct_status open_as(const char *format, const json_t *settings, ct_store **out,
                         ct_store_info *info)
{
    ct_store *store = ct_alloc(1, sizeof *store);
    store->path = ct_strdup(ct_json_string(settings, "path"));
    store->format = ct_strdup(format);
    const char *slash = strrchr(store->path, '/');
    store->kind = (file_kind){slash ? slash + 1 : store->path, store->format};
    info->name = ct_strdup(store->path);
    info->offline = true;
    *out = store;
    return CT_OK;
}

static ct_status open_dotenv(const json_t *settings, ct_store **store, ct_store_info *info,
                             ct_error *error)
{
    (void)error;
    return open_as("dotenv", settings, store, info);
}

static ct_status open_file(const json_t *settings, ct_store **store, ct_store_info *info,
                           ct_error *error)
{
    (void)error;
    const char *format = ct_json_string(settings, "format");
    return open_as(format ? format : "auto", settings, store, info);
}

static void close_store(ct_store *store)
{
    if (!store)
        return;
    ct_free(store->path);
    ct_free(store->format);
    ct_free(store);
}

/* Refuses a file that SOPS encrypted: its secrets cannot be seen, and any edit breaks its MAC. */
static ct_status check_plain(const ct_variables *variables, ct_error *error)
{
    static const char sealed[] = "ENC[AES256_GCM,data:";
    for (size_t i = 0; i < ct_variables_count(variables); i++) {
        const char *value = ct_secret_expose(ct_variables_at(variables, i)->value);
        if (strncmp(value, sealed, strlen(sealed)) != 0)
            continue;
        ct_fail(error, CT_INVALID, "SOPS has encrypted it, so credturn cannot see what it holds");
        return ct_hint(error, "make it a store of `type: command` that runs the sops-store script, "
                              "as credturn's configs/stores/sops.yaml shows");
    }
    return CT_OK;
}

static ct_status read_store(ct_store *store, ct_snapshot *snapshot, ct_error *error)
{
    file_snapshot *own = snapshot->own = ct_alloc(1, sizeof *own);
    SCOPED_PLACE place;
    if (file_place_open(&place, store->path, error) != CT_OK ||
        file_place_read(&place, &own->content, error) != CT_OK)
        return error->status;
    doc_init(&own->doc, &own->content, snapshot->variables, snapshot->remarks);
    if (file_parse(&store->kind, &own->doc, error) != CT_OK)
        return error->status;
    return check_plain(snapshot->variables, error);
}

static void release(void *snapshot)
{
    file_snapshot *own = snapshot;
    if (!own)
        return;
    doc_drop(&own->doc);
    ct_text_drop(&own->content);
    ct_free(own);
}

static ct_status prepare(ct_store *store, const ct_snapshot *snapshot, ct_edit *edits, size_t count,
                         ct_error *error)
{
    const file_snapshot *own = snapshot->own;
    file_assess(&own->doc, edits, count);
    if (file_rehearse(&store->kind, &own->doc, edits, count, error) != CT_OK)
        return error->status;
    return file_check_replaceable(store->path, error);
}

static ct_status write_store(ct_store *store, const ct_snapshot *snapshot, const ct_edit *edits,
                             size_t count, const char *token, ct_error *error)
{
    (void)token; /* a write that is made twice finds a conflict the second time */
    const file_snapshot *own = snapshot->own;
    CT_SCOPED_TEXT content = {0};
    if (file_rewrite(&store->kind, &own->doc, edits, count, &content, error) != CT_OK)
        return error->status;
    return file_replace(store->path, &own->content, &content, error);
}

static ct_status inspect(ct_store *store, ct_error *error)
{
    return file_inspect(store->path, error);
}

#define PATH_SETTING                                                                               \
    {                                                                                              \
        "path", CT_SETTING_PATH, true, "The file that the application reads.", NULL                \
    }
#define OPERATIONS                                                                                 \
    .close = close_store, .read = read_store, .release = release, .prepare = prepare,              \
    .write = write_store, .inspect = inspect

static const ct_setting dotenv_settings[] = {PATH_SETTING, {0}};
static const ct_setting file_settings[] = {
    PATH_SETTING,
    {"format", CT_SETTING_TEXT, false,
     "How to read the file; by default, auto, its name and then its content decide.", FILE_FORMATS},
    {0},
};

static const ct_store_type dotenv_store = {CT_VERSION, "dotenv", dotenv_settings,
                                           .open = open_dotenv, OPERATIONS};
static const ct_store_type file_store = {CT_VERSION, "file", file_settings, .open = open_file,
                                         OPERATIONS};
static const ct_store_type *const stores[] = {&dotenv_store, &file_store, NULL};

CT_PLUGIN(file) = {CT_VERSION, NULL, stores};
