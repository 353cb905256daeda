noinst_LIBRARIES += libsettings.a
libsettings_a_SOURCES = \
	src/settings/nearest.c src/settings/nearest.h \
	src/settings/selection.c src/settings/selection.h \
	src/settings/settings.c src/settings/settings.h
