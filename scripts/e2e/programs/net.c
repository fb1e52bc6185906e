/* Programs that talk to other members: net COMMAND [ARGUMENT]. */
#include <winsock2.h>

#include <ws2tcpip.h>
#include <wsipx.h>
#include <wsnwlink.h>

#include "common.h"

static char buffer[1 << 20];

static char pattern(unsigned offset) { return "GAME-BYTES-"[offset % 11] + (offset / 1100 % 2); }

static void fill(unsigned offset, int len) {
    for (int i = 0; i < len; i++) buffer[i] = pattern(offset + i);
}

static int intact(unsigned offset, int len) {
    for (int i = 0; i < len; i++)
        if (buffer[i] != pattern(offset + i)) return 0;
    return 1;
}

static void drain(SOCKET s) {
    int len, total = 0;
    puts("connected");
    for (; (len = recv(s, buffer, sizeof buffer, 0)) > 0; total += len) CHECK(intact(total, len));
    printf("%d bytes, then %d\n", total, len ? WSAGetLastError() : 0);
}

/* Reads one connection to its end, and says how it ended. */
static void sink(const char *port) {
    SOCKET listener = bound(SOCK_STREAM, atoi(port));
    puts("ready");
    drain(accept(listener, NULL, NULL));
}

static void hold(const char *ip) { drain(dial(ip, 8035)); }

/* Sends a megabyte in one call, and dies without closing anything. */
static void blurt(const char *ip) {
    SOCKET s = dial(ip, 8035);
    fill(0, sizeof buffer);
    CHECK(send(s, buffer, sizeof buffer, 0) == sizeof buffer);
    TerminateProcess(GetCurrentProcess(), 0);
}

/* Sends a kilobyte every 20 ms until it has sent this many. */
static void trickle(const char *count) {
    SOCKET s = dial("10.77.0.1", 8035);
    for (int i = 0; i < atoi(count); i++, Sleep(20)) {
        fill(i * 1000, 1000);
        CHECK(send(s, buffer, 1000, 0) == 1000);
    }
    CHECK(closesocket(s) == 0);
}

/* Sends to the first client for as long as the connection lasts. */
static void serve_download(const char *port) {
    SOCKET listener = bound(SOCK_STREAM, atoi(port));
    puts("ready");
    SOCKET s = accept(listener, NULL, NULL);
    for (int i = 0; i < 100000; i++) {
        fill(i * 1000, 1000);
        if (send(s, buffer, 1000, 0) != 1000) return;
        if (i == 1000) puts("sending");
    }
}

static void knock(const char *ip) {
    struct sockaddr_in to = at(ip, 8080);
    int tcp = connect(socket(AF_INET, SOCK_STREAM, 0), SA(&to), sizeof to) ? WSAGetLastError() : 0;
    int udp = send_to(socket(AF_INET, SOCK_DGRAM, 0), "x", 1, ip, 8080) < 0 ? WSAGetLastError() : 0;
    printf("tcp %d udp %d\n", tcp, udp);
}

/* Tries every other way to the network that we know of. */
static void escape(const char *ip) {
    struct addrinfo *found;
    knock(ip);
    CHECK(!gethostbyname("example.com") && getaddrinfo("example.com", "80", NULL, &found) == WSAHOST_NOT_FOUND);
    CHECK(socket(AF_INET, SOCK_RAW, IPPROTO_ICMP) == INVALID_SOCKET && WSAGetLastError() == WSAESOCKTNOSUPPORT);
    CHECK(socket(AF_INET6, SOCK_STREAM, 0) == INVALID_SOCKET && WSAGetLastError() == WSAEAFNOSUPPORT);
    SOCKET s = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!WSAConnectByNameA(s, (char *)ip, "8080", NULL, NULL, NULL, NULL, NULL, NULL) && WSAGetLastError() == WSAEOPNOTSUPP);
    s = bound(SOCK_DGRAM, 2300);
    CHECK(set_option(s, SOL_SOCKET, SO_BROADCAST, 1) == 0 && send_to(s, "x", 1, "255.255.255.255", 47624) == 1);
    pause_for_test();
}

