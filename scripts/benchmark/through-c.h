/* Sends work.c's socket calls through the C library, as a 64-bit guest whose memory is our own.
 * It joins the room in the variable INVITE. */
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <vlan.h>

static VlanMember *member;
static VlanProcess *process;
static sem_t doorbell;

static bool read_own(void *user, uint64_t at, uint8_t *into, size_t len) { return memcpy(into, (void *)at, len); }
static bool write_own(void *user, uint64_t at, const uint8_t *bytes, size_t len) { return memcpy((void *)at, bytes, len); }
static bool is_own(void *user, uint64_t at, size_t len) { return true; }
static uint64_t allocate(void *user, size_t len) { return (uint64_t)malloc(len); }
static void release(void *user, uint64_t at) { free((void *)at); }
static void wake(void *user) { sem_post(&doorbell); }

static int winsock(int32_t function, const uint64_t *args) {
    for (VlanOutcome outcome; vlan_call(process, 1, function, args, 6, &outcome);) {
        bool may_go_on = outcome.state == VLAN_STATE_RETURNED;
        do
            for (VlanEffect effect; vlan_poll(process, &effect);) may_go_on = true;
        while (!may_go_on && sem_wait(&doorbell) == 0);
        if (outcome.state == VLAN_STATE_RETURNED) return outcome.value;
    }
    abort();
}

#define WINSOCK(name, ...)                                                   \
    ({                                                                       \
        static int32_t function = -1;                                        \
        if (function < 0) function = vlan_function_by_name("ws2_32", #name); \
        winsock(function, (uint64_t[6]){__VA_ARGS__});                       \
    })

__attribute__((constructor)) static void enter(void) {
    char data[512];
    sem_init(&doorbell, 0, 0);
    member = vlan_join(&(VlanPlayer){.name = "C"}, getenv("INVITE"));
    process = vlan_attach(member, &(VlanGuest){NULL, 64, read_own, write_own, is_own, allocate, release, wake});
    WINSOCK(WSAStartup, 0x202, (uint64_t)data);
}

__attribute__((destructor)) static void leave(void) { vlan_detach(process), vlan_leave(member); }

static int readable(int s, double micros) {
    long wait = micros < 0 ? 0 : (long)micros;
    uint64_t set[2] = {1, s};
    int32_t timeout[2] = {wait / 1000000, wait % 1000000};
    return WINSOCK(select, 0, (uint64_t)set, 0, 0, (uint64_t)timeout) == 1;
}

#undef closesocket
#define closesocket(s) WINSOCK(closesocket, s)
#define socket(family, type, protocol) WINSOCK(socket, family, type, protocol)
#define connect(s, to, len) WINSOCK(connect, s, (uint64_t)(to), len)
#define setsockopt(s, level, name, value, len) WINSOCK(setsockopt, s, level, name, (uint64_t)(value), len)
#define send(s, bytes, len, flags) WINSOCK(send, s, (uint64_t)(bytes), len, flags)
#define recv(s, bytes, len, flags) WINSOCK(recv, s, (uint64_t)(bytes), len, flags)
#define shutdown(s, how) WINSOCK(shutdown, s, how)
