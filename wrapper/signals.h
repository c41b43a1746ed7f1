#include <stdint.h>
#include <sys/resource.h>

// A set of signals is a uint64_t in which bit n-1 stands for signal n.

// What the process was started with, before the Go runtime changed it.
struct wrapper_start {
	uint64_t ignored, blocked;
	int closed; // bit n: standard stream n was closed
	struct rlimit files;
	int launcher; // in the sidecar, its pid; in itself, 0; else a negated errno
};
extern struct wrapper_start wrapper_start;

char **wrapper_environ(void);
void wrapper_mask(int how, uint64_t signals);
void wrapper_restore(uint64_t ignored);
void wrapper_exec(char **argv, char **env, uint64_t blocked);
void wrapper_catch(uint64_t signals, int fd);
void wrapper_suffer(int sig, int with_group);
int wrapper_fork_witness(int fd, const int *unwanted, int count);
