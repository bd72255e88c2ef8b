#include "core/audit/probe.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The programs are files of their own, so that they can be linted. The symbols are global,
 * since -flto may put their users in another object. */
#define EMBED(symbol, path)                                                                        \
    extern const char(symbol)[];                                                                   \
    __asm__(".pushsection .rodata\n.globl " #symbol "\n.hidden " #symbol "\n" #symbol              \
            ": .incbin \"" path "\"\n.byte 0\n.popsection")
EMBED(ct_python_probe, "core/audit/probe.py");
EMBED(ct_node_probe, "core/audit/probe.js");
EMBED(ct_sh_probe, "core/audit/probe.sh");

enum { DIGEST_SIZE = sizeof(ct_probe_digest) - 1, WORD_LIMIT = 20000 };

void ct_probe_init(ct_probe *probe)
{
    *probe = (ct_probe){.files = json_array()};
    ct_random_tag(probe->nonce, sizeof probe->nonce);
    ct_random_tag(probe->salt, sizeof probe->salt);
}

void ct_probe_drop(ct_probe *probe)
{
    json_decref(probe->files);
    ct_text_drop(&probe->harmless);
}

/* A line break counts as byte 1, because the shell's probe works on lines. */
ct_probe_digest ct_probe_digest_of(const ct_probe *probe, const ct_secret *value)
{
    CT_SCOPED_TEXT salted = {0};
    ct_text_puts(&salted, probe->salt);
    ct_text_add(&salted, ct_secret_expose(value), ct_secret_size(value));
    for (size_t i = 0; i < salted.size; i++)
        if (salted.data[i] == '\n')
            salted.data[i] = 1;
    ct_probe_digest digest = {""};
    memcpy(digest.hex, ct_sha256(salted.data, salted.size).hex, DIGEST_SIZE);
    return digest;
}

const char *ct_probe_file_name(const char *language)
{
    if (strcmp(language, "sh") == 0)
        return "probe.sh";
    return strcmp(language, "node") == 0 ? "probe.js" : "probe.py";
}

/* Inside the shell's single quotes, or the others' double ones. */
static void add_quoted(ct_text *program, const char *text, bool shell)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (shell && *at == '\'')
            ct_text_puts(program, "'\\''");
        else if (shell || (*at < 0x80 && isalnum(*at)) || strchr(" ./_-", *at))
            ct_text_putc(program, (char)*at);
        else
            ct_text_printf(program, "\\x%02x", *at);
    }
}

char *ct_probe_program(const ct_probe *probe, const char *language)
{
    bool shell = strcmp(language, "sh") == 0;
    const char *at = shell                           ? ct_sh_probe
                     : strcmp(language, "node") == 0 ? ct_node_probe
                                                     : ct_python_probe;
    CT_SCOPED_TEXT files = {0};
    ct_text_join(&files, probe->files, "\n");
    CT_SCOPED char *auditor = ct_format("%ld", (long)getpid());
    const char *const blanks[][2] = {{"{nonce}", probe->nonce},
                                     {"{salt}", probe->salt},
                                     {"{harmless}", ct_text_string(&probe->harmless)},
                                     {"{files}", ct_text_string(&files)},
                                     {"{auditor}", auditor}};
    ct_text program = {0};
    for (size_t i = 0; i < CT_COUNT(blanks); i++) { /* each stands once, in this order */
        const char *blank = strstr(at, blanks[i][0]);
        ct_text_add(&program, at, (size_t)(blank - at));
        add_quoted(&program, blanks[i][1], shell);
        at = blank + strlen(blanks[i][0]);
    }
    ct_text_puts(&program, at);
    return ct_text_take(&program);
}

static size_t span_of_name(const char *word)
{
    size_t size = 0;
    while (isalnum((unsigned char)word[size]) || word[size] == '_')
        size++;
    return size;
}

static bool take_variable(const char *word, ct_probe_source source, ct_probe_answer *answer)
{
    size_t size = span_of_name(word);
    const char *digest = word[size] == ':' ? word + size + 1 : NULL;
    const char *rest = digest ? digest + strspn(digest, "0123456789abcdef") : word + size;
    if (!size || (digest && rest - digest != DIGEST_SIZE) || (*rest && strcmp(rest, "!") != 0))
        return false;
    ct_probe_variable *variable = ct_alloc(1, sizeof *variable + size + 1);
    variable->source = source;
    variable->suspect = *rest == '!';
    memcpy(variable->name, word, size);
    if (digest)
        memcpy(variable->digest.hex, digest, DIGEST_SIZE);
    ct_list_add(&answer->variables, variable);
    return true;
}

static bool take_word(const ct_probe *probe, const char *word, ct_probe_source *source,
                      ct_probe_answer *answer)
{
    static const char *const sources[] = {"@self", "@parent", "@outer", "@init"};
    for (ct_probe_source each = 0; each < CT_PROBE_SOURCES; each++) {
        if (strcmp(word, sources[each]) == 0) {
            *source = each;
            return true;
        }
    }
    if (word[0] == '+') {
        const char *path =
            json_string_value(json_array_get(probe->files, strtoul(word + 1, NULL, 10)));
        if (path && !ct_json_has(answer->files, path))
            json_array_append_new(answer->files, json_string_nocheck(path));
        return path != NULL;
    }
    if (word[0] == '=') {
        ct_free(answer->praison_version);
        answer->praison_version = ct_strndup(word + 1, strspn(word + 1, "0123456789."));
        return true;
    }
    answer->overflowed |= strcmp(word, "~") == 0;
    return strcmp(word, "~") == 0 || take_variable(word, *source, answer);
}

/* The next word, or NULL. One that the output ends in may have been cut, and is not given. */
static char *next_word(const char **at, const char *end)
{
    while (*at < end && isspace((unsigned char)**at))
        ++*at;
    const char *from = *at;
    while (*at < end && !isspace((unsigned char)**at))
        ++*at;
    return *at < end ? ct_strndup(from, (size_t)(*at - from)) : NULL;
}

void ct_probe_parse(const ct_probe *probe, const char *output, size_t size, ct_probe_answer *answer)
{
    CT_SCOPED char *begin = ct_format("credturn-begin-%s", probe->nonce);
    CT_SCOPED char *finish = ct_format("credturn-end-%s", probe->nonce);
    const char *at = memmem(output, size, begin, strlen(begin));
    answer->files = json_array();
    answer->began = at != NULL;
    if (!at)
        return;
    at += strlen(begin);
    ct_probe_source source = CT_FROM_SELF;
    bool whole = true;
    for (unsigned long count = 0; count < WORD_LIMIT; count++) {
        CT_SCOPED char *word = next_word(&at, output + size);
        if (!word)
            return;
        if (strcmp(word, finish) == 0) {
            CT_SCOPED char *total = next_word(&at, output + size);
            answer->ended = whole && total && strtoul(total, NULL, 10) == count;
            return;
        }
        whole &= take_word(probe, word, &source, answer);
    }
}

void ct_probe_answer_drop(ct_probe_answer *answer)
{
    CT_EACH (ct_probe_variable, variable, &answer->variables)
        ct_free(variable);
    ct_list_drop(&answer->variables);
    json_decref(answer->files);
    ct_free(answer->praison_version);
    *answer = (ct_probe_answer){0};
}