/* Broadcasts and multicasts from port 2300 to port 2300, and prints all that it hears. */
static void shout(const char *name) {
    const char *audiences[] = {"255.255.255.255", "10.77.0.255", "239.1.2.3", "239.9.9.9"};
    SOCKET s = bound(SOCK_DGRAM, 2300);
    struct ip_mreq group = {.imr_multiaddr.s_addr = inet_addr("239.1.2.3")};
    CHECK(setsockopt(s, IPPROTO_IP, IP_ADD_MEMBERSHIP, (char *)&group, sizeof group) == 0);
    FAILS(send_to(s, "x", 1, audiences[0], 2300), WSAEACCES);
    CHECK(set_option(s, SOL_SOCKET, SO_BROADCAST, 1) == 0);
    pause_for_test();
    for (int i = 0; i < 4; i++) CHECK(send_to(s, buffer, sprintf(buffer, "%s to %s", name, audiences[i]), audiences[i], 2300) > 0);
    while (readable(s, 2000)) {
        struct sockaddr_in from;
        int size = sizeof from, len = recvfrom(s, buffer, 99, 0, SA(&from), &size);
        printf("heard %s:%d %.*s\n", inet_ntoa(from.sin_addr), ntohs(from.sin_port), len, buffer);
    }
}

static void mirror(const char *port) {
    SOCKET s = bound(SOCK_DGRAM, atoi(port));
    bound(SOCK_DGRAM, 9); /* never read */
    for (puts("ready"); readable(s, 60000);) {
        struct sockaddr_in from;
        int size = sizeof from, len = recvfrom(s, buffer, 65536, 0, SA(&from), &size);
        CHECK(len >= 0 && sendto(s, buffer, len, 0, SA(&from), size) == len);
    }
}

/* Bounces datagrams of every interesting size off a mirror. */
static void sizes(const char *ip) {
    const int all[] = {0, 1, 1100, 1101, 1400, 1472, 9000, 65507};
    SOCKET s = bound(SOCK_DGRAM, 0);
    for (int i = 0; i < 300; i++, Sleep(2)) CHECK(send_to(s, buffer, 1400, ip, 9) == 1400);
    CHECK(send_to(s, "x", 1, ip, 1) == 1 && send_to(s, "x", 1, "10.77.0.99", 7) == 1);
    for (int i = 0; i < 8; i++) {
        fill(i, all[i]);
        CHECK(send_to(s, buffer, all[i], ip, 7) == all[i] && readable(s, 5000));
        memset(buffer, 0, 65536);
        CHECK(recv(s, buffer, 65536, 0) == all[i] && intact(i, all[i]));
    }
    FAILS(send_to(s, buffer, 65508, ip, 7), WSAEMSGSIZE);
    CHECK(send_to(s, "long", 4, ip, 7) == 4);
    FAILS(recv(s, buffer, 2, 0), WSAEMSGSIZE);
    CHECK(memcmp(buffer, "lo", 2) == 0 && !readable(s, 100));
}

/* Sends far more than a narrow line carries, then a last datagram once the test says so. */
static void flood(const char *ip) {
    SOCKET s = bound(SOCK_DGRAM, 0);
    pause_for_test();
    for (int i = 0; i < 1000; i++, Sleep(2)) CHECK(send_to(s, buffer, 1000, ip, 7) == 1000);
    puts("flooded");
    Sleep(1500);
    while (readable(s, 0)) recv(s, buffer, 1000, 0);
    puts("drained");
    pause_for_test();
    int stale = 0, fresh = 0;
    for (int i = 0; i < 20 && !fresh; i++)
        for (send_to(s, "new", 3, ip, 7); readable(s, 500);) recv(s, buffer, 1000, 0) == 3 ? fresh++ : stale++;
    printf("stale %d fresh %d\n", stale, fresh > 0);
}

static void first(const char *ip) {
    SOCKET s = bound(SOCK_DGRAM, 0);
    CHECK(send_to(s, "first", 5, ip, 7) == 5 && readable(s, 10000) && recv(s, buffer, 9, 0) == 5);
}

/* Connects to both other members by name, and prints who connected to it. */
static void mesh(const char *name) {
    const char *names[] = {"alice.vlan", "Bob.vlan", "CAROL"};
    SOCKET listener = bound(SOCK_STREAM, 2300);
    pause_for_test();
    for (int i = 0; i < 3; i++) {
        struct hostent *host = gethostbyname(names[i]);
        CHECK(host);
        SOCKET s = dial(inet_ntoa(*(struct in_addr *)host->h_addr), 2300);
        CHECK(send(s, name, strlen(name), 0) > 0 && closesocket(s) == 0);
    }
    for (int i = 0; i < 3; i++) {
        struct sockaddr_in from;
        int size = sizeof from, len = recv(accept(listener, SA(&from), &size), buffer, 99, MSG_WAITALL);
        struct hostent *host = gethostbyaddr((char *)&from.sin_addr, 4, AF_INET);
        CHECK(host);
        printf("caller %s %s %.*s\n", inet_ntoa(from.sin_addr), host->h_name, len, buffer);
    }
    pause_for_test();
}

