#ifndef TALKMAP_BPF_KERNEL_H
#define TALKMAP_BPF_KERNEL_H

/* The few kernel fields that the programs read. libbpf finds their offsets in the running kernel's BTF. */

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "registers.h"

#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define SOCK_STREAM 1
#define SOCK_DGRAM 2
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define IPPROTO_MPTCP 262
#define EPIPE 32
#define ECONNABORTED 103
#define ECONNRESET 104
#define MSG_PEEK 0x2
#define MSG_ERRQUEUE 0x2000
#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define SHUTDOWN_BOTH 3
#define SOCK_DONE_FLAG 0x2 /* the peer's FIN has come */

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct net {
    struct ns_common ns;
};

struct pid_namespace {
    struct ns_common ns;
};

struct new_utsname {
    char nodename[65];
};

struct uts_namespace {
    struct new_utsname name;
};

struct nsproxy {
    struct uts_namespace *uts_ns;
    struct net *net_ns;
};

struct kernfs_node {
    const char *name;
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup_subsys_state *parent;
};

/* `self` comes first, so a parent's state is the parent. */
struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct inode {
    unsigned short i_mode;
    unsigned long i_ino;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
    unsigned int f_flags;
    struct hlist_head *f_ep;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct fs_struct {
    struct path pwd;
};

struct mm_struct {
    unsigned long arg_start;
    unsigned long arg_end;
    unsigned long env_start;
    unsigned long env_end;
    struct file *exe_file;
};

typedef struct {
    __u32 val;
} kuid_t;

struct cred {
    kuid_t euid;
};

struct hlist_node {
    struct hlist_node *next;
};

struct hlist_head {
    struct hlist_node *first;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct hlist_head tasks[1];
    struct upid numbers[1];
};

struct task_struct {
    unsigned int flags;
    int pid;
    int tgid;
    struct mm_struct *mm;
    struct task_struct *real_parent;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct hlist_node pid_links[1];
    __u64 start_time;
    __u64 self_exec_id;
    const struct cred *cred;
    char comm[16];
    struct fs_struct *fs;
    struct files_struct *files;
    struct nsproxy *nsproxy;
    struct css_set *cgroups;
};

typedef struct {
    struct net *net;
} possible_net_t;

struct in6_addr {
    union {
        __be32 u6_addr32[4];
    } in6_u;
};

struct sock_common {
    __be32 skc_daddr;
    __be32 skc_rcv_saddr;
    __be16 skc_dport;
    __u16 skc_num;
    unsigned short skc_family;
    unsigned char skc_state;
    unsigned long skc_flags;
    possible_net_t skc_net;
    struct in6_addr skc_v6_daddr;
    struct in6_addr skc_v6_rcv_saddr;
};

typedef struct {
    int owned;
} socket_lock_t;

struct sock_cgroup_data {
    struct cgroup *cgroup;
};

struct sk_buff_head {
    struct sk_buff *next;
    __u32 qlen;
};

struct sock {
    struct sock_common __sk_common;
    socket_lock_t sk_lock;
    struct sk_buff_head sk_receive_queue;
    __u16 sk_type;
    __u16 sk_protocol;
    __u8 sk_shutdown;
    int sk_err;
    __u32 sk_ack_backlog;
    __u32 sk_max_ack_backlog;
    struct pid *sk_peer_pid;
    struct socket *sk_socket;
    struct sock_cgroup_data sk_cgrp_data;
};

struct socket {
    struct file *file;
    struct sock *sk;
};

struct inet_sock {
    int mc_index;
    __be16 inet_sport;
};

struct tcp_sock {
    __u32 rcv_nxt;
    __u32 rcv_wup;
    __u32 rcv_wnd;
    __u32 snd_nxt;
    __u32 snd_una;
    __u32 srtt_us;
    __u32 total_retrans;
    __u64 bytes_received;
    __u64 bytes_acked;
    __u64 bytes_sent;
    __u64 tcp_clock_cache;
};

struct mptcp_sock {
    struct sock *first;
};

typedef struct {
    int counter;
} atomic_t;

typedef struct refcount_struct {
    atomic_t refs;
} refcount_t;

struct sockaddr_un {
    char sun_path[108];
};

struct unix_address {
    refcount_t refcnt;
    int len;
    struct sockaddr_un name[1];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

struct sk_buff {
    struct sock *sk;
    char cb[48];
    unsigned int len;
    unsigned int data_len;
    unsigned char *data;
};

struct unix_skb_parms {
    __u32 consumed;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task_file {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
    struct file *file;
};

#pragma clang attribute pop

/* A global function takes no kernel pointer, and the verifier lets none become a number except through memory. */
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 address = 0;

    bpf_probe_read_kernel(&address, sizeof address, &pointer);
    return address;
}

/* Keeps the compiler from checking one copy of a value and using another, which older verifiers can't follow. */
#define pin_value(value) asm volatile("" : "+r"(value))

/* What a callback of `bpf_loop` returns. From clang 18 the verifier can't see that a plain `!` gives 0 or 1. */
static __always_inline long loop_while(long more)
{
    long stop = !more;

    pin_value(stop);
    return stop & 1;
}

/* Whether a length is from 1 to `most`, tested so that a verifier that ignores `!= 0` knows it too. */
static __always_inline bool length_fits(__u64 *length, const __u64 most)
{
    __u64 less = *length - 1;

    pin_value(less);
    if (less >= most)
        return false;
    *length = less + 1;
    return true;
}

#endif
