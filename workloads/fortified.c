/* What a zlib that was built for glibc asks of the C library, so that a musl JDK can load it. Inflating calls neither. */
#include <stdarg.h>
#include <stdlib.h>

int __snprintf_chk(char *out, size_t room, int flag, size_t size, const char *format, ...) { abort(); }
int __vsnprintf_chk(char *out, size_t room, int flag, size_t size, const char *format, va_list rest) { abort(); }
