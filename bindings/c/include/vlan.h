/* vlan for C. Generated from bindings/c/src by `UPDATE=1 cargo test -p vlan-c`.
 *
 * Failure    A function that fails gives NULL, false or -1, and vlan_error() then says why.
 * Strings    All are UTF-8. Free each `char *` that you get with vlan_free_text(). What you pass
 *            in is copied or used before the call returns.
 * Threads    A member may be used from several threads at once, until vlan_leave(). A process may
 *            be used from one thread at a time, and not from inside its own callbacks.
 * Callbacks  `wake` comes on a thread of vlan's. The rest come only during your calls on that process.
 *            None may throw or longjmp. vlan_detach() waits for a `wake` that is running, so
 *            hold no lock there that `wake` takes.
 * Unloading  Never unload the library. Its threads may outlast vlan_leave(). Once exit() has
 *            begun, call only vlan_detach() and vlan_leave().
 * Panics     None reaches you. The call fails instead; then free the object.
 */

#ifndef VLAN_H
#define VLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum VlanState {
  /**
   * Give the guest `value`, and pop `stack_bytes`.
   */
  VLAN_STATE_RETURNED,
  /**
   * Run other threads, and repeat the very same call after VLAN_ACTION_WAKE for this one.
   */
  VLAN_STATE_PARKED,
  /**
   * Call the guest's function at `value` with `args`, then vlan_finish_callback(), then repeat.
   */
  VLAN_STATE_CALLBACK,
} VlanState;

/**
 * Each names what is in an effect's `args`.
 */
typedef enum VlanAction {
  /**
   * The thread whose parked call can go on.
   */
  VLAN_ACTION_WAKE,
  /**
   * The event.
   */
  VLAN_ACTION_SET_EVENT,
  /**
   * The event.
   */
  VLAN_ACTION_RESET_EVENT,
  /**
   * Window, message, wParam, lParam.
   */
  VLAN_ACTION_POST_MESSAGE,
  /**
   * Thread, routine, error, bytes, OVERLAPPED. Run it in that thread's next alertable wait.
   */
  VLAN_ACTION_QUEUE_ROUTINE,
  /**
   * Port, key, OVERLAPPED, status, bytes.
   */
  VLAN_ACTION_POST_COMPLETION,
} VlanAction;

/**
 * One player's place in a room.
 */
typedef struct VlanMember VlanMember;

/**
 * One guest process's Winsock.
 */
typedef struct VlanProcess VlanProcess;

typedef struct VlanPlayer {
  const char *name;
  /**
   * From vlan_new_identity(). With NULL, the player is a stranger each time.
   */
  const char *identity;
  /**
   * Use only a relay, so that other players never learn this machine's address.
   */
  bool relay_only;
} VlanPlayer;

/**
 * What vlan needs of a guest. Every callback is required, and is given `user`.
 */
typedef struct VlanGuest {
  void *user;
  /**
   * 32 or 64.
   */
  uint32_t bits;
  /**
   * These three give false for a bad address. The guest's call then fails with WSAEFAULT.
   */
  bool (*read)(void *user, uint64_t address, uint8_t *into, size_t len);
  bool (*write)(void *user, uint64_t address, const uint8_t *bytes, size_t len);
  bool (*is_writable)(void *user, uint64_t address, size_t len);
  /**
   * Guest memory aligned to 8 bytes, for results such as gethostbyname's. Zero if there is none.
   */
  uint64_t (*allocate)(void *user, size_t len);
  void (*release)(void *user, uint64_t address);
  /**
   * Asks you to drain vlan_poll() soon. It must return at once, and not call vlan.
   */
  void (*wake)(void *user);
} VlanGuest;

typedef struct VlanOutcome {
  enum VlanState state;
  /**
   * While parked, it is the guest's blocking hook to keep calling, or zero.
   */
  uint64_t value;
  uint32_t stack_bytes;
  /**
   * Whether the thread's GetLastError() becomes `error`.
   */
  bool sets_error;
  uint32_t error;
  /**
   * While parked, whether the thread may run its completion routines.
   */
  bool alertable;
  size_t arg_count;
  uint64_t args[8];
} VlanOutcome;

typedef struct VlanEffect {
  enum VlanAction action;
  uint64_t args[5];
} VlanEffect;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Why this thread's last call failed, as a sentence for the player. Valid until its next failure.
 */
const char *vlan_error(void);

/**
 * Takes NULL too.
 */
void vlan_free_text(char *text);

/**
 * A new identity to keep. It is a secret, in the format of `identity.json`.
 */
char *vlan_new_identity(void);

/**
 * Opens a private room through the `vlan serve` at this URL, or with NULL for this network only.
 *
 * It waits for the server to answer.
 */
struct VlanMember *vlan_host(const struct VlanPlayer *player, const char *server);

/**
 * Waits until it is connected or refused. A host who approves each player may take ten minutes.
 */
struct VlanMember *vlan_join(const struct VlanPlayer *player, const char *invite);

/**
 * The link to send to friends, which only the host has. It is a secret.
 */
char *vlan_invite(const struct VlanMember *member);

/**
 * The room in JSON, with `address` and `members` as in `vlan status --json`.
 */
char *vlan_status(const struct VlanMember *member);

/**
 * The next sentence for the player, such as who has joined. NULL if there is none yet.
 */
char *vlan_next_notice(const struct VlanMember *member);

/**
 * Removes a friend, given by name or by an `id` from vlan_status(). A ban also replaces the invite.
 *
 * A name that matches several players is refused, and the error lists their ids.
 */
bool vlan_remove(const struct VlanMember *member, const char *name, bool ban);

/**
 * Lets a banned player, given by name or id, join again with the current invite.
 */
bool vlan_unban(const struct VlanMember *member, const char *name);

/**
 * Leaves, waits a few seconds at most for the last bytes to go, and frees the member. Takes NULL too.
 *
 * Its processes lose their network, and must still be detached.
 */
void vlan_leave(struct VlanMember *member);

/**
 * The number of an import, such as ("WSOCK32.dll", 16). It holds until the program ends.
 */
int32_t vlan_function_by_ordinal(const char *library, uint16_t ordinal);

int32_t vlan_function_by_name(const char *library, const char *name);

/**
 * `guest` is copied. Its `user` must last until vlan_detach().
 */
struct VlanProcess *vlan_attach(const struct VlanMember *member, const struct VlanGuest *guest);

/**
 * Makes a call for the guest thread with any number you like. It never waits. Then drain vlan_poll().
 */
bool vlan_call(struct VlanProcess *process,
               uint64_t thread,
               int32_t function,
               const uint64_t *args,
               size_t arg_count,
               struct VlanOutcome *outcome);

/**
 * The same for a 32-bit stdcall, whose first argument is at `stack`: on entry, ESP + 4.
 */
bool vlan_call_from_stack(struct VlanProcess *process,
                          uint64_t thread,
                          int32_t function,
                          uint64_t stack,
                          struct VlanOutcome *outcome);

/**
 * Gives the next thing to do in the guest's world, or false once there is none.
 */
bool vlan_poll(struct VlanProcess *process, struct VlanEffect *effect);

bool vlan_finish_callback(struct VlanProcess *process, uint64_t thread, uint64_t result);

/**
 * Cancels what a guest thread that has ended was waiting for.
 */
bool vlan_end_thread(struct VlanProcess *process, uint64_t thread);

/**
 * The guest's exit. Resets what it left open, and frees the process. No callback comes after it.
 *
 * Takes NULL too.
 */
void vlan_detach(struct VlanProcess *process);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* VLAN_H */
