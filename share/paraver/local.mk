paraverdir = $(pkgdatadir)/paraver
dist_paraver_DATA = \
	share/paraver/connectivity.cfg \
	share/paraver/critical_path.cfg \
	share/paraver/lock_epochs.cfg \
	share/paraver/mpi_profile.cfg \
	share/paraver/mpi_timeline.cfg \
	share/paraver/one_sided_traffic.cfg \
	share/paraver/openshmem_profile.cfg
