/* The probe: a small program that a code runner is asked to run, and the one line that it prints.
 *
 *   credturn-begin-NONCE WORD... credturn-end-NONCE COUNT .
 *
 *   +N            it can read file number N
 *   =VERSION      praisonaiagents is installed
 *   @SOURCE       the words that follow are from this environment
 *   NAME:DIGEST   a variable; with "!" after it if the value looks like a secret
 *   NAME          a variable whose value credturn knew to be harmless
 *   ~             it left some out, to stay under 10,000 characters
 *
 * The line has no quote or backslash, so it survives being logged, or wrapped in JSON. */
#ifndef CORE_AUDIT_PROBE_H
#define CORE_AUDIT_PROBE_H

#include "core/util/util.h"

typedef enum {
    CT_FROM_SELF,
    CT_FROM_PARENT, /* an ancestor that the command started */
    CT_FROM_OUTER,  /* credturn, or one of its own ancestors */
    CT_FROM_INIT,
    CT_PROBE_SOURCES,
} ct_probe_source;

typedef struct {
    char hex[13];
} ct_probe_digest;

typedef struct {
    char nonce[13], salt[33];
    json_t *files;    /* paths, none with a line break */
    ct_text harmless; /* digests, each after a space */
} ct_probe;

typedef struct {
    ct_probe_source source;
    ct_probe_digest digest; /* empty for a harmless one */
    bool suspect;
    char name[];
} ct_probe_variable;

typedef struct {
    bool began, ended; /* `ended`: and no word is missing in between */
    bool overflowed;
    ct_list variables; /* of ct_probe_variable */
    json_t *files;     /* the readable ones */
    char *praison_version;
} ct_probe_answer;

void ct_probe_init(ct_probe *probe);
void ct_probe_drop(ct_probe *probe);
ct_probe_digest ct_probe_digest_of(const ct_probe *probe, const ct_secret *value);
/* `language` is python, node or sh. The caller frees the text. */
char *ct_probe_program(const ct_probe *probe, const char *language);
const char *ct_probe_file_name(const char *language);

/* Reads whatever part of the line `output` holds. `answer` starts as {0}. */
void ct_probe_parse(const ct_probe *probe, const char *output, size_t size,
                    ct_probe_answer *answer);
void ct_probe_answer_drop(ct_probe_answer *answer);

#endif