static SOCKET ipx_socket(int type, int protocol, int number) {
    SOCKADDR_IPX address = {.sa_family = AF_IPX, .sa_socket = htons(number)};
    SOCKET s = socket(AF_IPX, type, protocol);
    CHECK(bind(s, SA(&address), sizeof address) == 0);
    return s;
}

/* The client finds the server by IPX broadcast, and then talks to it over SPX. */
static void novell(const char *role) {
    struct {
        SOCKADDR_IPX ipx;
        UCHAR packet_type, flags;
    } from;
    int size = sizeof from, is_server = strcmp(role, "server") == 0;
    SOCKET ipx = ipx_socket(SOCK_DGRAM, NSPROTO_IPX + 4, is_server ? 0x869c : 0);
    SOCKET spx = ipx_socket(SOCK_SEQPACKET, NSPROTO_SPX, is_server ? 0x869d : 0);
    if (is_server) {
        CHECK(listen(spx, 1) == 0 && set_option(ipx, NSPROTO_IPX, IPX_FILTERPTYPE, 17) == 0);
        CHECK(set_option(ipx, NSPROTO_IPX, IPX_EXTENDED_ADDRESS, 1) == 0);
        puts("ready");
        CHECK(recvfrom(ipx, buffer, 99, 0, SA(&from), &size) == 6 && from.packet_type == 17 && from.flags == 1);
        CHECK(sendto(ipx, "here", 4, 0, SA(&from), sizeof(SOCKADDR_IPX)) == 4);
        SOCKET s = accept(spx, NULL, NULL);
        Sleep(300);
        CHECK(recv(s, buffer, 99, 0) == 3 && recv(s, buffer, 99, 0) == 5 && recv(s, buffer, 99, 0) == 0);
        return;
    }
    IPX_ADDRESS_DATA adapter = {0};
    int adapters, len = sizeof adapters;
    CHECK(getsockopt(ipx, NSPROTO_IPX, IPX_MAX_ADAPTER_NUM, (char *)&adapters, &len) == 0 && adapters == 1);
    len = sizeof adapter;
    CHECK(getsockopt(ipx, NSPROTO_IPX, IPX_ADDRESS, (char *)&adapter, &len) == 0 && adapter.status);
    CHECK(getsockname(ipx, SA(&from), &size) == 0 && memcmp(from.ipx.sa_nodenum, adapter.nodenum, 6) == 0);
    SOCKADDR_IPX all = {.sa_family = AF_IPX, .sa_socket = htons(0x869c)};
    memset(all.sa_nodenum, 0xff, 6);
    CHECK(set_option(ipx, SOL_SOCKET, SO_BROADCAST, 1) == 0 && sendto(ipx, "noise", 5, 0, SA(&all), sizeof all) == 5);
    CHECK(set_option(ipx, NSPROTO_IPX, IPX_PTYPE, 17) == 0 && sendto(ipx, "anyone", 6, 0, SA(&all), sizeof all) == 6);
    CHECK(readable(ipx, 10000) && recvfrom(ipx, buffer, 99, 0, SA(&from), &size) == 4);
    from.ipx.sa_socket = htons(0x869d);
    CHECK(connect(spx, SA(&from), size) == 0 && send(spx, "one", 3, 0) == 3 && send(spx, "three", 5, 0) == 5);
    CHECK(closesocket(spx) == 0);
}

/* Makes enough calls to fill any log's pipe many times over. */
static void chatter(const char *count) {
    SOCKET listener = bound(SOCK_STREAM, 2300), near_end = dial("127.0.0.1", 2300), far_end = accept(listener, NULL, NULL);
    for (int i = 0; i < atoi(count); i++) CHECK(send(near_end, "payload", 7, 0) == 7 && recv(far_end, buffer, 9, 0) == 7);
    puts("finished");
}

int main(int argc, char **argv) {
#define COMMAND(name) {#name, name}
    const struct {
        const char *name;
        void (*run)(const char *);
    } commands[] = {COMMAND(sink),  COMMAND(hold),  COMMAND(blurt), COMMAND(trickle), COMMAND(knock),
                    COMMAND(escape), COMMAND(shout), COMMAND(mirror), COMMAND(sizes),  COMMAND(flood),
                    COMMAND(first), COMMAND(mesh),  COMMAND(novell), COMMAND(chatter), COMMAND(serve_download)};
    start();
    for (size_t i = 0; argc == 3 && i < sizeof commands / sizeof *commands; i++)
        if (strcmp(argv[1], commands[i].name) == 0) return commands[i].run(argv[2]), 0;
    return 2;
}
