// probe reports what a command can learn about its terminal, signals and descriptors.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

extern char **environ;

static void print_size(int sig) {
	struct winsize size;
	ioctl(0, TIOCGWINSZ, &size);
	dprintf(1, "size %d %d %d %d\n", size.ws_row, size.ws_col, size.ws_xpixel, size.ws_ypixel);
}

static void print_signal(int sig) { dprintf(1, "got %s\n", sig == SIGRTMIN ? "RTMIN" : sigabbrev_np(sig)); }

static void leave(int sig) { dprintf(1, "done\n"), _exit(0); }

static struct termios make_raw(void) {
	struct termios old, raw;
	tcgetattr(0, &old);
	raw = old;
	cfmakeraw(&raw);
	tcsetattr(0, TCSANOW, &raw);
	return old;
}

// lines shows each read of the terminal, until the end of input.
static void lines(int fd, int with_poll) {
	char text[256];
	dprintf(1, "ready\n");
	for (ssize_t n = 1; n > 0;) {
		while (with_poll && poll(&(struct pollfd){fd, POLLIN}, 1, -1) < 0) continue;
		n = read(fd, text, sizeof text);
		dprintf(1, "read [%.*s]\n", (int)(n > 0 && text[n - 1] == '\n' ? n - 1 : n > 0 ? n : 0), text);
	}
}

int main(int argc, char **argv) {
	const char *mode = argv[1];
#define MODE(name) else if (strcmp(mode, name) == 0)
	if (argc < 2) return 2;
	MODE("lines") lines(0, 0);
	MODE("polled-lines") lines(0, 1);
	MODE("size") {
		signal(SIGWINCH, print_size);
		print_size(0);
		getchar();
	}
	MODE("echo") { // copies argv[2] bytes
		struct termios old = make_raw();
		dprintf(1, "ready");
		char data[1000];
		for (long left = atol(argv[2]), n; left > 0 && (n = read(0, data, sizeof data)) > 0; left -= n)
			if (write(1, data, n) != n) return 1;
		tcsetattr(0, TCSANOW, &old);
	}
	MODE("editor") { // suspends itself on z, as full-screen programs do
		struct termios old = make_raw();
		dprintf(1, "ready");
		for (char key; read(0, &key, 1) == 1 && key != 'q';) {
			if (key == 'z') {
				tcsetattr(0, TCSANOW, &old);
				kill(0, SIGTSTP);
				make_raw();
			}
			dprintf(1, "key %d;", key);
		}
		tcsetattr(0, TCSANOW, &old);
	}
	MODE("signals") { // the last real-time signal ends it, so any copy of another has come before
		struct sigaction action = {.sa_handler = print_signal};
		sigfillset(&action.sa_mask);
		for (int sig = 1; sig <= SIGRTMIN; sig++)
			if (sig != SIGCHLD) sigaction(sig, &action, NULL);
		action.sa_handler = leave;
		sigaction(SIGRTMAX, &action, NULL);
		dprintf(1, "ready\n");
		for (;;) pause();
	}
	MODE("descriptors") {
		for (int fd = 0; fd < 1024; fd++)
			if (fcntl(fd, F_GETFD) >= 0) dprintf(1, "%d flags=%o tty=%d\n", fd, fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND | O_NONBLOCK), isatty(fd));
	}
	MODE("odd-environment") { // runs the rest with what no shell passes on
		char *odd[] = {"EMPTY=", "BYTES=\xff\xfe", "a.b c=1", "TWICE=1", "TWICE=2", "NO_VALUE", "=x", "TERM=unheard-of", "GOGC=1", NULL, NULL, NULL, NULL};
		odd[9] = getenv("HOME") - 5, odd[10] = getenv("PATH") - 5, odd[11] = getenv("GORACE") - 7;
		execvpe(argv[2], argv + 2, odd);
		return 1;
	}
	MODE("blocking") { // runs the rest with signals blocked
		sigset_t set;
		sigemptyset(&set);
		sigaddset(&set, SIGTERM), sigaddset(&set, SIGUSR1), sigaddset(&set, SIGCHLD), sigaddset(&set, SIGURG);
		sigprocmask(SIG_BLOCK, &set, NULL);
		execvp(argv[2], argv + 2);
		return 1;
	}
	MODE("spawning") // runs the rest as make does, which leaves the C library's own signals ignored
		return posix_spawnp(NULL, argv[2], NULL, NULL, argv + 2, environ) != 0 || wait(NULL) < 0;
	MODE("can-return-keys") return ioctl(0, TIOCSTI, NULL) < 0 && errno != EFAULT;
	MODE("no-tiocsti") { // runs the rest as on a kernel with dev.tty.legacy_tiocsti=0
		struct sock_filter filter[] = {
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
			BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 3),
			BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
			BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TIOCSTI, 0, 1),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EIO),
			BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		};
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){6, filter}) == 0) execvp(argv[2], argv + 2);
		return 1;
	}
	else return 2;
	return 0;
}
