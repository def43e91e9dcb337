#pragma once

/* The C++ name behind a symbol, or a copy of the symbol if it has none. Null stays null. */
char *demangle(const char *symbol);
