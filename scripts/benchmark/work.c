/* The benchmark's work, for Linux and for Windows. Times are printed in microseconds.
 *
 *   work serve|serve-udp PORT
 *   work lockstep|six|paced|bulk|poll|many|udp IP PORT SECONDS
 */
#ifdef _WIN32
#include <winsock2.h>
typedef int socklen_t;
#else
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>
#define closesocket close
typedef int SOCKET;
#endif
#ifdef THROUGH_C
#include "through-c.h"
#endif
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MESSAGE 64
#define PACE 16000
#define PLAYERS 6
#define MANY 64
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

static char buffer[1 << 16];

static double now(void) {
#ifdef _WIN32
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return count.QuadPart * 1e6 / frequency.QuadPart;
#else
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
#endif
}

static SOCKET prompt(SOCKET s) {
    int on = 1;
    CHECK(setsockopt(s, IPPROTO_TCP, TCP_NODELAY, (char *)&on, sizeof on) == 0);
    return s;
}

#ifndef THROUGH_C
static int readable(SOCKET s, double micros) {
    fd_set set;
    long wait = micros < 0 ? 0 : (long)micros;
    struct timeval timeout = {wait / 1000000, wait % 1000000};
    FD_ZERO(&set);
    FD_SET(s, &set);
    return select(s + 1, &set, NULL, NULL, &timeout) == 1;
}
#endif

static void read_all(SOCKET s, int len) {
    for (int got, total = 0; total < len; total += got) CHECK((got = recv(s, buffer + total, len - total, 0)) > 0);
}

static void write_all(SOCKET s, int len) {
    for (int sent, total = 0; total < len; total += sent) CHECK((sent = send(s, buffer + total, len - total, 0)) > 0);
}

static void bind_to(SOCKET s, struct sockaddr_in address) {
    CHECK(bind(s, (struct sockaddr *)&address, sizeof address) == 0);
    puts("ready");
    fflush(stdout);
}

/* Answers nobody until it has heard from every player. */
static void take_turns(SOCKET listener, SOCKET first) {
    SOCKET all[PLAYERS] = {first};
    for (int i = 1; i < PLAYERS; i++) read_all(all[i] = prompt(accept(listener, NULL, NULL)), 1);
    while (recv(first, buffer, 1, MSG_PEEK) == 1) {
        for (int i = 0; i < PLAYERS; i++) read_all(all[i], MESSAGE);
        for (int i = 0; i < PLAYERS; i++) write_all(all[i], MESSAGE);
    }
    for (int i = 1; i < PLAYERS; i++) closesocket(all[i]);
}

/* A connection's first byte is its work's initial. Bulk is swallowed, and the rest echoed. */
static void serve(struct sockaddr_in address) {
    SOCKET listener = socket(AF_INET, SOCK_STREAM, 0);
    bind_to(listener, address);
    CHECK(listen(listener, PLAYERS) == 0);
    for (;;) {
        SOCKET s = prompt(accept(listener, NULL, NULL));
        char work = recv(s, buffer, 1, 0) == 1 ? buffer[0] : 0;
        if (work == 's') take_turns(listener, s);
        for (int len; (len = recv(s, buffer, sizeof buffer, 0)) > 0;)
            if (work != 'b') write_all(s, len);
        closesocket(s);
    }
}

static void serve_udp(struct sockaddr_in address) {
    SOCKET s = socket(AF_INET, SOCK_DGRAM, 0);
    for (bind_to(s, address);;) {
        socklen_t size = sizeof address;
        int len = recvfrom(s, buffer, sizeof buffer, 0, (struct sockaddr *)&address, &size);
        CHECK(sendto(s, buffer, len, 0, (struct sockaddr *)&address, size) == len);
    }
}

static void lockstep(const SOCKET *all, int count, double end) {
    for (double start; (start = now()) < end;) {
        for (int i = 0; i < count; i++) write_all(all[i], MESSAGE);
        for (int i = 0; i < count; i++) read_all(all[i], MESSAGE);
        printf("%.1f\n", now() - start);
    }
}

