CFLAGS ?= -O2 -Wall -Wextra
VLAN ?= $(shell pkg-config --cflags --libs vlan)
MINGW = i686-w64-mingw32

all: emulator guest.exe

emulator: emulator.c
	$(CC) $(CFLAGS) $< -o $@ $(VLAN) $(shell pkg-config --cflags --libs unicorn)

guest.exe: guest.c guest.def
	$(MINGW)-dlltool -k -d $(word 2,$^) -l imports.a
	$(MINGW)-gcc -O1 -Wall -Wextra -s -nostdlib -e _start $< imports.a -o $@
