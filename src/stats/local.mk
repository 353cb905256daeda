noinst_LIBRARIES += libstats.a
libstats_a_SOURCES = \
	src/stats/profile.c src/stats/profile.h \
	src/stats/render.c src/stats/render.h
