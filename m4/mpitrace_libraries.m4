# The libraries that mpitrace stands on.

# MPITRACE_RPATH(PREFIX) has the command find a library in the folder that it was linked from,
# whatever modules are loaded later. pkg-config does not name the system's folders.
AC_DEFUN([MPITRACE_RPATH], [
  for mpitrace_flag in $$1_LIBS; do
    AS_CASE([$mpitrace_flag], [-L/*], [$1_LIBS="$$1_LIBS -Wl,-rpath,${mpitrace_flag@%:@-L}"])
  done
])

# MPITRACE_REQUIRE(PREFIX, MODULE, DEBIAN-PACKAGE, RPM-PACKAGE) sets PREFIX_CFLAGS and PREFIX_LIBS.
AC_DEFUN([MPITRACE_REQUIRE], [
  PKG_CHECK_MODULES([$1], [$2], [],
    [MPITRACE_MISSING([$2], [$3], [$4], [put the folder of its .pc file in PKG_CONFIG_PATH])])
  MPITRACE_RPATH([$1])
  MPITRACE_FOUND([$1], [$($PKG_CONFIG --modversion "$2" 2>/dev/null)])
])

# OTF2's own installs have otf2-config. Debian's has only otf2.pc, and another name for the library.
AC_DEFUN([MPITRACE_OTF2], [
  AC_ARG_WITH([otf2], [AS_HELP_STRING([--with-otf2=PREFIX],
    [use the OTF2 under PREFIX (default: that of pkg-config, or else of otf2-config)])])
  AC_ARG_VAR([OTF2_CFLAGS], [C compiler flags for OTF2, in place of any search])
  AC_ARG_VAR([OTF2_LIBS], [linker flags for OTF2, in place of any search])
  AC_MSG_CHECKING([for OTF2])
  mpitrace_config=otf2-config mpitrace_pkg_config=$PKG_CONFIG
  AS_CASE([$with_otf2],
    [no], [AC_MSG_ERROR([OTF2 cannot be left out: give --with-otf2=PREFIX])],
    [yes|""], [with_otf2=],
    [with_otf2=$(realpath -ms -- "$with_otf2")
     mpitrace_config=$with_otf2/bin/otf2-config mpitrace_pkg_config=false
     for mpitrace_folder in lib "lib/$($CC -print-multiarch 2>/dev/null)" lib64; do
       mpitrace_folder=$with_otf2/$mpitrace_folder
       test ! -f "$mpitrace_folder/pkgconfig/otf2.pc" || test -x "$mpitrace_config" ||
         mpitrace_pkg_config="env PKG_CONFIG_PATH=$mpitrace_folder/pkgconfig $PKG_CONFIG"
       test ! -f "$mpitrace_folder/libotf2.so" && test ! -f "$mpitrace_folder/libotf2.a" ||
         mpitrace_otf2_folder=$mpitrace_folder
     done])
  AS_IF([test -n "$OTF2_LIBS"], [],
    [$mpitrace_pkg_config --exists otf2 2>&AS_MESSAGE_LOG_FD],
    [OTF2_CFLAGS=$($mpitrace_pkg_config --cflags otf2) OTF2_LIBS=$($mpitrace_pkg_config --libs otf2)],
    [("$mpitrace_config" --version) >&AS_MESSAGE_LOG_FD 2>&1],
    [OTF2_CFLAGS=$("$mpitrace_config" --cppflags)
     OTF2_LIBS="$("$mpitrace_config" --ldflags) $("$mpitrace_config" --libs)"],
    [test -n "$mpitrace_otf2_folder"],
    [OTF2_CFLAGS=-I$with_otf2/include OTF2_LIBS="-L$mpitrace_otf2_folder -lotf2 -lm"])
  MPITRACE_RPATH([OTF2])

  mpitrace_cppflags=$CPPFLAGS mpitrace_libs=$LIBS
  CPPFLAGS="$OTF2_CFLAGS $CPPFLAGS" LIBS=$OTF2_LIBS
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <otf2/otf2.h>
      _Static_assert(OTF2_VERSION_MAJOR >= 3, "OTF2 is too old");]], [[OTF2_Archive_Close(0);]])],
    [mpitrace_otf2=$($CC $CPPFLAGS -E -dM conftest.$ac_ext |
       sed -n 's/.* OTF2_VERSION "\(.*\)"/\1/p')],
    [mpitrace_otf2=no
     MPITRACE_MISSING([OTF2 3.0 or later${with_otf2:+ under $with_otf2}],
       [libopen-trace-format2-dev], [otf2-devel], [give --with-otf2=PREFIX, which has bin/otf2-config])])
  CPPFLAGS=$mpitrace_cppflags LIBS=$mpitrace_libs
  AC_MSG_RESULT([$mpitrace_otf2])
  MPITRACE_FOUND([OTF2], [$mpitrace_otf2${with_otf2:+ ($with_otf2)}])
])

AC_DEFUN([MPITRACE_LIBRARIES], [
  AS_IF([test -z "$PKG_CONFIG"],
    [MPITRACE_MISSING([pkg-config], [pkg-config], [pkgconf-pkg-config])
     MPITRACE_STOP_IF_MISSING])
  MPITRACE_OTF2
  MPITRACE_REQUIRE([GLIB], [glib-2.0 >= 2.56], [libglib2.0-dev], [glib2-devel])
  # Anything newer is a warning, whichever GLib is at hand.
  GLIB_CFLAGS="$GLIB_CFLAGS -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56"
  GLIB_CFLAGS="$GLIB_CFLAGS -DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56"
  AC_ARG_ENABLE([assertions], [AS_HELP_STRING([--enable-assertions],
    [have the commands check their invariants as they run, as the tests do])])
  AS_IF([test "x$enable_assertions" != xyes], [GLIB_CFLAGS="$GLIB_CFLAGS -DG_DISABLE_ASSERT"])
  MPITRACE_REQUIRE([JANSSON], [jansson], [libjansson-dev], [jansson-devel])
  MPITRACE_REQUIRE([LIBDW], [libdw], [libdw-dev], [elfutils-devel])
  MPITRACE_REQUIRE([XXHASH], [libxxhash >= 0.8], [libxxhash-dev], [xxhash-devel])
  MPITRACE_REQUIRE([ZSTD], [libzstd >= 1.4], [libzstd-dev], [libzstd-devel])
  PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
  AM_CONDITIONAL([HAVE_CMOCKA], [test $have_cmocka = yes])
])

# What turns addresses into names, beside libdw. The C++ runtime is there without its compiler.
AC_DEFUN([MPITRACE_SYMBOLS], [
  MPITRACE_REQUIRE([ZLIB], [zlib], [zlib1g-dev], [zlib-devel])
  mpitrace_libs=$LIBS
  LIBS=-l:libstdc++.so.6
  AC_CHECK_FUNC([__cxa_demangle], [], [MPITRACE_MISSING([libstdc++], [libstdc++6], [libstdc++])])
  LIBDW_CFLAGS="$LIBDW_CFLAGS $ZLIB_CFLAGS" LIBDW_LIBS="$LIBDW_LIBS $ZLIB_LIBS $LIBS"
  LIBS=$mpitrace_libs
])
