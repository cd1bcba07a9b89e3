/* Stands for a link to `rondo`, which a wheel cannot hold. The command then sees this program's name. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    char path[PATH_MAX + sizeof "rondo"] = "";
    char *slash = readlink("/proc/self/exe", path, PATH_MAX - 1) > 0 ? strrchr(path, '/') : NULL;
    if (slash && argc > 0) {
        strcpy(slash + 1, "rondo");
        execv(path, argv);
    }
    perror("rondo: cannot run the rondo command beside this one");
    return 127;
}
