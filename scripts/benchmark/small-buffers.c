/* Preloaded, it grants the receive buffer that stock Debian would, and leaves the machine's own limit alone. */
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int setsockopt(int s, int level, int name, const void *value, socklen_t size) {
    static const int most = 212992;
    int capped = level == SOL_SOCKET && name == SO_RCVBUF && *(const int *)value > most;
    return syscall(SYS_setsockopt, s, level, name, capped ? &most : value, size);
}
