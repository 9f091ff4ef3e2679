/* The test's own process enters the sandbox, and tries what it should refuse. */
#include <errno.h>
#include <fcntl.h>
#include <linux/if_packet.h>
#include <linux/if_tun.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "control/sandbox.h"

#include "base/tests/test.h"

static pthread_barrier_t entered;
static pthread_t earlier_thread;
static int earlier_threads_error;
static struct sigaction sandboxes_handler;

/* cmocka takes SIGSYS for itself before each test. */
static void restore_handler(void)
{
	assert_int_equal(sigaction(SIGSYS, &sandboxes_handler, NULL), 0);
}

static void assert_refused(long result)
{
	assert_int_equal(result, -1);
	assert_int_equal(errno, EPERM);
}

static void *open_socket_later(void *unused)
{
	pthread_barrier_wait(&entered);
	earlier_threads_error = socket(AF_UNIX, SOCK_STREAM, 0) < 0 ? errno : 0;
	return NULL;
}

static int enter(void **state)
{
	struct error error;

	pthread_barrier_init(&entered, NULL, 2);
	return pthread_create(&earlier_thread, NULL, open_socket_later, NULL) ||
	       !sandbox_enter(&error) || sigaction(SIGSYS, NULL, &sandboxes_handler);
}

static void it_holds_for_a_thread_that_began_earlier(void **state)
{
	restore_handler();
	pthread_barrier_wait(&entered);
	pthread_join(earlier_thread, NULL);
	assert_int_equal(earlier_threads_error, EPERM);
}

/* Without the filter, each of these would succeed or fail for another reason. */
static void it_refuses_sockets_programs_and_writing(void **state)
{
	char *const nothing[] = { NULL };

	restore_handler();
	assert_refused(socket(AF_INET, SOCK_DGRAM, 0));
	assert_refused(syscall(SYS_execve, "", nothing, nothing));
	assert_refused(open("/dev/null", O_WRONLY));
	assert_refused(ioctl(-1, TUNSETPERSIST, 1));
	assert_refused(kill(getpid(), 0));
	assert_refused((long)mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void of_socket_options_it_allows_only_memberships(void **state)
{
	restore_handler();
	assert_refused(setsockopt(-1, SOL_PACKET, PACKET_RX_RING, "", 0));
	assert_refused(setsockopt(-1, SOL_PACKET, PACKET_FANOUT, "", 0));
	assert_refused(setsockopt(-1, SOL_SOCKET, PACKET_ADD_MEMBERSHIP, "", 0));
	assert_int_equal(setsockopt(-1, SOL_PACKET, PACKET_ADD_MEMBERSHIP, "", 0), -1);
	assert_int_equal(errno, EBADF);
	assert_int_equal(setsockopt(-1, SOL_PACKET, PACKET_DROP_MEMBERSHIP, "", 0), -1);
	assert_int_equal(errno, EBADF);
}

static void *leave(void *result)
{
	pthread_exit(result);
}

static void a_driver_may_read_files_and_run_threads(void **state)
{
	pthread_t thread;
	void *result;

	assert_int_equal(close(open("/dev/null", O_RDONLY)), 0);
	assert_int_equal(pthread_create(&thread, NULL, leave, &entered), 0);
	assert_int_equal(pthread_join(thread, &result), 0);
	assert_ptr_equal(result, &entered);
}

static void a_refusal_is_logged_once(void **state)
{
	FILE *real = stderr;
	char *log;
	size_t len;

	restore_handler();
	stderr = open_memstream(&log, &len);
	for (int i = 0; i < 2; i++) {
		assert_refused(listen(STDIN_FILENO, 0));
		sandbox_report_refusals();
	}
	assert_int_equal(fclose(stderr), 0);
	stderr = real;

	const char *line = strstr(log, "refused system call 50;");

	assert_true(line && !strstr(line + 1, "refused system call 50;"));
	free(log);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_holds_for_a_thread_that_began_earlier),
		cmocka_unit_test(it_refuses_sockets_programs_and_writing),
		cmocka_unit_test(of_socket_options_it_allows_only_memberships),
		cmocka_unit_test(a_driver_may_read_files_and_run_threads),
		cmocka_unit_test(a_refusal_is_logged_once),
	};

	return cmocka_run_group_tests(tests, enter, NULL);
}
