#include "core/deliver/hook_log.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Only the last KEPT bytes go to the file. More is searched, so that no secret is cut in two. */
enum { KEPT = 64 << 10, SEARCHED = 2 * KEPT, SHORTEST = 4, SHORTEST_LINE = 16 };

typedef struct {
    const char *bytes;
    size_t size;
    bool *hidden; /* one for each byte */
} transcript;

static void hide_bytes(transcript *text, const char *secret, size_t size)
{
    const char *end = text->bytes + text->size;
    for (const char *at = text->bytes;
         size >= SHORTEST && (at = memmem(at, (size_t)(end - at), secret, size)); at++)
        memset(text->hidden + (at - text->bytes), true, size);
}

/* Hides it as it is, as in a URL, and line by line, since a key's line ends may be escaped. Unlike
 * a message, a log loses short passwords too. */
static void hide(transcript *text, const char *secret, size_t size)
{
    CT_SCOPED_TEXT encoded = {0};
    ct_text_add_percent(&encoded, secret, size);
    hide_bytes(text, secret, size);
    if (encoded.size != size)
        hide_bytes(text, encoded.data, encoded.size);
    for (size_t at = 0, length = 0; at < size; at += length + 1) {
        length = strcspn(secret + at, "\r\n");
        if (length >= SHORTEST_LINE && length < size)
            hide_bytes(text, secret + at, length);
    }
}

static void hide_secret(transcript *text, const ct_secret *secret)
{
    if (secret)
        hide(text, ct_secret_expose(secret), ct_secret_size(secret));
}

static void hide_stored(transcript *text, const ct_backends *backends, const ct_store_handle *store)
{
    CT_SCOPED_SURVEY survey = ct_survey_new(backends, store->snapshot.variables, NULL);
    CT_SCOPED_DISCOVERY found = {0};
    ct_discover(&(ct_list){(void *[]){survey}, 1, 1}, &(ct_list){0}, &found);
    CT_EACH (const ct_credential, credential, &found.credentials)
        hide_secret(text, credential->login.secret);
}

/* Any URL's password, whoever's it is. */
static void hide_url_passwords(transcript *text)
{
    const char *end = text->bytes + text->size;
    for (const char *at = text->bytes; (at = memmem(at, (size_t)(end - at), "://", 3));) {
        at += 3;
        size_t length = strcspn(at, " \t\r\n/");
        const char *colon = memchr(at, ':', length);
        const char *sign = memrchr(at, '@', length);
        if (colon && sign && colon < sign)
            memset(text->hidden + (colon + 1 - text->bytes), true, (size_t)(sign - colon - 1));
        at += length;
    }
}

static void scrub(const ct_run *run, const ct_store_handle *store, const ct_text *output,
                  ct_text *clean)
{
    size_t size = output->size < SEARCHED ? output->size : SEARCHED;
    CT_SCOPED bool *hidden = ct_alloc(size, sizeof *hidden);
    transcript text = {output->data + output->size - size, size, hidden};
    CT_EACH (const ct_job, job, &run->jobs) /* the new ones are in the stores, and guarded */
        hide_secret(&text, job->rotation.old.secret);
    ct_snapshots_lock(true);
    CT_EACH (const ct_store_handle, each, &run->backends.stores)
        if (!each->info.write_only)
            hide_stored(&text, &run->backends, each);
    ct_snapshots_lock(false);
    const json_t *passed = json_object_get(store->settings, "pass_env");
    for (size_t i = 0; i < json_array_size(passed); i++) {
        const char *value = ct_getenv(json_string_value(json_array_get(passed, i)));
        hide(&text, value ? value : "", value ? strlen(value) : 0);
    }
    hide_url_passwords(&text);
    CT_SCOPED_TEXT kept = {0};
    size_t first = size > KEPT ? size - KEPT : 0;
    for (size_t i = first; i < size; i++) {
        if (!hidden[i])
            ct_text_putc(&kept, text.bytes[i]);
        else if (i == first || !hidden[i - 1])
            ct_text_puts(&kept, "[secret]");
    }
    ct_text_add_scrubbed(clean, kept.data, kept.size);
}

/* The file will be shown on a terminal. */
static void make_printable(const ct_text *text, ct_text *printable)
{
    for (size_t at = 0, length = 0; at < text->size; at += length + 1) {
        const char *line_end = memchr(text->data + at, '\n', text->size - at);
        length = line_end ? (size_t)(line_end - text->data) - at : text->size - at;
        ct_text_add_printable(printable, text->data + at, length);
        ct_text_putc(printable, '\n');
    }
}

char *ct_hook_log_write(const ct_run *run, const ct_store_handle *store, const char *hook,
                        const ct_text *output)
{
    CT_SCOPED_TEXT clean = {0};
    CT_SCOPED_TEXT printable = {0};
    scrub(run, store, output, &clean);
    make_printable(&clean, &printable);
    const char *folder = run->request->config->state_directory;
    if (!folder)
        folder = ct_getenv("TMPDIR") ? ct_getenv("TMPDIR") : "/tmp";
    CT_SCOPED char *path = ct_format("%s/%s-XXXXXX.log", folder, hook);
    int file = mkostemps(path, (int)strlen(".log"), O_CLOEXEC);
    if (file < 0)
        return NULL;
    bool written = ct_file_write_durably(file, &printable);
    if (close(file) == 0 && written)
        return ct_strdup(path);
    unlink(path);
    return NULL;
}
