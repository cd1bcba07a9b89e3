/* Poses as a system whose pages have 64 KiB: the library gets these functions in place of libc's. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

#define PAGE 65536L

static int removals;

long sysconf(int name) {
    return name == _SC_PAGESIZE ? PAGE : ((long (*)(int))dlsym(RTLD_NEXT, "sysconf"))(name);
}

void *mmap(void *place, size_t bytes, int access, int flags, int file, off_t offset) {
    if (!place) {
        long room = syscall(SYS_mmap, 0L, bytes + PAGE, 0L, (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 0L);
        if (room == -1) return MAP_FAILED;
        place = (void *)((room + PAGE - 1) / PAGE * PAGE), flags |= MAP_FIXED;
    }
    EQUAL(((long)place | offset) % PAGE, 0);
    return (void *)syscall(SYS_mmap, place, bytes, (long)access, (long)flags, (long)file, offset);
}

int mprotect(void *start, size_t bytes, int access) {
    EQUAL((long)start % PAGE, 0);
    return syscall(SYS_mprotect, start, (bytes + PAGE - 1) / PAGE * PAGE, (long)access);
}

int madvise(void *start, size_t bytes, int advice) {
    EQUAL((long)start % PAGE, 0);
    removals += advice == MADV_REMOVE;
    return syscall(SYS_madvise, start, (bytes + PAGE - 1) / PAGE * PAGE, (long)advice);
}

CASE(may_be_larger_than_4_kib) {
    static char other[300000];
    char *blocks[3];
    for (int i = 0; i < LENGTH(blocks); i++) {
        OK(MPI_Alloc_mem(sizeof other, MPI_INFO_NULL, &blocks[i]));
        memset(blocks[i], 1 + i, sizeof other);
    }
    OK(MPI_Free_mem(blocks[1]));
    EQUAL(removals, 1);
    for (int i = 0; i < LENGTH(blocks); i += 2) {
        OK(MPI_Sendrecv(blocks[i], sizeof other, MPI_CHAR, 1 - rank, 0, other, sizeof other, MPI_CHAR,
                        1 - rank, 0, WORLD, MPI_STATUS_IGNORE));
        for (int at = 0; at < LENGTH(other); at++) EQUAL(other[at], 1 + i);
    }
}
