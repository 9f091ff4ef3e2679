#include "control/seccomp.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/memory.h"

/* In instructions. The frame is all those around the rules. */
enum { CONDITION = 3, LONGEST_RULE = 3 + MAX_CONDITIONS * CONDITION, FRAME = 4 };

static void emit(struct sock_fprog *program, uint16_t code, uint32_t operand)
{
	program->filter[program->len++] = (struct sock_filter)BPF_STMT(code, operand);
}

static void load(struct sock_fprog *program, size_t offset)
{
	emit(program, BPF_LD | BPF_W | BPF_ABS, offset);
}

static void branch(struct sock_fprog *program, uint32_t value, uint8_t if_equal, uint8_t if_not)
{
	program->filter[program->len++] =
		(struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, if_equal, if_not);
}

/* Linux does not run the filter at all for a call that it allows whatever the arguments. */
static void add_rule(struct sock_fprog *program, const struct syscall_rule *rule)
{
	unsigned left = 0;

	while (left < MAX_CONDITIONS && rule->conditions[left].mask)
		left++;
	load(program, offsetof(struct seccomp_data, nr));
	branch(program, rule->number, 0, left * CONDITION + 1);
	for (const struct syscall_condition *condition = rule->conditions; left--; condition++) {
		load(program,
		     offsetof(struct seccomp_data, args) + condition->argument * sizeof(uint64_t));
		emit(program, BPF_ALU | BPF_AND | BPF_K, condition->mask);
		branch(program, condition->value, 0, left * CONDITION + 1);
	}
	emit(program, BPF_RET | BPF_K,
	     rule->quiet_error ? SECCOMP_RET_ERRNO | rule->quiet_error : SECCOMP_RET_ALLOW);
}

bool seccomp_install(const struct syscall_rule *rules, size_t count, uint32_t otherwise)
{
	struct sock_fprog program = { .filter = allocate((FRAME + count * LONGEST_RULE) *
							 sizeof *program.filter) };

	load(&program, offsetof(struct seccomp_data, arch));
	branch(&program, AUDIT_ARCH_X86_64, 1, 0);
	emit(&program, BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
	for (size_t i = 0; i < count; i++)
		add_rule(&program, &rules[i]);
	emit(&program, BPF_RET | BPF_K, otherwise);

	bool done =
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
		syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH, &program) == 0;

	free(program.filter);
	return done;
}
