/* praisonaiagents before 1.6.78 runs generated code with its whole environment (CVE-2026-61447). */
#ifndef CORE_AUDIT_PRAISON_H
#define CORE_AUDIT_PRAISON_H

#include <credturn/variables.h>

bool ct_praison_is_vulnerable(const char *version); /* false for NULL */
/* The version that this program, with this environment, would most likely import; or NULL. It
 * looks at folder names and runs nothing. The caller frees it. */
char *ct_praison_find(const char *program, const ct_variables *environment);

#endif
