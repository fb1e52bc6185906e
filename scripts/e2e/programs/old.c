/* A Winsock 1.1 game, which also reports how it was started. It exits with the code that it reads. */
#include <winsock.h>

#include <nspapi.h>

#include "common.h"

int main(int argc, char **argv) {
    WSADATA data;
    char line[MAX_PATH];
    int error = WSAStartup(MAKEWORD(1, 1), &data);
    setvbuf(stdout, NULL, _IONBF, 0);
    if (error) return printf("no network: %d\n", error), 1;
    CHECK(data.wVersion == MAKEWORD(1, 1) && data.iMaxSockets > 0 && strcmp(data.szSystemStatus, "Running") == 0);

    /* These options have other numbers in ws2_32. */
    SOCKET s = bound(SOCK_DGRAM, 2301);
    struct ip_mreq group = {.imr_multiaddr.s_addr = inet_addr("239.1.2.3")};
    CHECK(setsockopt(s, IPPROTO_IP, IP_ADD_MEMBERSHIP, (char *)&group, sizeof group) == 0);
    CHECK(send_to(s, "x", 1, "239.1.2.3", 2301) == 1 && readable(s, 5000));
    FAILS(send_to(s, "x", 1, "203.0.113.1", 8080), WSAENETUNREACH);

    PROTOCOL_INFOA protocols[16];
    DWORD len = sizeof protocols;
    CHECK(EnumProtocolsA((int[]){1000, 0}, protocols, &len) == 1 && strcmp(protocols[0].lpProtocol, "IPX") == 0);

    for (int i = 1; i < argc; i++) printf("argument [%s]\n", argv[i]);
    CHECK(GetCurrentDirectoryA(sizeof line, line));
    printf("folder %s\nvariable %s\n", line, getenv("GREETING") ? getenv("GREETING") : "");
    fputs("on standard error\n", stderr);
    return fgets(line, sizeof line, stdin) ? atoi(line) : 0;
}
