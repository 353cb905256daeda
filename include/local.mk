# The Fortran module goes as source, since each compiler has a module format of its own.
include_HEADERS = include/mpitrace.h include/mpitrace.f90
pythonmoduledir = $(pkgdatadir)/python
dist_pythonmodule_DATA = include/mpitrace.py
