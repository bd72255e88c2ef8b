/* What the host tells the runner of commands. */
#ifndef CORE_PROCESS_COMMAND_H
#define CORE_PROCESS_COMMAND_H

#include <credturn/variables.h>

/* Keeps the secrets among a store's values from every command from now on. Thread-safe. */
void ct_command_withhold_values(const ct_variables *stored);

#endif
