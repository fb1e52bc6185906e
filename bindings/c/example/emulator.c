/* An x86 emulator on Unicorn, which runs two copies of a 32-bit program in a room, on one thread.
 *
 *   emulator guest.exe < invite
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unicorn/unicorn.h>
#include <vlan.h>

#define CHECK(condition, why) ((condition) ? (void)0 : (fprintf(stderr, "%s\n", why), exit(1)))

/* A guest's memory is one block. Each import points at its own HLT among the gates. */
enum { BASE = 0x400000, HEAP = 0x500000, GATES = 0x5fe000, EXIT_GATE = GATES + 0xfff, END = 0x700000 };
enum { GUESTS = 2, THREAD = 1, HLT = 0xf4 };

struct guest {
    uc_engine *cpu;
    VlanProcess *winsock;
    uint8_t *memory;
    uint32_t heap, exit_code;
    enum { RUNNING, CALLING, PARKED, ENDED } state;
};

static int doorbell;

static uint8_t *within(struct guest *guest, uint64_t address, size_t len) {
    return address >= BASE && address <= END && len <= END - address ? guest->memory + (address - BASE) : NULL;
}

static bool is_writable(void *user, uint64_t address, size_t len) { return within(user, address, len); }

static bool read_guest(void *user, uint64_t address, uint8_t *into, size_t len) {
    return within(user, address, len) && memcpy(into, within(user, address, len), len);
}

static bool write_guest(void *user, uint64_t address, const uint8_t *bytes, size_t len) {
    return within(user, address, len) && memcpy(within(user, address, len), bytes, len);
}

/* A real emulator has a heap. This one never reuses memory. */
static uint64_t allocate(void *user, size_t len) {
    struct guest *guest = user;
    if (len > GATES - guest->heap) return 0;
    uint32_t address = guest->heap;
    guest->heap += (len + 7) & ~7;
    return address;
}

static void release(void *user, uint64_t address) { (void)user, (void)address; }

static void wake(void *user) { (void)user, eventfd_write(doorbell, 1); }

static uint32_t word(struct guest *guest, uint32_t address) {
    uint32_t value = 0;
    CHECK(read_guest(guest, address, (uint8_t *)&value, 4), "The guest has a bad address.");
    return value;
}

static void set_word(struct guest *guest, uint32_t address, uint32_t value) {
    CHECK(write_guest(guest, address, (uint8_t *)&value, 4), "The guest has a bad address.");
}

static uint32_t reg(struct guest *guest, int which) {
    uint32_t value = 0;
    uc_reg_read(guest->cpu, which, &value);
    return value;
}

static void set_reg(struct guest *guest, int which, uint32_t value) { uc_reg_write(guest->cpu, which, &value); }

static void copy_in(struct guest *guest, FILE *file, uint32_t offset, uint32_t address, uint32_t len) {
    uint8_t *into = within(guest, address, len);
    CHECK(into && fseek(file, offset, SEEK_SET) == 0 && fread(into, 1, len, file) == len, "The program is damaged.");
}

static const char *name_at(struct guest *guest, uint32_t address) {
    const char *name = (const char *)within(guest, address, 64);
    CHECK(name && memchr(name, 0, 64), "The program is damaged.");
    return name;
}

static void link_imports(struct guest *guest, uint32_t descriptor) {
    for (; word(guest, descriptor + 12); descriptor += 20) {
        const char *library = name_at(guest, BASE + word(guest, descriptor + 12));
        for (uint32_t slot = BASE + word(guest, descriptor + 16), import; (import = word(guest, slot)); slot += 4) {
            int32_t function = import >> 31 ? vlan_function_by_ordinal(library, import & 0xffff)
                                            : vlan_function_by_name(library, name_at(guest, BASE + import + 2));
            CHECK(function >= 0, vlan_error());
            set_word(guest, slot, GATES + function);
        }
    }
}

/* Gives the entry point. */
static uint32_t load(struct guest *guest, const char *path) {
    FILE *file = fopen(path, "rb");
    CHECK(file, "Cannot open the program.");
    copy_in(guest, file, 0, BASE, 0x400);
    uint32_t pe = BASE + word(guest, BASE + 0x3c);
    CHECK(word(guest, pe) == 0x4550 && word(guest, pe + 52) == BASE, "That is no 32-bit program for 0x400000.");
    uint32_t section = pe + 24 + (word(guest, pe + 20) & 0xffff);
    for (uint32_t left = word(guest, pe + 4) >> 16; left; left--, section += 40)
        copy_in(guest, file, word(guest, section + 20), BASE + word(guest, section + 12), word(guest, section + 16));
    fclose(file);
    link_imports(guest, BASE + word(guest, pe + 128));
    return BASE + word(guest, pe + 40);
}

