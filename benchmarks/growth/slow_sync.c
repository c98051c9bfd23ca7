/* For LD_PRELOAD: each sync takes SYNC_MS milliseconds longer. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static int slowly(long call, int descriptor) {
    usleep(atoi(getenv("SYNC_MS")) * 1000);
    return syscall(call, descriptor);
}

int fsync(int descriptor) { return slowly(SYS_fsync, descriptor); }

int fdatasync(int descriptor) { return slowly(SYS_fdatasync, descriptor); }
