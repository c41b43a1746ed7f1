// What Go cannot do: see the process before its runtime starts, learn who sent a signal, take a
// signal's default action, and fork.

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "native.h"

extern char **environ;
struct wrapper_start wrapper_start;

typedef void (*handler)(int);

// swap_handler returns a signal's handler, and sets it unless to is NULL.
static handler swap_handler(int sig, const handler *to) {
#ifdef __linux__
	// The C library refuses to touch its own two signals, yet its posix_spawn leaves them ignored.
	struct { handler handler; uint64_t rest[3]; } new = {to ? *to : SIG_DFL}, old = {SIG_DFL};
	syscall(SYS_rt_sigaction, sig, to ? &new : NULL, &old, sizeof(uint64_t));
	return old.handler;
#else
	struct sigaction new = {.sa_handler = to ? *to : SIG_DFL}, old = {.sa_handler = SIG_DFL};
	sigaction(sig, to ? &new : NULL, &old);
	return old.sa_handler;
#endif
}

static uint64_t to_bits(const sigset_t *set) {
	uint64_t bits = 0;
	EACH_SIGNAL(sig) if (sigismember(set, sig) == 1) bits |= BIT(sig);
	return bits;
}

void wrapper_mask(int how, uint64_t signals) {
	sigset_t set;
	sigemptyset(&set);
	EACH_SIGNAL(sig) if (signals & BIT(sig)) sigaddset(&set, sig);
	pthread_sigmask(how, &set, NULL);
}

__attribute__((constructor)) static void remember_start(void) {
	sigset_t blocked;
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	wrapper_start.blocked = to_bits(&blocked);
	EACH_SIGNAL(sig) if (swap_handler(sig, NULL) == SIG_IGN) wrapper_start.ignored |= BIT(sig);
	for (int fd = 0; fd < 3; fd++)
		if (fcntl(fd, F_GETFD) < 0) wrapper_start.closed |= 1 << fd;
	getrlimit(RLIMIT_NOFILE, &wrapper_start.files);
	wrapper_fork_launcher();
}

char **wrapper_environ(void) { return environ; }

void wrapper_restore(uint64_t ignored) {
	EACH_SIGNAL(sig) swap_handler(sig, &(handler){ignored & BIT(sig) ? SIG_IGN : SIG_DFL});
}

void wrapper_exec(char **argv, char **env, uint64_t blocked) {
	wrapper_mask(SIG_SETMASK, blocked);
	setrlimit(RLIMIT_NOFILE, &wrapper_start.files);
	environ = env;
	execvp(argv[0], argv);
}

static int caught_fd;
static struct sigaction go_action[65];

static void report(int sig, siginfo_t *info, void *context) {
	int fault = sig == SIGSEGV || sig == SIGBUS || sig == SIGFPE || sig == SIGILL || sig == SIGTRAP;
	int from_kernel = info->si_code > 0 && info->si_code != SI_USER;
	if (fault && from_kernel) {
		go_action[sig].sa_sigaction(sig, info, context); // our own crash
		return;
	}
	int saved = errno;
	int32_t caught[2] = {sig, from_kernel ? -1 : info->si_pid};
	(void)!write(caught_fd, caught, sizeof caught);
	errno = saved;
}

void wrapper_catch(uint64_t signals, int fd) {
	struct sigaction action = {.sa_sigaction = report, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
	sigfillset(&action.sa_mask);
	caught_fd = fd;
	EACH_SIGNAL(sig) if (signals & BIT(sig)) sigaction(sig, &action, &go_action[sig]);
	wrapper_mask(SIG_UNBLOCK, signals);
}

void wrapper_suffer(int sig, int with_group) {
	struct sigaction plain = {.sa_handler = SIG_DFL}, old, old_cont;
	// Any thread could catch the SIGCONT that ends a stop, and report it after a later signal.
	sigaction(SIGCONT, &plain, &old_cont);
	int changed = sigaction(sig, &plain, &old) == 0;
	// Ours is pending before the group's is sent, so one SIGCONT undoes both however early it comes.
	wrapper_mask(SIG_BLOCK, BIT(sig));
	raise(sig);
	if (with_group) kill(0, sig);
	wrapper_mask(SIG_UNBLOCK, BIT(sig));
	if (changed) sigaction(sig, &old, NULL);
	sigaction(SIGCONT, &old_cont, NULL); // last, since a second sig may stop us until its handler is back
}

uint64_t wrapper_take_pending(void) {
	sigset_t pending;
	sigpending(&pending);
	uint64_t bits = to_bits(&pending);
	// Ignoring a signal discards it.
	EACH_SIGNAL(sig) if (bits & BIT(sig)) signal(sig, signal(sig, SIG_IGN));
	return bits;
}

// testify answers each byte on fd with the signals that have come since the last one.
static void testify(int fd) {
	for (char question; read(fd, &question, 1) == 1;) {
		uint64_t bits = wrapper_take_pending();
		(void)!write(fd, &bits, sizeof bits);
	}
}

int wrapper_fork_witness(int fd, const int *unwanted, int count) {
	sigset_t all, old;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	pid_t pid = fork();
	if (pid == 0) {
		for (int i = 0; i < count; i++) close(unwanted[i]);
#ifdef __linux__
		prctl(PR_SET_NAME, "signal-witness"); // "killall audit" must not look like a signal to the group
#endif
		testify(fd);
		_exit(0);
	}
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return pid;
}
