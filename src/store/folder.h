#ifndef TALKMAP_STORE_FOLDER_H
#define TALKMAP_STORE_FOLDER_H

#include "store/database.h"

/* Makes the data folder if need be, locks it and opens its database. Gives the descriptor that holds the lock, or -1.
 * Either way the caller closes the database. */
int folder_open(const char *folder, bool replay, struct database *database, struct error *error);

#endif
