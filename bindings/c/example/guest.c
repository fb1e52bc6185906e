/* A 32-bit Windows program with no C runtime, for the emulator. Its argument says which of two it is.
 *
 * Guest 1 sends a stream to guest 0, which passes it on to port 8035 of the room's host. Guest 1 also
 * has the host's port 7 echo a datagram. Each gives 0, or the line at which it failed. */
#include <winsock.h>

#define CHECK(condition) \
    if (!(condition)) return __LINE__

enum { TOTAL = 300000, BETWEEN_GUESTS = 9000 };

static char buffer[5000];

static struct sockaddr *address(const char *name, int port) {
    static struct sockaddr_in made;
    const struct hostent *found = gethostbyname(name);
    made.sin_family = AF_INET;
    made.sin_port = htons(port);
    made.sin_addr.s_addr = found ? *(const u_long *)found->h_addr : INADDR_NONE;
    return (struct sockaddr *)&made;
}

static int pass_on(void) {
    SOCKET listener = socket(AF_INET, SOCK_STREAM, 0), onward = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, address("localhost", BETWEEN_GUESTS), 16) == 0 && listen(listener, 1) == 0);
    SOCKET caller = accept(listener, NULL, NULL);
    CHECK(connect(onward, address("host.vlan", 8035), 16) == 0);
    int len;
    while ((len = recv(caller, buffer, sizeof buffer, 0)) > 0) CHECK(send(onward, buffer, len, 0) == len);
    CHECK(len == 0 && closesocket(onward) == 0);
    return 0;
}

static int originate(void) {
    SOCKET datagrams = socket(AF_INET, SOCK_DGRAM, 0), stream = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(sendto(datagrams, "ping", 4, 0, address("host.vlan", 7), 16) == 4);
    CHECK(recv(datagrams, (char *)8, 4, 0) == SOCKET_ERROR && WSAGetLastError() == WSAEFAULT);
    CHECK(recv(datagrams, buffer, sizeof buffer, 0) == 4 && buffer[3] == 'g');

    /* For this second, both guests wait. */
    static fd_set quiet;
    struct timeval second = {1, 0};
    FD_SET(datagrams, &quiet);
    CHECK(select(0, &quiet, NULL, NULL, &second) == 0);

    CHECK(connect(stream, address("localhost", BETWEEN_GUESTS), 16) == 0);
    for (int at = 0; at < TOTAL;) {
        for (unsigned i = 0; i < sizeof buffer; i++, at++) buffer[i] = "GAME-BYTES-"[at % 11] + at / 1100 % 2;
        CHECK(send(stream, buffer, sizeof buffer, 0) == sizeof buffer);
    }
    return closesocket(stream);
}

int start(int which) {
    static WSADATA data;
    CHECK(WSAStartup(MAKEWORD(1, 1), &data) == 0);
    return which == 0 ? pass_on() : originate();
}
