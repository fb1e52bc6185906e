/* The C library's side of hosting, and of mistakes that a caller can make. It runs on Linux. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vlan.h>

#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, vlan_error()), exit(1)))
#define FAILS(condition, why) CHECK((condition) && strstr(vlan_error(), why))

static bool no_read(void *user, uint64_t address, uint8_t *into, size_t len) { return false; }
static bool no_write(void *user, uint64_t address, const uint8_t *bytes, size_t len) { return false; }
static bool not_writable(void *user, uint64_t address, size_t len) { return false; }
static uint64_t no_memory(void *user, size_t len) { return 0; }
static void release(void *user, uint64_t address) {}
static void wake(void *user) {}

static VlanMember *host;
static void leave(void) { vlan_leave(host); }

int main(void) {
    char *identity = vlan_new_identity();
    VlanPlayer alice = {.name = "Alice"}, bob = {.name = "Bob", .identity = identity};
    FAILS(!vlan_host(NULL, NULL), "NULL");
    FAILS(!vlan_host(&(VlanPlayer){.name = "\xff"}, NULL), "UTF-8");
    FAILS(!vlan_join(&bob, "hello"), "not an invite");
    FAILS(vlan_function_by_name("wsock32", "CreateFileA") == -1, "no such function");

    host = vlan_host(&alice, NULL);
    atexit(leave);
    char *invite = vlan_invite(host);
    VlanMember *friend = vlan_join(&bob, invite);
    char *status = vlan_status(friend);
    CHECK(status && strstr(status, "10.77.0.2"));
    FAILS(!vlan_invite(friend), "Only the host");

    VlanGuest guest = {NULL, 64, no_read, no_write, not_writable, no_memory, release, NULL};
    FAILS(!vlan_attach(friend, &guest), "NULL");
    guest.wake = wake;
    VlanProcess *process = vlan_attach(friend, &guest);
    VlanOutcome outcome;
    int32_t swap = vlan_function_by_name("WS2_32.DLL", "htons");
    CHECK(vlan_call(process, 1, swap, (uint64_t[]){0x1234}, 1, &outcome) && outcome.value == 0x3412);
    FAILS(!vlan_call(process, 1, swap, NULL, 0, &outcome), "takes 1");
    FAILS(!vlan_call(process, 1, -1, NULL, 0, &outcome), "No function");
    FAILS(!vlan_call_from_stack(process, 1, swap, 4096, &outcome), "stack");

    CHECK(vlan_remove(host, "bob", true));
    vlan_leave(friend);
    char *rotated = vlan_invite(host);
    FAILS(!vlan_join(&bob, rotated), "denied");
    CHECK(vlan_unban(host, "bob"));
    FAILS(!vlan_unban(host, "bob"), "is banned");
    /* A process may outlive its member. */
    CHECK(vlan_end_thread(process, 1));
    vlan_detach(process);
    vlan_free_text(identity), vlan_free_text(invite), vlan_free_text(status), vlan_free_text(rotated);
    return 0;
}
