#include "wrappers/terms.h"

enum error_class error_class_of(int code)
{
    int class = code;
    /* Open MPI's own codes are classes. Asking it about one that a callback made up is fatal. */
#ifndef OPEN_MPI
    real.Error_class(code, &class);
#endif
#define AS_CASE(name)    \
    case MPI_ERR_##name: \
        return ERROR_##name;
    switch (class) {
        ERROR_CLASSES(AS_CASE)
    default:
        return code == MPI_SUCCESS ? ERROR_NONE : ERROR_OTHER;
    }
}

enum file_mode file_mode_of(int mode)
{
    return (mode & MPI_MODE_RDONLY ? FILE_READ_ONLY : 0) |
           (mode & MPI_MODE_WRONLY ? FILE_WRITE_ONLY : 0) |
           (mode & MPI_MODE_RDWR ? FILE_READ_WRITE : 0) |
           (mode & MPI_MODE_CREATE ? FILE_CREATE : 0) |
           (mode & MPI_MODE_EXCL ? FILE_EXCLUSIVE : 0) |
           (mode & MPI_MODE_APPEND ? FILE_APPEND : 0) |
           (mode & MPI_MODE_DELETE_ON_CLOSE ? FILE_DELETE_ON_CLOSE : 0) |
           (mode & MPI_MODE_UNIQUE_OPEN ? FILE_UNIQUE_OPEN : 0) |
           (mode & MPI_MODE_SEQUENTIAL ? FILE_SEQUENTIAL : 0);
}

enum whence whence_of(int whence)
{
    return whence == MPI_SEEK_CUR   ? WHENCE_CURRENT
           : whence == MPI_SEEK_END ? WHENCE_END
                                    : WHENCE_SET;
}
