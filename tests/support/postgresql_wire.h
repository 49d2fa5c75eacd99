#ifndef TALKMAP_TESTS_POSTGRESQL_WIRE_H
#define TALKMAP_TESTS_POSTGRESQL_WIRE_H

#include "support/parser.h"

/* Writes PostgreSQL's messages from a short notation: messages apart by `|`, each a type and its arguments.
 *
 *   client: `Qsql`, `Pname=sql`, `Bportal=statement` (with the parameter "hush"), `Eportal`, `DSname`, `CSname`,
 *           `ddata`, `fwhy`, `ppassword`, `F`, and `^` for a StartupMessage or `^ssl`, `^gss`, `^cancel`, `^3.2`
 *   server: `Ctag`, `Dvalue`, `Ecode message~detail`, `E!code message` (FATAL), `Nmessage`, `ddata`, `Z` or `ZT`,
 *           `R` (accepted) or `Rpassword`
 *
 * Any other type stands alone. The caller frees the result's data. */
struct slice postgresql_encode(enum direction from, const char *notation);

enum parse_result postgresql_client(struct parser *parser, const char *notation);
enum parse_result postgresql_server(struct parser *parser, const char *notation);

#endif
