/* A game's own DLL, which uses ws2_32 before the game's entry point has run. */
#include <winsock2.h>

#include "common.h"

static SOCKET early;

__declspec(dllexport) SOCKET early_socket(void) { return early; }

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved) {
    (void)module, (void)reserved;
    if (reason == DLL_PROCESS_ATTACH) {
        start();
        early = bound(SOCK_DGRAM, 0);
        FAILS(send_to(early, "x", 1, "203.0.113.1", 8080), WSAENETUNREACH);
    } else if (reason == DLL_PROCESS_DETACH) {
        closesocket(early);
        WSACleanup();
    }
    return TRUE;
}
