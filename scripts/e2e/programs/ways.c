/* A game that reaches Winsock in every way at once, then starts its arguments with no environment. */
#include <winsock.h>

#include "common.h"

__declspec(dllimport) SOCKET early_socket(void);

typedef unsigned long(WINAPI *inet_addr_call)(const char *);
typedef int(WINAPI *recv_call)(SOCKET, char *, int, int);

int main(int argc, char **argv) {
    HMODULE old = LoadLibraryA("wsock32.dll"), new = LoadLibraryA("ws2_32.dll");
    SOCKET s = early_socket();
    struct sockaddr_in own;
    int size = sizeof own;
    char byte;
    CHECK(((inet_addr_call)GetProcAddress(old, (LPCSTR)10))("1.2.3.4") == 0x04030201);
    CHECK(((inet_addr_call)GetProcAddress(new, (LPCSTR)11))("1.2.3.4") == 0x04030201);
    CHECK(getsockname(s, SA(&own), &size) == 0 && send_to(s, "x", 1, "10.77.0.1", ntohs(own.sin_port)) == 1);
    CHECK(((recv_call)GetProcAddress(new, "recv"))(s, &byte, 1, 0) == 1);
    CHECK(!getenv("VLAN_TICKET") && !getenv("VLAN_HOST_TOKEN") && !GetEnvironmentVariableA("VLAN_HOST_TOKEN", NULL, 0));
    if (argc < 2) return 0;

    STARTUPINFOA startup = {.cb = sizeof startup};
    PROCESS_INFORMATION child;
    CHECK(CreateProcessA(NULL, argv[1], NULL, NULL, TRUE, 0, "\0\0", NULL, &startup, &child));
    return 7;
}
