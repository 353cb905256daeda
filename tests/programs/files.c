/* MPI-IO on 2 ranks. */
#include "scenario.h"

static MPI_File file;
static int data[16];

static void open_file(const char *path)
{
    CHECK(MPI_File_open(comm, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) == 0);
}

static void blocking(void)
{
    open_file("a \"quoted\" name");
    MPI_File_write_at(file, rank ? 20 : 0, data, 5, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    MPI_Barrier(comm);
    MPI_File_read_at_all(file, 8, data, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_seek(file, -12, MPI_SEEK_END);
    MPI_File_read(file, data, 16, MPI_INT, MPI_STATUS_IGNORE); /* past the end */
    MPI_File_write(file, data, 0, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void nonblocking(void)
{
    MPI_Request requests[2];
    open_file("nonblocking");
    MPI_File_iwrite_at(file, rank ? 32 : 0, data, 3, MPI_INT, &requests[0]);
    MPI_File_iwrite_at(file, rank ? 48 : 16, data, 4, MPI_INT, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_File_iread_at_all(file, rank ? 32 : 0, data, 2, MPI_INT, &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_File_write_at_all_begin(file, rank ? 32 : 0, data, 5, MPI_INT);
    MPI_Barrier(comm);
    MPI_File_write_at_all_end(file, data, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

/* These make MPI call itself the most. */
static void views_and_shared_pointers(void)
{
    MPI_Datatype every_other;
    MPI_Type_vector(4, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    open_file("shared");
    MPI_File_write_ordered(file, data, 2, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write_shared(file, data, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, rank ? 4 : 0, MPI_INT, every_other, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, data, 4, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Type_free(&every_other);
}

static void failures(void)
{
    CHECK(MPI_File_open(comm, "missing", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) != 0);
    CHECK(MPI_File_open(comm, "shared", MPI_MODE_RDONLY, MPI_INFO_NULL, &file) == 0);
    CHECK(MPI_File_write_at(file, 0, data, 1, MPI_INT, MPI_STATUS_IGNORE) != 0);
    MPI_File_close(&file);
    MPI_Barrier(comm);
    if (rank == 0) {
        CHECK(MPI_File_delete("shared", MPI_INFO_NULL) == 0);
        CHECK(MPI_File_delete("shared", MPI_INFO_NULL) != 0);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    PLAY(blocking);
    if (argc == 1) /* the ROMIO in Open MPI 4 crashes in MPI_File_iread_at_all */
        PLAY(nonblocking);
    PLAY(views_and_shared_pointers);
    PLAY(failures);
    return MPI_Finalize();
}