static void start(struct guest *guest, const VlanMember *member, const char *path, uint32_t argument) {
    *guest = (struct guest){.memory = calloc(1, END - BASE), .heap = HEAP};
    CHECK(guest->memory && uc_open(UC_ARCH_X86, UC_MODE_32, &guest->cpu) == UC_ERR_OK, "Cannot make a CPU.");
    CHECK(uc_mem_map_ptr(guest->cpu, BASE, END - BASE, UC_PROT_ALL, guest->memory) == UC_ERR_OK, "No memory.");
    memset(guest->memory + (GATES - BASE), HLT, EXIT_GATE + 1 - GATES);
    set_reg(guest, UC_X86_REG_EIP, load(guest, path));
    set_word(guest, END - 4, argument);
    set_word(guest, END - 8, EXIT_GATE);
    set_reg(guest, UC_X86_REG_ESP, END - 8);
    VlanGuest callbacks = {guest, 32, read_guest, write_guest, is_writable, allocate, release, wake};
    CHECK(guest->winsock = vlan_attach(member, &callbacks), vlan_error());
}

/* The CPU stands just past a gate. A parked call leaves it there, so that the call can be repeated. */
static void call(struct guest *guest) {
    uint32_t gate = reg(guest, UC_X86_REG_EIP) - 1, stack = reg(guest, UC_X86_REG_ESP);
    if (gate == EXIT_GATE) {
        guest->exit_code = reg(guest, UC_X86_REG_EAX), guest->state = ENDED;
        return;
    }
    VlanOutcome outcome;
    CHECK(vlan_call_from_stack(guest->winsock, THREAD, gate - GATES, stack + 4, &outcome), vlan_error());
    CHECK(outcome.state != VLAN_STATE_CALLBACK, "This emulator cannot call into its guest.");
    guest->state = outcome.state == VLAN_STATE_PARKED ? PARKED : RUNNING;
    if (guest->state == PARKED) return;
    set_reg(guest, UC_X86_REG_EAX, outcome.value);
    set_reg(guest, UC_X86_REG_EIP, word(guest, stack));
    set_reg(guest, UC_X86_REG_ESP, stack + 4 + outcome.stack_bytes);
}

static void step(struct guest *guest) {
    if (guest->state == RUNNING) {
        CHECK(uc_emu_start(guest->cpu, reg(guest, UC_X86_REG_EIP), 0, 0, 0) == UC_ERR_OK, "The guest crashed.");
        guest->state = CALLING;
    }
    if (guest->state == CALLING) call(guest);
    for (VlanEffect effect; vlan_poll(guest->winsock, &effect);)
        if (effect.action == VLAN_ACTION_WAKE && guest->state == PARKED) guest->state = CALLING;
}

int main(int argc, char **argv) {
    char invite[4096];
    CHECK(argc == 2 && fgets(invite, sizeof invite, stdin), "Usage: emulator guest.exe < invite");
    VlanMember *member = vlan_join(&(VlanPlayer){.name = "Unicorn"}, invite);
    CHECK(member, vlan_error());
    CHECK((doorbell = eventfd(0, 0)) >= 0, "Out of descriptors.");
    struct guest guests[GUESTS];
    for (int i = 0; i < GUESTS; i++) start(&guests[i], member, argv[1], i);

    unsigned turns = 0;
    for (int parked = 0, ended = 0; ended < GUESTS; turns++) {
        eventfd_t rings;
        if (parked + ended == GUESTS) eventfd_read(doorbell, &rings);
        parked = ended = 0;
        for (int i = 0; i < GUESTS; i++) {
            step(&guests[i]);
            parked += guests[i].state == PARKED, ended += guests[i].state == ENDED;
            if (guests[i].exit_code) return fprintf(stderr, "Guest %d exited with %u.\n", i, guests[i].exit_code), 1;
        }
    }

    for (int i = 0; i < GUESTS; i++) {
        vlan_detach(guests[i].winsock);
        uc_close(guests[i].cpu);
        free(guests[i].memory);
    }
    for (char *notice; (notice = vlan_next_notice(member)); vlan_free_text(notice)) puts(notice);
    vlan_leave(member);
    printf("Both guests finished, in %u turns.\n", turns);
    return 0;
}
