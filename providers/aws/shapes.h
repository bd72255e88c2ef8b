/* Finds the parts of an AWS key in text, by their shapes alone. */
#ifndef AWS_SHAPES_H
#define AWS_SHAPES_H

#include <credturn/variables.h>

typedef struct {
    ct_place place;
    size_t end; /* where the search goes on */
    bool mail;  /* look for SES's SMTP passwords in place of secret keys and tokens */
} aws_shape;

/* The next key id, secret key or session token in the variable's value, from shape->end on. In
 * the last two, "/" and "+" may be escaped as a URL or JSON does it. */
bool aws_shape_next(const ct_variable *variable, aws_shape *shape);
/* What a place holds, with those escapes undone. */
ct_secret *aws_shape_decode(const ct_place *place);

#endif
