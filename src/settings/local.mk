noinst_LIBRARIES += libsettings.a
libsettings_a_SOURCES = src/settings/settings.c src/settings/settings.h
