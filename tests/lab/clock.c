// A library for LD_PRELOAD that sets a process's wall clock off by the seconds in /home/dev/clock-offset.
// It reads the file at each call, so a journey can make the clock jump.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
  int result = syscall(SYS_clock_gettime, clock, time);
  int file = clock == CLOCK_REALTIME ? open("/home/dev/clock-offset", O_RDONLY | O_CLOEXEC) : -1;
  if (file >= 0) {
    char text[32] = {0};
    if (read(file, text, sizeof text - 1) > 0) time->tv_sec += atol(text);
    close(file);
  }
  return result;
}
