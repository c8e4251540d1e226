# The folder that holds proofrack.h. The default suits this folder's place in an installed tree or a tarball.
PROOFRACK_INCLUDE ?= $(firstword $(wildcard ../../plugin-api/include) ../../../include)
# A source tree of blst. Without it, the system's library is linked.
BLST ?=
BUILD ?= build
CFLAGS ?= -O2

SOURCES = plugin.c quotient.c sums.c
FLAGS = $(CPPFLAGS) $(CFLAGS) -fPIC -fvisibility=hidden
ifeq ($(BLST),)
LDLIBS += -lblst
else
FLAGS += -isystem $(BLST)/bindings
OBJECTS = $(BUILD)/server.o $(BUILD)/assembly.o
endif

# -Bsymbolic keeps the plugin's calls on its own blst, whatever else the process has loaded.
$(BUILD)/libproofrack_example_c.so: $(SOURCES) prover.h $(PROOFRACK_INCLUDE)/proofrack.h $(OBJECTS) | $(BUILD)
	$(CC) -std=c99 -Wall -Wextra -Wpedantic $(FLAGS) -I$(PROOFRACK_INCLUDE) -pthread -shared \
	    -Wl,-Bsymbolic,--no-undefined $(LDFLAGS) -o $@ $(SOURCES) $(OBJECTS) $(LDLIBS)

# A portable blst chooses its instructions when it runs.
$(BUILD)/server.o: $(BLST)/src/server.c | $(BUILD)
	$(CC) $(FLAGS) -fno-builtin -D__BLST_PORTABLE__ -c -o $@ $<

$(BUILD)/assembly.o: $(BLST)/build/assembly.S | $(BUILD)
	$(CC) $(FLAGS) -D__BLST_PORTABLE__ -c -o $@ $<

$(BUILD):
	mkdir -p $@
