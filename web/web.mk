# SPDX-License-Identifier: BSD-2-Clause
# The page of the HTML report, which is built into the program.

# Without dagre, the report lacks its control-flow graphs and says so.
DAGRE         ?= $(wildcard /usr/share/nodejs/dagre/dist/dagre.min.js)
DAGRE_NOTICES ?= $(wildcard $(patsubst %,/usr/share/doc/node-%/copyright,dagre-layout graphlibrary lodash))

WEB_SCRIPTS := $(filter-out web/main.js,$(sort $(wildcard web/*.js))) web/main.js

$(BUILD)/web/page.html: web/bundle.sh web/page.html web/style.css $(WEB_SCRIPTS) $(DAGRE)
	@mkdir -p $(@D)
	$(if $(DAGRE),,@echo "warning: DAGRE names no dagre.min.js: HTML reports will lack graphs" >&2)
	LIBRARY='$(DAGRE)' NOTICES='LICENSE $(DAGRE_NOTICES)' sh web/bundle.sh $(WEB_SCRIPTS) > $@

$(OUT)/lib/export/html.o: $(BUILD)/web/page.html
$(OUT)/lib/export/html.o: private BASE_FLAGS += -Wa,-I$(BUILD)/web
