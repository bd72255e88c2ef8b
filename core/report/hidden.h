/* Values that a report does not show whole, kept until the stores are known. */
#ifndef CORE_REPORT_HIDDEN_H
#define CORE_REPORT_HIDDEN_H

#include "core/report/report.h"
#include "core/util/span.h"

typedef enum {
    CT_HIDDEN_ABSENT,   /* only the name is given */
    CT_HIDDEN_MASKED,   /* `shown` has masks in it */
    CT_HIDDEN_CUT,      /* `shown` is how it starts */
    CT_HIDDEN_LOSSY,    /* `shown` went through a Windows code page */
    CT_HIDDEN_TEMPLATE, /* `shown` has Kubernetes' $(NAME) in it */
    /* The value was read, but the text has other readings. `shown` is all that could be part of
     * it. A store that holds one of those readings settles the matter. */
    CT_HIDDEN_DOUBTFUL,
} ct_hiding;

typedef struct {
    ct_hiding how;
    char *name;
    char *alias; /* another name that a store may know it by, or NULL */
    ct_secret *shown;
    unsigned flags; /* of the variable to be */
    ct_variables *environment;
    ct_variable *variable; /* the likeliest reading of a doubtful value */
    bool at_open_end;      /* doubtful because the text ends in it, with no line end */
    bool ends_lines;       /* the program that wrote the text ends every line */
    bool secret;           /* whatever its name says */
    bool neighbour;        /* wanted only if it proves to be no secret */
} ct_hidden_value;

struct ct_hidden {
    ct_list values;
};

void ct_hidden_drop(struct ct_hidden **slot);

/* Whether something stands in for all or part of the value: ***, [MASKED], sk-...abcd. */
bool ct_is_masked(ct_span value);
/* All of `value` if it has no mask. */
ct_span ct_before_mask(ct_span value);
/* How many bytes of a masked or cut value show. */
size_t ct_hidden_visible(const ct_hidden_value *hidden);
/* Whether what the report shows could have come from `candidate`. */
bool ct_hidden_agrees(const ct_hidden_value *hidden, ct_span candidate);
/* By its name, and by what shows of it. */
bool ct_hidden_is_secret(const ct_hidden_value *hidden);

#endif
