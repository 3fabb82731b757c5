# SPDX-License-Identifier: BSD-2-Clause
# The Debian package and the source tarball.

DEB_SOURCE := $(BUILD)/deb/source

# A finished build's directory, whose objects then go into the package with the flags they have.
DEB_OBJECTS ?=

.PHONY: deb dist

# debhelper writes into the tree that it builds and beside it, so it gets a copy.
deb:
	$(RM) -r $(BUILD)/deb
	mkdir -p $(DEB_SOURCE)/build
	cp -a Makefile *.md LICENSE bpf cli completion config daemon debian docs include lib man \
		packaging systemd tests uploader web $(DEB_SOURCE)
	$(if $(DEB_OBJECTS),cd $(DEB_OBJECTS) && \
		cp -a brprof.bpf.o brprof.skel.h lazy_libraries.* bpf cli daemon lib uploader web \
			$(abspath $(DEB_SOURCE))/build)
	sh packaging/complete-debian.sh '$(VERSION)' $(DEB_SOURCE)/debian
	cd $(DEB_SOURCE) && env -u MAKEFLAGS -u MAKELEVEL \
		dpkg-buildpackage --build=binary --no-pre-clean --no-sign
	$(RM) -r $(DEB_SOURCE)
	@ls $(BUILD)/deb/brprof_*.deb

# It holds the last commit, without any change made since.
DIST_NAME = brprof-$(VERSION:%+changed=%)
dist:
	@test -e .git || { echo 'make dist needs a git clone' >&2; exit 1; }
	mkdir -p $(BUILD)
	git archive --prefix=$(DIST_NAME)/ --output=$(BUILD)/$(DIST_NAME).tar.gz HEAD
	@ls $(BUILD)/$(DIST_NAME).tar.gz
