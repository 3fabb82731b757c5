# SPDX-License-Identifier: BSD-2-Clause
# The man pages, and what is installed where.

BINDIR     ?= $(PREFIX)/bin
SBINDIR    ?= $(PREFIX)/sbin
UNITDIR    ?= $(PREFIX)/lib/systemd/system
SYSUSERDIR ?= $(PREFIX)/lib/sysusers.d
DATADIR    ?= $(PREFIX)/share
MANDIR     ?= $(DATADIR)/man
DOCDIR     ?= $(DATADIR)/doc/brprof
BASHDIR    ?= $(DATADIR)/bash-completion/completions
ZSHDIR     ?= $(DATADIR)/zsh/site-functions

# The pages are filled from the programs' help. A cross build names programs that run here.
HELP_FROM ?= $(OUT)
AWK       ?= awk
MAN_PAGES := $(patsubst man/%.in,$(OUT)/%,$(wildcard man/*.in))

.PHONY: man install uninstall

man: $(MAN_PAGES)

$(MAN_PAGES): $(OUT)/%: man/%.in man/fill.awk config/brprofd.conf \
		$(call value_files,VERSION SYSCONFDIR DATADIR DOCDIR) \
		$(HELP_FROM)/brprof $(HELP_FROM)/brprofd
	$(RM) $@
	$(AWK) -v programs='$(HELP_FROM)' -v version='$(VERSION)' -v sysconfdir='$(SYSCONFDIR)' \
		-v datadir='$(DATADIR)' -v docdir='$(DOCDIR)' -f man/fill.awk $< > $@

# These pages link to each other, and so keep their relative paths.
MANUAL := README.md CHANGELOG.md CONTRIBUTING.md SECURITY.md $(wildcard docs/*)

CONFIGURATION = $(DESTDIR)$(SYSCONFDIR)/brprof/brprofd.conf
SERVICE       = $(DESTDIR)$(UNITDIR)/brprofd.service

define newline


endef

# One command for each file that is copied as it is: $(call $(1),MODE,SOURCE,DESTINATION).
define each_file
$(call $(1),755,$(OUT)/brprof,$(BINDIR)/brprof)
$(call $(1),755,$(OUT)/brprofd,$(SBINDIR)/brprofd)
$(call $(1),755,$(OUT)/brprofd-upload,$(SBINDIR)/brprofd-upload)
$(call $(1),644,systemd/brprof.sysusers,$(SYSUSERDIR)/brprof.conf)
$(call $(1),644,systemd/brprofd.socket,$(UNITDIR)/brprofd.socket)
$(call $(1),644,completion/brprof.bash,$(BASHDIR)/brprof)
$(call $(1),644,completion/brprof.bash,$(BASHDIR)/brprofd)
$(call $(1),644,completion/brprof.zsh,$(ZSHDIR)/_brprof)
$(foreach page,$(MAN_PAGES),$(newline)\
	$(call $(1),644,$(page),$(MANDIR)/man$(subst .,,$(suffix $(page)))/$(notdir $(page))))
$(foreach path,$(filter-out %/brprofd.conf,$(wildcard config/*)),$(newline)\
	$(call $(1),644,$(path),$(DATADIR)/brprof/$(notdir $(path))))
$(foreach path,$(MANUAL),$(newline)\
	$(call $(1),644,$(path),$(DOCDIR)/$(path)))
endef

copy_file   = install -D -m $(1) $(2) '$(DESTDIR)$(3)'
remove_file = $(RM) '$(DESTDIR)$(3)'

install: all man
	$(call each_file,copy_file)
	sed 's|@SBINDIR@|$(SBINDIR)|' systemd/brprofd.service.in > '$(SERVICE)'
	chmod 644 '$(SERVICE)'
	test -e '$(CONFIGURATION)' || install -D -m 644 config/brprofd.conf '$(CONFIGURATION)'

# An edited configuration stays, and so do the directories that other software shares.
uninstall:
	$(call each_file,remove_file)
	$(RM) '$(SERVICE)'
	if cmp -s config/brprofd.conf '$(CONFIGURATION)'; then $(RM) '$(CONFIGURATION)'; fi
	for directory in '$(DOCDIR)/docs' '$(DOCDIR)' '$(DATADIR)/brprof' '$(SYSCONFDIR)/brprof'; do \
		test ! -d '$(DESTDIR)'"$$directory" || \
			rmdir --ignore-fail-on-non-empty '$(DESTDIR)'"$$directory"; \
	done
