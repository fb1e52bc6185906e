/* What the test programs share. Each exits 0 only if every CHECK held. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check((condition) != 0, #condition, __LINE__)
#define FAILS(call, error) CHECK((call) == -1 && WSAGetLastError() == (error))
#define SA(address) ((struct sockaddr *)(address))

static inline void check(int held, const char *text, int line) {
    if (held) return;
    printf("line %d: %s (last error %d)\n", line, text, WSAGetLastError());
    exit(1);
}

static inline void start(void) {
    WSADATA data;
    setvbuf(stdout, NULL, _IONBF, 0);
    CHECK(WSAStartup(MAKEWORD(2, 2), &data) == 0);
}

static inline struct sockaddr_in at(const char *ip, int port) {
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = inet_addr(ip)};
}

static inline SOCKET bound(int type, int port) {
    SOCKET s = socket(AF_INET, type, 0);
    struct sockaddr_in any = at("0.0.0.0", port);
    CHECK(bind(s, SA(&any), sizeof any) == 0);
    CHECK(type != SOCK_STREAM || listen(s, 8) == 0);
    return s;
}

static inline SOCKET dial(const char *ip, int port) {
    SOCKET s = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in to = at(ip, port);
    CHECK(connect(s, SA(&to), sizeof to) == 0);
    return s;
}

static inline int send_to(SOCKET s, const void *bytes, int len, const char *ip, int port) {
    struct sockaddr_in to = at(ip, port);
    return sendto(s, bytes, len, 0, SA(&to), sizeof to);
}

static inline int readable(SOCKET s, int ms) {
    fd_set set = {1, {s}};
    struct timeval timeout = {ms / 1000, ms % 1000 * 1000};
    return select(0, &set, NULL, NULL, &timeout) == 1;
}

static inline int set_option(SOCKET s, int level, int name, int value) {
    return setsockopt(s, level, name, (const char *)&value, sizeof value);
}

/* Tells the test that we are ready, and waits for its word. */
static inline void pause_for_test(void) {
    char line[16];
    puts("ready");
    CHECK(fgets(line, sizeof line, stdin));
}
