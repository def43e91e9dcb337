#include "knowledge/knowledge.h"
#include "logs/driver_lines.h"
#include "unit.h"

#define ASSERTION                                                                                  \
    "C:\\src\\a.cu:15: void ns::f(T *) [with T = int]: block: [1,2,3], thread: [35,0,0] "          \
    "Assertion `i < n && \"x\"` failed.\n"
#define PAGE_FAULT                                                                                 \
    "NVRM: Xid (0000:3B:00): 31, pid=812, name=a b, intr 0. MMU Fault: ENGINE GRAPHICS faulted @ " \
    "0x7fa5_6be00000. Fault is of type FAULT_PDE ACCESS_TYPE_VIRT_READ"

TEST(real_log_of_program_faults_blames_no_hardware) {
    AUTO_CONTENT log = {0};
    map_data("kernel-log-program-faults.txt", &log);
    AUTO_FREE char *text = format_text("%.*s", (int)log.bytes.size, log.bytes.data);
    AUTO_FACTS facts = {0};
    int addresses = 0;
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
        const struct fact *xid = read_xid_line(line, &facts);
        assert_string_equal(fact_text(xid, F_PCI), "0000:00:06.0");
        assert_false(xid_concerns_machine(fact_integer(xid, F_XID)));
        addresses += fact_has(xid, F_ADDRESS);
    }
    assert_int_equal(addresses, 1); /* the other three are meaningless */
}

TEST(page_fault_is_read) {
    AUTO_FACTS facts = {0};
    const struct fact *xid = read_xid_line(PAGE_FAULT, &facts);
    assert_int_equal(fact_integer(xid, F_ADDRESS), 0x7fa56be00000);
    assert_int_equal(fact_integer(xid, F_PID), 812);
    assert_string_equal(fact_text(xid, F_PCI), "0000:3b:00.0");
    assert_string_equal(fact_text(xid, F_PROGRAM), "a b");
    assert_string_equal(fact_text(xid, F_ACCESS), "read");
    xid = read_xid_line("NVRM: Xid (PCI:0000:3b:00): 79, pid='<unknown>', name=<unknown>, gone",
                        &facts);
    assert_int_equal(fact_integer(xid, F_XID), 79);
    assert_false(fact_has(xid, F_PID) || fact_has(xid, F_PROGRAM));
}

TEST(assertion_is_read) {
    AUTO_FACTS facts = {0};
    const struct fact *assertion = read_assertion_line(ASSERTION, &facts);
    uint32_t block[3];
    assert_true(fact_triple(assertion, F_BLOCK, block) && block[2] == 3);
    assert_string_equal(fact_text(assertion, F_FILE), "C:\\src\\a.cu");
    assert_int_equal(fact_integer(assertion, F_LINE), 15);
    assert_string_equal(fact_text(assertion, F_FUNCTION), "void ns::f(T *) [with T = int]");
    assert_string_equal(fact_text(assertion, F_CODE), "i < n && \"x\"");
}

TEST(mangled_lines_give_whole_facts_or_none) {
    static const char *const lines[] = {ASSERTION, PAGE_FAULT, "Killed process 12 (job) total-vm"};
    for (int round = 0; round < 20000; round++) {
        const char *whole = lines[round % COUNT_OF(lines)];
        size_t length = 1 + random_below(strlen(whole));
        AUTO_FREE char *line = memcpy(allocate(length + 1), whole, length);
        for (uint64_t changes = random_below(4); changes > 0; changes--)
            line[random_below(length)] = ":,[] 09`(\xff"[random_below(10)];
        AUTO_FACTS facts = {0};
        const struct fact *xid = read_xid_line(line, &facts);
        const struct fact *assertion = read_assertion_line(line, &facts);
        const struct fact *kill = read_oom_kill_line(line, &facts);
        assert_true(!xid || (fact_has(xid, F_XID) && fact_has(xid, F_PCI)));
        assert_true(!assertion || (fact_has(assertion, F_LINE) && fact_has(assertion, F_THREAD)));
        assert_int_equal(facts.first != NULL, xid || assertion || kill);
    }
}

int run_log_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_log_of_program_faults_blames_no_hardware),
        cmocka_unit_test(page_fault_is_read), cmocka_unit_test(assertion_is_read),
        cmocka_unit_test(mangled_lines_give_whole_facts_or_none)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
