# The page is compiled into the command, which then needs no file beside it.
report_scripts = \
	share/report/elements.js \
	share/report/chart.js \
	share/report/packed.js \
	share/report/sheets.js \
	share/report/table.js \
	share/report/tree.js \
	share/report/timeline_data.js \
	share/report/timeline_paint.js \
	share/report/timeline_marks.js \
	share/report/timeline_tips.js \
	share/report/timeline.js \
	share/report/chain.js \
	share/report/matrix.js \
	share/report/rank.js \
	share/report/findings.js \
	share/report/print.js \
	share/report/page.js
report_files = share/report/page.html share/report/style.css share/report/compare.css $(report_scripts)
EXTRA_DIST += $(report_files)
CLEANFILES += report_page.c
nodist_libstats_a_SOURCES += report_page.c

report_page.c: $(report_files)
	$(AM_V_GEN)embed() { \
		echo "const unsigned char report_$$1[] = {"; shift; \
		(cd $(srcdir) && cat "$$@") | od -A n -v -t u1 | sed 's/[0-9][0-9]*/&,/g'; \
		echo "0};"; \
	}; { \
		embed html share/report/page.html; \
		embed style share/report/style.css; \
		embed compare_style share/report/compare.css; \
		embed script $(report_scripts); \
	} >$@.new && mv $@.new $@
