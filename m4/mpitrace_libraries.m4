# The libraries that mpitrace stands on.

# MPITRACE_MISSING(WHAT, DEBIAN-PACKAGE, RPM-PACKAGE)
AC_DEFUN([MPITRACE_MISSING], [
  AC_MSG_ERROR([$1 was not found: install $2 (Debian, Ubuntu) or $3 (Fedora, RHEL)])
])

# MPITRACE_REQUIRE(PREFIX, MODULE, DEBIAN-PACKAGE, RPM-PACKAGE) sets PREFIX_CFLAGS and PREFIX_LIBS.
AC_DEFUN([MPITRACE_REQUIRE], [
  PKG_CHECK_MODULES([$1], [$2], [], [MPITRACE_MISSING([$2], [$3], [$4])])
  MPITRACE_FOUND([$1], [$($PKG_CONFIG --modversion "$2" 2>/dev/null)])
])

AC_DEFUN([MPITRACE_LIBRARIES], [
  MPITRACE_REQUIRE([OTF2], [otf2 >= 3.0], [libopen-trace-format2-dev], [otf2-devel])
  MPITRACE_REQUIRE([GLIB], [glib-2.0 >= 2.56], [libglib2.0-dev], [glib2-devel])
  MPITRACE_REQUIRE([JANSSON], [jansson], [libjansson-dev], [jansson-devel])
  MPITRACE_REQUIRE([LIBDW], [libdw], [libdw-dev], [elfutils-devel])
  MPITRACE_REQUIRE([XXHASH], [libxxhash >= 0.8], [libxxhash-dev], [xxhash-devel])
  PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
  AM_CONDITIONAL([HAVE_CMOCKA], [test $have_cmocka = yes])
])
