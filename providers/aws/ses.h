/* Amazon SES's SMTP login: an access key's id, and a password that is computed from its secret. */
#ifndef AWS_SES_H
#define AWS_SES_H

#include <credturn/variables.h>

/* The provider's `derive`: form 0 is the password of the first years, then one for each region. */
ct_secret *aws_ses_password(const ct_secret *secret, unsigned form);

#endif
