/* The ways to wait that need the DLL's help: threads, callbacks and completion ports. */
#include <winsock2.h>

#include <mswsock.h>

#include "common.h"

static SOCKET listener, near_end, far_end;
static char buffer[1 << 20];
static int calls;

static void pair(void) {
    near_end = dial("10.77.0.1", 2300);
    far_end = accept(listener, NULL, NULL);
}

static DWORD WINAPI blocked_recv(void *unused) {
    char byte;
    (void)unused;
    return recv(far_end, &byte, 1, 0) == -1 ? WSAGetLastError() : 0;
}

static DWORD result_of(HANDLE thread) {
    DWORD code;
    CHECK(WaitForSingleObject(thread, 10000) == WAIT_OBJECT_0 && GetExitCodeThread(thread, &code));
    return code;
}

static ULONGLONG processor_time(void) {
    FILETIME unused, kernel, user;
    GetProcessTimes(GetCurrentProcess(), &unused, &unused, &kernel, &user);
    return (ULONGLONG)kernel.dwLowDateTime + user.dwLowDateTime;
}

static void threads(void) {
    pair();
    HANDLE first = CreateThread(NULL, 0, blocked_recv, NULL, 0, NULL);
    Sleep(200);
    ULONGLONG before = processor_time();
    CHECK(!readable(near_end, 1000) && processor_time() - before < 2000000); /* a spin would use 10,000,000 */
    WSASetLastError(77);
    CHECK(send(far_end, "x", 1, 0) == 1 && recv(near_end, buffer, 1, 0) == 1 && send(near_end, "y", 1, 0) == 1);
    CHECK(result_of(first) == 0);
    HANDLE second = CreateThread(NULL, 0, blocked_recv, NULL, 0, NULL);
    Sleep(200);
    WSASetLastError(77);
    CHECK(closesocket(far_end) == 0 && WSAGetLastError() == 77);
    CHECK(result_of(second) == WSAEINTR && WSAGetLastError() == 77);
    FAILS(recv(near_end, (char *)4, 1, 0), WSAEFAULT);
}

static BOOL WINAPI hook(void) {
    CHECK(WSAIsBlocking());
    if (++calls == 3) CHECK(WSACancelBlockingCall() == 0);
    return FALSE;
}

static void blocking_hook(void) {
    pair();
    calls = 0;
    CHECK(WSASetBlockingHook((FARPROC)hook) && !WSAIsBlocking());
    FAILS(recv(far_end, buffer, 1, 0), WSAEINTR);
    CHECK(calls >= 3 && WSAUnhookBlockingHook() == 0);
    CHECK(set_option(near_end, SOL_SOCKET, SO_SNDTIMEO, 200) == 0);
    CHECK(send(near_end, buffer, sizeof buffer, 0) > 0);
    FAILS(send(near_end, buffer, 1, 0), WSAETIMEDOUT);
}

static int CALLBACK condition(WSABUF *caller, WSABUF *data, QOS *a, QOS *b, WSABUF *callee, WSABUF *c, GROUP *d, DWORD_PTR verdict) {
    CHECK(!data && !a && !b && c && d && caller->len == 16);
    CHECK(((struct sockaddr_in *)caller->buf)->sin_addr.s_addr == inet_addr("10.77.0.1"));
    CHECK(((struct sockaddr_in *)callee->buf)->sin_port == htons(2300));
    return verdict;
}

static void conditional_accept(void) {
    SOCKET unwanted = dial("10.77.0.1", 2300);
    FAILS((INT_PTR)WSAAccept(listener, NULL, NULL, condition, CF_DEFER), WSATRY_AGAIN);
    FAILS((INT_PTR)WSAAccept(listener, NULL, NULL, condition, CF_REJECT), WSAECONNREFUSED);
    FAILS(recv(unwanted, buffer, 1, 0), WSAECONNRESET);
    dial("10.77.0.1", 2300);
    CHECK(WSAAccept(listener, NULL, NULL, condition, CF_ACCEPT) != INVALID_SOCKET);
}

static void CALLBACK routine(DWORD error, DWORD bytes, WSAOVERLAPPED *overlapped, DWORD flags) {
    calls = !error && !flags && overlapped ? (int)bytes : -1;
}

