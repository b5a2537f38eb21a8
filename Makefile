# `make && make install && make installcheck` is PGXS; the other targets are in scripts/tasks.mk.

PG_CONFIG ?= pg_config

SWR_ROOT := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))
SWR_VERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(SWR_ROOT)/swr.control)
swr_files = $(sort $(patsubst $(SWR_ROOT)/%,%,$(wildcard $(addprefix $(SWR_ROOT)/,$(1)))))

.DEFAULT_GOAL := all
include $(SWR_ROOT)/scripts/tasks.mk

# The tasks install PostgreSQL if it is missing, so they must not need PGXS.
ifneq ($(filter-out $(TASKS),$(or $(MAKECMDGOALS),all)),)

# PGXS sets this itself only if PostgreSQL was built out of tree too.
VPATH ?= $(SWR_ROOT)

EXTENSION = swr
MODULE_big = swr
OBJS = $(patsubst %.c,%.o,$(call swr_files,src/*.c src/*/*.c))
DATA = sql/updates/swr--1.0.sql
DATA_built = swr--$(SWR_VERSION).sql swr--1.0--$(SWR_VERSION).sql
EXTRA_CLEAN = $(OBJS:.o=.d)

# libcurl is not linked but loaded when it is needed, under the name that the linker would record.
SWR_LIBCURL := $(or $(shell objdump -p $$(cc -print-file-name=libcurl.so) 2>/dev/null | sed -n 's/^ *SONAME *//p'),libcurl.so.4)

PG_CPPFLAGS = -I$(SWR_ROOT)/src -I$(includedir) -DSWR_VERSION='"$(SWR_VERSION)"' -DSWR_LIBCURL='"$(SWR_LIBCURL)"'
PG_CFLAGS = -std=gnu23 -MMD -MP -fno-semantic-interposition
# Calls within the library are bound when it is built, rather than in each connection that loads it.
SHLIB_LINK = -Wl,-Bsymbolic -pthread -lcrypto -ldl -lm

REGRESS = $(basename $(notdir $(call swr_files,sql/*.sql)))
REGRESS_OPTS = --load-extension=swr --encoding=UTF8 --no-locale
ISOLATION = $(basename $(notdir $(call swr_files,test/specs/*.spec)))
ISOLATION_OPTS = --inputdir=$(SWR_ROOT)/test $(REGRESS_OPTS)

# Nothing here gains from JIT inlining, and bitcode would make clang a build dependency.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PGXS not found: install PostgreSQL's server headers, or set PG_CONFIG)
endif
include $(PGXS)

# A VPATH build starts without the objects' folders.
$(shell mkdir -p $(sort $(dir $(OBJS))))

# The compiler is checked only when it is used, so that `make install` need not name it again.
swr_check_cc = $(if $(shell [ "$$($(CC) -dumpversion | cut -d. -f1)" -ge 16 ] && echo ok),,\
	$(error swr is written in C23 and needs GCC 16 or later, which CC can name))
$(OBJS): override CPPFLAGS += $(swr_check_cc)

$(OBJS): swr.control
-include $(OBJS:.o=.d)

swr--$(SWR_VERSION).sql: $(call swr_files,sql/install/*.sql)
	cat $^ > $@

swr--1.0--$(SWR_VERSION).sql: sql/updates/1.0--$(SWR_VERSION).sql $(call swr_files,sql/install/4[89]*.sql sql/install/[5-9]*.sql)
	cat $^ > $@

endif
