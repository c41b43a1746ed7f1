// The launcher: the process that becomes the command. It is forked before the sidecar's Go runtime
// starts, and so has nothing of that runtime to start, undo or tear down.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "native.h"

#ifdef __linux__
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#else
#define program_invocation_name getprogname()
#endif

struct wrapper_launcher wrapper_launcher = {.pid = -EINVAL};
static int sidecar;

// fail tells the sidecar errno.
static void fail(int status) {
	int32_t cause = errno;
	(void)!write(sidecar, &cause, sizeof cause);
	_exit(status);
}

static void *receive(size_t size) {
	char *data = malloc(size + 1);
	for (ssize_t have = 0, n; (size_t)have < size; have += n)
		if (!data || (n = read(sidecar, data + have, size - have)) <= 0) _exit(125); // the sidecar has given up
	return data;
}

static char **receive_strings(struct wrapper_strings list) {
	char *text = receive(list.size), **strings = calloc(list.count + 1, sizeof *strings);
	if (!strings) _exit(125);
	for (uint32_t i = 0; i < list.count; i++, text += strlen(text) + 1) strings[i] = text;
	return strings;
}

#ifdef __linux__
static pthread_mutex_t installing = PTHREAD_MUTEX_INITIALIZER;

static void *send_listener(void *listener) {
	pthread_mutex_lock(&installing);
	int32_t no_error = 0;
	union { struct cmsghdr header; char bytes[CMSG_SPACE(sizeof(int))]; } rights = {
		.header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
	memcpy(CMSG_DATA(&rights.header), listener, sizeof(int));
	struct msghdr message = {
		.msg_iov = &(struct iovec){&no_error, sizeof no_error}, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
	if (sendmsg(sidecar, &message, 0) < 0) fail(125);
	return NULL;
}

// install needs a second thread, outside the filter: its own sendmsg would wait for the listener that it carries.
static void install(const struct wrapper_command *command) {
	struct sock_fprog program = {command->filter_size / sizeof(struct sock_filter), receive(command->filter_size)};
	int listener;
	pthread_t sender;
	pthread_mutex_lock(&installing);
	if ((errno = pthread_create(&sender, NULL, send_listener, &listener)) != 0) fail(125);
	wrapper_restore(command->ignored); // only now: the C library takes a signal for itself with its first thread
	if ((command->no_new_privs && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0) ||
	    (listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, command->filter_flags, &program)) < 0)
		fail(125);
	pthread_mutex_unlock(&installing);
	pthread_join(sender, NULL);
	close(listener); // or the exec would wait for ever if the sidecar died
}
#else
static void install(const struct wrapper_command *command) { errno = ENOSYS, fail(125); }
#endif

static void launch(void) {
	struct wrapper_command *command = receive(sizeof *command);
	char **argv = receive_strings(command->argv), **env = receive_strings(command->env);
	close(command->unwanted);
	if (command->filter_size > 0) install(command);
	else wrapper_restore(command->ignored);
	wrapper_exec(argv, env, command->blocked);
	fail(errno == ENOENT ? 127 : errno == ENOSYS ? 125 : 126); // ENOSYS: nobody listens
}

// above_streams moves a descriptor off the standard streams, which the caller may have closed.
static int above_streams(int fd) {
	int moved = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	close(fd);
	return moved;
}

// leave_job takes the sidecar out of the caller's process group. Signals that it got there were meant for
// the command, and may have come before the fork. The outer half sees to job control.
static void leave_job(void) {
	setsid(); // with a pty we lead a session already
	uint64_t early = wrapper_take_pending();
	EACH_SIGNAL(sig) if (early & BIT(sig) && sig != SIGTSTP && sig != SIGCONT) kill(wrapper_launcher.pid, sig);
}

// Every signal is blocked from the start, and in the launcher stays so until it acts as it would on the command.
void wrapper_fork_launcher(void) {
	if (strcmp(program_invocation_name, "audit (supervisor)") != 0) return;
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0 || (wrapper_launcher.link = above_streams(ends[0])) < 0 ||
	    (sidecar = above_streams(ends[1])) < 0 || (wrapper_launcher.pid = fork()) < 0) {
		wrapper_launcher.pid = -errno;
	} else if (wrapper_launcher.pid == 0) {
		close(wrapper_launcher.link);
		launch();
	} else {
		close(sidecar);
		leave_job();
	}
	wrapper_mask(SIG_SETMASK, 0);
}
