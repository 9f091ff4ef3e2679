#include "devices/memif/socket_file.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

enum { TYPE = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, BACKLOG = 8 };

static bool is_stale(const struct sockaddr_un *address)
{
	int probe = socket(AF_UNIX, TYPE, 0);

	if (probe < 0)
		return false;

	bool refused = connect(probe, (const struct sockaddr *)address, sizeof *address) &&
		       errno == ECONNREFUSED;

	close(probe);
	return refused;
}

static bool make_way(const struct sockaddr_un *address, struct error *error)
{
	const char *path = address->sun_path;
	struct stat file;

	if (lstat(path, &file))
		return true; /* bind() will name any cause but absence */
	if (!S_ISSOCK(file.st_mode))
		return fail(error, "%s exists and is not a socket; move it or choose another path",
			    path);
	if (!is_stale(address))
		return fail(error, "%s is in use; stop its program or choose another path", path);
	if (unlink(path))
		return fail(error, "cannot replace the stale socket %s: %m", path);
	return true;
}

int socket_file_listen(const char *path, struct error *error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	size_t length = strlen(path);

	if (!length || length >= sizeof address.sun_path) {
		fail(error, "a socket's path must be 1 to %zu bytes long, not %zu",
		     sizeof address.sun_path - 1, length);
		return -1;
	}
	memcpy(address.sun_path, path, length);
	if (!make_way(&address, error))
		return -1;

	int listener = socket(AF_UNIX, TYPE, 0);

	/* The file takes the socket's mode, so it is never open to others. */
	if (listener >= 0 && !fchmod(listener, S_IRUSR | S_IWUSR) &&
	    !bind(listener, (struct sockaddr *)&address, sizeof address) &&
	    !listen(listener, BACKLOG))
		return listener;

	if (errno == ENOENT || errno == ENOTDIR)
		fail(error, "the folder of %s does not exist; create it or choose another path",
		     path);
	else
		fail(error, "cannot listen on %s (%m); choose another path", path);
	if (listener >= 0)
		close(listener);
	return -1;
}
