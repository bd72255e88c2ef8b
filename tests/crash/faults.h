/* A library that tests preload into the released binary, to stop it or to fail its calls at an
 * exact point. tests/services/faults.py drives it through these variables:
 *
 *   FAULTS_LOG      a file that gets a line for each step, and for the fault once it strikes
 *   FAULTS_CHANGES  a request or command is a step if it matches this extended regular expression
 *   FAULTS_READS    and not this one
 *   FAULTS_SIGNAL   "before N SIGNAL" or "after N SIGNAL", for the Nth step
 *   FAULTS_FAIL     "CALLS FIRST LAST ERRNO": these of the calls whose kinds CALLS lists fail
 *   FAULTS_UNDER    only calls on files whose path starts with this count toward FAULTS_FAIL
 *   FAULTS_MEMORY   a file that gets the process's writable memory as it exits
 *
 * A step is something that outlasts the process: a flush, a rename, a request that changes a
 * service, or the start of a command. Children inherit neither the library nor its variables. */
#ifndef TESTS_CRASH_FAULTS_H
#define TESTS_CRASH_FAULTS_H

#include <stdbool.h>
#include <stddef.h>

typedef enum { CALL_WRITE = 'w', CALL_SYNC = 's', CALL_RENAME = 'r', CALL_ALLOCATE = 'a' } call;

/* Before any call that begins or continues a step, so "before a commit" precedes its first byte. */
void faults_before_step(void);
/* `awaited` is a socket on which the step's reply is to arrive first, or -1. */
void faults_after_step(const char *verb, const char *object, int awaited);
/* Gives printable text for a message that is a change, else NULL. Caller frees. */
char *faults_describe_change(const void *message, size_t size);
/* Whether this call is to fail; errno is then set. `path` is NULL for an allocation. */
bool faults_strike(call kind, const char *path);

#endif
