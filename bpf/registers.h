#ifndef TALKMAP_BPF_REGISTERS_H
#define TALKMAP_BPF_REGISTERS_H

/* All that differs between x86-64 and arm64: which field of `struct pt_regs` holds what, and the numbers of the system
 * calls. Go has a convention of its own, with the running goroutine in a register. */

#ifdef __TARGET_ARCH_arm64

struct pt_regs {
    unsigned long regs[31];
    unsigned long sp;
    unsigned long orig_x0;
    int syscallno;
} __attribute__((preserve_access_index));

#define CALL_NUMBER syscallno
#define CALL_FIRST orig_x0
#define CALL_SECOND regs[1]
#define CALL_THIRD regs[2]
#define CALL_FOURTH regs[3]

#define C_FIRST regs[0]
#define C_SECOND regs[1]
#define C_FOURTH regs[3]
#define C_FIFTH regs[4]
#define C_RESULT regs[0]
#define RETURN_POPS 0

#define GO_FIRST regs[0]
#define GO_SECOND regs[1]
#define GO_THIRD regs[2]
#define GOROUTINE regs[28]

enum {
    CALL_READ = 63,
    CALL_WRITE = 64,
    CALL_READV = 65,
    CALL_WRITEV = 66,
    CALL_SENDFILE = 71,
    CALL_SPLICE = 76,
    CALL_CONNECT = 203,
    CALL_SENDTO = 206,
    CALL_RECVFROM = 207,
    CALL_SENDMSG = 211,
    CALL_RECVMSG = 212,
    CALL_PREADV2 = 286,
};

#else

struct pt_regs {
    unsigned long r14;
    unsigned long bx;
    unsigned long r10;
    unsigned long r8;
    unsigned long ax;
    unsigned long cx;
    unsigned long dx;
    unsigned long si;
    unsigned long di;
    unsigned long orig_ax;
    unsigned long sp;
} __attribute__((preserve_access_index));

#define CALL_NUMBER orig_ax
#define CALL_FIRST di
#define CALL_SECOND si
#define CALL_THIRD dx
#define CALL_FOURTH r10

#define C_FIRST di
#define C_SECOND si
#define C_FOURTH cx
#define C_FIFTH r8
#define C_RESULT ax
#define RETURN_POPS 8

#define GO_FIRST ax
#define GO_SECOND bx
#define GO_THIRD cx
#define GOROUTINE r14

enum {
    CALL_READ = 0,
    CALL_WRITE = 1,
    CALL_READV = 19,
    CALL_WRITEV = 20,
    CALL_SENDFILE = 40,
    CALL_CONNECT = 42,
    CALL_SENDTO = 44,
    CALL_RECVFROM = 45,
    CALL_SENDMSG = 46,
    CALL_RECVMSG = 47,
    CALL_SPLICE = 275,
    CALL_PREADV2 = 327,
};

#endif

#endif
