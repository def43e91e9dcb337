#pragma once

/* It ends the names of the copies that `sanitize` makes, and is never shown. */
#define CHECKED_SUFFIX "__gpuwhy"

/* The C++ name behind a symbol, or a copy of the symbol if it has none. Null stays null. */
char *demangle(const char *symbol);
