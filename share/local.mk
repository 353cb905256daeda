# What an installation has beside its programs and libraries.
dist_doc_DATA = CHANGELOG.md LICENSE README.md
nobase_doc_DATA = $(wildcard $(srcdir)/docs/*.md $(srcdir)/docs/images/*)

EXTRA_DIST += share/completion.bash share/man/from_help.awk share/man/mpitrace.1.in \
	share/spack/package.py
CLEANFILES += share/mpitrace share/man/mpitrace.1 share/$(PACKAGE_VERSION)

# Bash and Modules find these two by the names that they are installed under.
completiondir = $(datadir)/bash-completion/completions
completion_DATA = share/mpitrace
share/mpitrace: share/completion.bash
	$(AM_V_GEN)cp -f $< $@
modulefiledir = $(datadir)/modulefiles/mpitrace
modulefile_DATA = share/$(PACKAGE_VERSION)
share/$(PACKAGE_VERSION): share/modulefile
	$(AM_V_GEN)cp -f $< $@

if HAVE_MPI
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = share/mpitrace.pc
endif

# The page takes each command's part from its --help, so the command must run here.
if !CROSS_COMPILING
man1_MANS = share/man/mpitrace.1
endif
share/man/mpitrace.1: share/man/mpitrace.1.in share/man/from_help.awk mpitrace$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(AWK) -v version=$(PACKAGE_VERSION) \
		-f $(srcdir)/share/man/from_help.awk $< >$@.new && mv $@.new $@

# Builds for several MPIs share all that this folder installs, so that goes with the last of them.
uninstall:
	for folder in $(filter-out .,$(SUBDIRS)); do $(MAKE) -C $$folder uninstall || exit; done
	$(call remove_empty,$(libdir)/mpitrace)
	set -- '$(DESTDIR)$(libdir)'/mpitrace/*/*/libmpitrace.a && archive='$(DESTDIR)$(libdir)/libmpitrace.a' && \
	if test ! -e "$$1"; then rm -f "$$archive" && $(MAKE) uninstall-am; \
	elif test ! -e "$$archive"; then ln -sfr "$$1" "$$archive"; fi

uninstall-hook:
	$(call remove_empty,$(pkgdatadir))
	$(call remove_empty,$(docdir))
	$(call remove_empty,$(modulefiledir))

remove_empty = test ! -d '$(DESTDIR)$(1)' || find '$(DESTDIR)$(1)' -type d -empty -delete
