#ifndef TALKMAP_SYMBOLS_NAMES_DEMANGLE_H
#define TALKMAP_SYMBOLS_NAMES_DEMANGLE_H

/* Longer names are cut. The size includes the NUL. */
#define SYMBOL_NAME_SIZE 1024

/* Writes a C++ or Rust symbol as its source has it, without parameters or hash, and any other as it is. */
void demangle(const char *symbol, char name[SYMBOL_NAME_SIZE]);

#endif