static void overlapped_datagram(void) {
    SOCKET s = bound(SOCK_DGRAM, 2300);
    WSABUF halves[] = {{2, buffer}, {9, buffer + 100}};
    WSAOVERLAPPED overlapped = {0}, sending = {.hEvent = WSACreateEvent()};
    struct sockaddr_in from, to = at("10.77.0.1", 2300);
    int size = sizeof from;
    DWORD flags = 0, len;
    calls = 0;
    FAILS(WSARecvFrom(s, halves, 2, NULL, &flags, SA(&from), &size, &overlapped, routine), WSA_IO_PENDING);
    CHECK(WSASendTo(s, &(WSABUF){5, "hello"}, 1, NULL, 0, SA(&to), sizeof to, &sending, NULL) == 0);
    CHECK(WSAGetOverlappedResult(s, &sending, &len, TRUE, &flags) && len == 5 && calls == 0);
    CHECK(SleepEx(5000, TRUE) == WAIT_IO_COMPLETION && calls == 5 && memcmp(buffer + 100, "llo", 3) == 0);
    CHECK(from.sin_port == htons(2300));
}

static DWORD completed(HANDLE port, ULONG_PTR wanted_key, const OVERLAPPED *wanted) {
    OVERLAPPED *overlapped;
    ULONG_PTR key;
    DWORD len;
    BOOL succeeded = GetQueuedCompletionStatus(port, &len, &key, &overlapped, 10000);
    CHECK(overlapped == wanted && key == wanted_key);
    return succeeded ? len : GetLastError();
}

static void completion_port(void) {
    SOCKET server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    HANDLE port = CreateIoCompletionPort((HANDLE)listener, NULL, 1, 0);
    OVERLAPPED accepting = {0}, connecting = {.hEvent = WSACreateEvent()}, sending = {0}, receiving = {0};
    struct sockaddr_in to = at("10.77.0.1", 2300), any = at("0.0.0.0", 0), *local, *remote;
    GUID id = WSAID_CONNECTEX;
    LPFN_CONNECTEX connect_ex;
    DWORD len, flags = 0;
    int local_len, remote_len;
    CHECK(!AcceptEx(listener, server, buffer, 8, 32, 32, &len, &accepting) && WSAGetLastError() == WSA_IO_PENDING);
    CHECK(WSAIoctl(client, SIO_GET_EXTENSION_FUNCTION_POINTER, &id, sizeof id, &connect_ex, sizeof connect_ex, &len, NULL, NULL) == 0);
    CHECK(bind(client, SA(&any), sizeof any) == 0 && !connect_ex(client, SA(&to), sizeof to, "hi", 2, NULL, &connecting));
    CHECK(WSAGetOverlappedResult(client, &connecting, &len, TRUE, &flags) && len == 2 && completed(port, 1, &accepting) == 2);
    GetAcceptExSockaddrs(buffer, 8, 32, 32, (SOCKADDR **)&local, &local_len, (SOCKADDR **)&remote, &remote_len);
    CHECK(local->sin_port == htons(2300) && remote_len == 16 && remote->sin_addr.s_addr == to.sin_addr.s_addr);

    CHECK(CreateIoCompletionPort((HANDLE)server, port, 2, 0) == port && !CreateIoCompletionPort((HANDLE)server, port, 3, 0));
    FAILS(WSASend(server, &(WSABUF){sizeof buffer, buffer}, 1, NULL, 0, &sending, NULL), WSA_IO_PENDING);
    CHECK(recv(client, buffer, sizeof buffer, MSG_WAITALL) == sizeof buffer && completed(port, 2, &sending) == sizeof buffer);
    FAILS(WSARecv(server, &(WSABUF){9, buffer}, 1, NULL, &flags, &receiving, NULL), WSA_IO_PENDING);
    CHECK(CancelIo((HANDLE)server) && completed(port, 2, &receiving) == ERROR_OPERATION_ABORTED);
    FAILS(WSARecv(server, &(WSABUF){9, buffer}, 1, NULL, &flags, &receiving, NULL), WSA_IO_PENDING);
    CHECK(closesocket(server) == 0 && completed(port, 2, &receiving) == ERROR_OPERATION_ABORTED);
}

static DWORD WINAPI receive_for_ever(void *socket) {
    for (char byte;;) recv(*(SOCKET *)socket, &byte, 1, 0);
    return 0;
}

/* A thread that is killed inside a call must neither hold up the others nor take their data. */
static void killed_threads(void) {
    SOCKET s = bound(SOCK_DGRAM, 2301);
    for (u_long spinning = 0; spinning < 20; spinning++) {
        CHECK(ioctlsocket(s, FIONBIO, &spinning) == 0);
        HANDLE thread = CreateThread(NULL, 0, receive_for_ever, &s, 0, NULL);
        Sleep(spinning ? 5 : 200);
        CHECK(TerminateThread(thread, 0) && send_to(s, "x", 1, "127.0.0.1", 2301) == 1);
        CHECK(readable(s, 5000) && recv(s, buffer, 9, 0) == 1);
    }
}

int main(void) {
    start();
    listener = bound(SOCK_STREAM, 2300);
    threads();
    blocking_hook();
    conditional_accept();
    overlapped_datagram();
    completion_port();
    killed_threads();
    return 0;
}
