/* Secrets steer no branch or address (under Valgrind), and leave no residue (without it). */
#include <string.h>
#include <ucontext.h>
#include <valgrind/memcheck.h>

#include "crypto/tests/subjects.h"

enum { JOBS = 70, LONGEST = 1420, CALLS = 4, STACK = 256 << 10 };

static const unsigned counts[] = { 1, 2, 3, 5, 9, 17, JOBS };
static struct aead_job jobs[JOBS];
static struct {
	uint8_t keys[JOBS][AEAD_KEY_LEN + AEAD_SALT_LEN];
	uint8_t packets[JOBS][AEAD_ASSOCIATED_ROOM + LONGEST + AEAD_TAG_LEN + AEAD_SLACK];
} secrets;

static void prepare_jobs(void)
{
	static const uint32_t lengths[] = { LONGEST, 48, 0, 576, 17, 48, 64 };

	random_bytes(&secrets, sizeof(secrets));
	for (unsigned i = 0; i < JOBS; i++) {
		jobs[i] = (struct aead_job){ secrets.packets[i] + AEAD_ASSOCIATED_ROOM,
					     secrets.keys[i < 20 ? i : 0], i,
					     .len = lengths[i % COUNT_OF(lengths)],
					     .associated_len = 12 };
	}
}

static aead_call *call_number(size_t number)
{
	aead_call *calls[CALLS] = { subject->seal, subject->open, subject->seal_salted,
				    subject->open_salted };

	return calls[number];
}

/* Memcheck reports each branch and address that depends on undefined bytes. */
static unsigned leaks_of(aead_call *crypt, unsigned count)
{
	unsigned before = VALGRIND_COUNT_ERRORS;

	prepare_jobs();
	VALGRIND_MAKE_MEM_UNDEFINED(&secrets, sizeof(secrets));
	crypt(jobs, count);
	return VALGRIND_COUNT_ERRORS - before;
}

static void no_branch_or_address_depends_on_a_secret(void **state)
{
	for (size_t i = 0; i < CALLS * COUNT_OF(counts); i++)
		assert_int_equal(leaks_of(call_number(i % CALLS), counts[i / CALLS]), 0);
}

static void seal_and_look_up_the_tag(struct aead_job *batch, unsigned count)
{
	static volatile uint8_t table[256];

	subject->seal(batch, count);
	table[batch->text[batch->len]]++;
}

static void a_planted_leak_is_reported(void **state)
{
	assert_int_not_equal(leaks_of(seal_and_look_up_the_tag, 1), 0);
}

static struct {
	aead_call *crypt;
	unsigned count;
} call;

static uint64_t scratch_registers[9];

/* Leaves the registers on the stack after the call, as a signal would. */
static void make_call(void)
{
	uint8_t registers[32][64];

	call.crypt(jobs, call.count);
	__asm__ volatile(".set place, 0\n\t"
			 ".irp name, rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11\n\t"
			 "mov %%\\name, place + %0\n\t"
			 ".set place, place + 8\n\t"
			 ".endr"
			 : "=m"(scratch_registers));
	if (strcmp(subject->name, "avx2") == 0) {
		__asm__ volatile(".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n\t"
				 "vmovdqu %%ymm\\n, 64 * \\n(%1)\n\t"
				 ".endr"
				 : "=m"(registers)
				 : "r"(registers));
	} else {
		__asm__ volatile(".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n\t"
				 "vmovdqu64 %%zmm\\n, 64 * \\n(%1)\n\t"
				 ".endr\n\t"
				 ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n\t"
				 "vmovdqu64 %%zmm\\n, 64 * \\n(%1)\n\t"
				 ".endr"
				 : "=m"(registers)
				 : "r"(registers));
	}
}

/* Makes the call with fresh secrets, and copies out the stack that it used. */
static void record_stack(const ucontext_t *registers, uint8_t record[STACK])
{
	static _Alignas(64) uint8_t stack[STACK];
	static ucontext_t caller;
	static ucontext_t callee;

	prepare_jobs();
	memset(stack, 0, sizeof(stack));
	callee = *registers;
	callee.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	callee.uc_link = &caller;
	makecontext(&callee, make_call, 0);
	assert_int_equal(swapcontext(&caller, &callee), 0);
	memcpy(stack, scratch_registers, sizeof(scratch_registers)); /* its unused end */
	memcpy(record, stack, sizeof(stack));
}

static void stack_and_registers_keep_no_secret(void **state)
{
	static uint8_t records[2][STACK];
	static ucontext_t registers;

	assert_int_equal(getcontext(&registers), 0);
	for (size_t i = 0; i < CALLS * COUNT_OF(counts); i++) {
		call.crypt = call_number(i % CALLS);
		call.count = counts[i / CALLS];
		record_stack(&registers, records[0]);
		record_stack(&registers, records[1]);
		assert_memory_equal(records[0], records[1], STACK);
	}
}

int main(int argc, char **argv)
{
	const struct CMUnitTest timing[] = {
		cmocka_unit_test(no_branch_or_address_depends_on_a_secret),
		cmocka_unit_test(a_planted_leak_is_reported),
	};
	const struct CMUnitTest residue[] = {
		cmocka_unit_test(stack_and_registers_keep_no_secret),
	};

	if (RUNNING_ON_VALGRIND)
		return test_subject(argv[1], timing, COUNT_OF(timing));
	return test_subject(argv[1], residue, COUNT_OF(residue));
}