static void paced(SOCKET s, double end) {
    double sent;
    int waiting = 0;
    for (double due = now(); due < end || waiting;) {
        if (due < end && (sent = now()) >= due) {
            memcpy(buffer, &sent, sizeof sent);
            write_all(s, MESSAGE);
            due += PACE;
            waiting++;
        } else if (readable(s, due < end ? due - now() : 1e6)) {
            read_all(s, MESSAGE);
            memcpy(&sent, buffer, sizeof sent);
            printf("%.1f\n", now() - sent);
            waiting--;
        }
    }
}

/* Prints megabytes a second, counted until the other side has read the last of them. */
static void bulk(SOCKET s, double end) {
    double start = now(), bytes = 0;
    for (; now() < end; bytes += sizeof buffer) write_all(s, sizeof buffer);
    CHECK(shutdown(s, 1) == 0 && recv(s, buffer, 1, 0) == 0);
    printf("%.2f\n", bytes / (now() - start));
}

/* How old games read: `select` and a one-byte `recv`, of bytes that have already arrived. */
static void poll_bytes(SOCKET s, double end) {
    enum { BYTES = 1000 };
    while (now() < end) {
        write_all(s, BYTES);
        while (recv(s, buffer, BYTES, MSG_PEEK) < BYTES) {}
        double start = now();
        for (int i = 0; i < BYTES; i++) CHECK(readable(s, 0) && recv(s, buffer, 1, 0) == 1);
        printf("%.3f\n", (now() - start) / BYTES);
    }
}

/* `select` on a full set, of which one is readable. */
static void select_many(SOCKET s, double end) {
    enum { CALLS = 100 };
    SOCKET last = s;
    fd_set all, set;
    FD_ZERO(&all);
    FD_SET(s, &all);
    for (int i = 1; i < MANY; i++) {
        last = socket(AF_INET, SOCK_DGRAM, 0);
        FD_SET(last, &all);
    }
    write_all(s, 1);
    CHECK(readable(s, 1e6));
    for (double start; (start = now()) < end;) {
        for (int i = 0; i < CALLS; i++) CHECK((set = all, select(last + 1, &set, NULL, NULL, NULL)) == 1);
        printf("%.3f\n", (now() - start) / CALLS);
    }
    read_all(s, 1);
}

static SOCKET dial(struct sockaddr_in address, const char *work) {
    int udp = !strcmp(work, "udp");
    SOCKET s = socket(AF_INET, udp ? SOCK_DGRAM : SOCK_STREAM, 0);
    CHECK(connect(s, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(udp || send(prompt(s), work, 1, 0) == 1);
    return s;
}

int main(int argc, char **argv) {
#ifdef _WIN32
    WSADATA data;
    CHECK(WSAStartup(MAKEWORD(2, 2), &data) == 0);
#endif
    CHECK(argc == 3 || argc == 5);
    const char *work = argv[1];
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(atoi(argv[argc == 3 ? 2 : 3]))};
    if (argc == 3) (strcmp(work, "serve") ? serve_udp : serve)(address);
    address.sin_addr.s_addr = inet_addr(argv[2]);
    SOCKET all[PLAYERS];
    int count = strcmp(work, "six") ? 1 : PLAYERS;
    for (int i = 0; i < count; i++) all[i] = dial(address, work);
    double end = now() + atof(argv[4]) * 1e6;
    if (!strcmp(work, "paced")) paced(all[0], end);
    else if (!strcmp(work, "bulk")) bulk(all[0], end);
    else if (!strcmp(work, "poll")) poll_bytes(all[0], end);
    else if (!strcmp(work, "many")) select_many(all[0], end);
    else lockstep(all, count, end);
    for (int i = 0; i < count; i++) closesocket(all[i]);
    return 0;
}
