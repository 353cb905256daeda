noinst_LIBRARIES += libsettings.a
libsettings_a_SOURCES = \
	src/settings/c_locale.c src/settings/c_locale.h \
	src/settings/duration.c src/settings/duration.h \
	src/settings/folder_name.c src/settings/folder_name.h \
	src/settings/launchers.c src/settings/launchers.h \
	src/settings/nearest.c src/settings/nearest.h \
	src/settings/selection.c src/settings/selection.h \
	src/settings/settings.c src/settings/settings.h \
	src/settings/size_text.h \
	src/settings/untraced.c src/settings/untraced.h
