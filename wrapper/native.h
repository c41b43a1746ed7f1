#include <stdint.h>
#include <sys/resource.h>

// A set of signals is a uint64_t in which bit n-1 stands for signal n.
#define BIT(sig) ((uint64_t)1 << ((sig) - 1))
#define EACH_SIGNAL(sig) for (int sig = 1; sig < NSIG && sig <= 64; sig++)

// What the process was started with, before the Go runtime changed it.
struct wrapper_start {
	uint64_t ignored, blocked;
	int closed; // bit n: standard stream n was closed
	struct rlimit files;
};
extern struct wrapper_start wrapper_start;

// The child that a sidecar starts with.
struct wrapper_launcher {
	int pid; // or a negated errno
	int link;
};
extern struct wrapper_launcher wrapper_launcher;

// What the launcher is sent; the arguments, the environment and the filter follow. It answers a
// filter with 0 and the listener, and any failure with its errno, each as an int32_t.
struct wrapper_command {
	uint64_t ignored, blocked;
	struct wrapper_strings { uint32_t count, size; } argv, env; // each string ends in NUL
	uint32_t filter_size, filter_flags, no_new_privs;
	int32_t unwanted; // a descriptor to close
};

void wrapper_fork_launcher(void);
char **wrapper_environ(void);
void wrapper_mask(int how, uint64_t signals);
uint64_t wrapper_take_pending(void);
void wrapper_restore(uint64_t ignored);
void wrapper_exec(char **argv, char **env, uint64_t blocked);
void wrapper_catch(uint64_t signals, int fd);
void wrapper_suffer(int sig, int with_group);
int wrapper_fork_witness(int fd, const int *unwanted, int count);
