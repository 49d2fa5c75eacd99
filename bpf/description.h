#ifndef TALKMAP_BPF_DESCRIPTION_H
#define TALKMAP_BPF_DESCRIPTION_H

/* What names a process. It is copied here because /proc hides most of it from an unprivileged daemon. */

#include "scope.h"

#define MAX_PATH_LEVELS 16
#define MAX_VARIABLES 256

static __always_inline void describe_cgroup(struct process_record *record, struct task_struct *task)
{
    struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

    record->cgroup_levels = 0;
    for (int level = 0; level < PROCESS_CGROUP_LEVELS; level++) {
        struct cgroup *parent = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
        if (!parent)
            break;
        bpf_probe_read_kernel_str(record->cgroup[level], PROCESS_CGROUP_NAME_SIZE, BPF_CORE_READ(cgroup, kn, name));
        record->cgroup_levels = level + 1;
        cgroup = parent;
    }
}

static __always_inline void describe_path(struct path_record *record, struct path *path)
{
    struct dentry *dentry = BPF_CORE_READ(path, dentry);
    struct mount *mount = (void *)((char *)BPF_CORE_READ(path, mnt) - bpf_core_field_offset(struct mount, mnt));

    record->length = 0;
#pragma nounroll
    for (int level = 0; level < MAX_PATH_LEVELS; level++) {
        struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
        /* Through memory, so that the verifier need not follow each sum. */
        __u64 length = *(volatile __u16 *)&record->length;

        if (length >= PROCESS_PATH_SIZE)
            break;
        if (dentry == BPF_CORE_READ(mount, mnt.mnt_root) || dentry == parent) {
            if (mount == BPF_CORE_READ(mount, mnt_parent))
                break;
            dentry = BPF_CORE_READ(mount, mnt_mountpoint);
            mount = BPF_CORE_READ(mount, mnt_parent);
            continue;
        }
        long size =
            bpf_probe_read_kernel_str(record->parts + length, PROCESS_NAME_SIZE, BPF_CORE_READ(dentry, d_name.name));
        if (size <= 0)
            break;
        record->length = length + size;
        dentry = parent;
    }
}

static __always_inline void describe_arguments(struct process_record *record, struct mm_struct *mm)
{
    char *start = (char *)BPF_CORE_READ(mm, arg_start);
    __u64 length = BPF_CORE_READ(mm, arg_end) - (__u64)start;
    char last = 0;

    /* A title that is longer than the arguments were runs on into the environment. */
    bpf_probe_read_user(&last, 1, start + length - 1);
    if (last) {
        long size = bpf_probe_read_user_str(record->arguments, PROCESS_ARGUMENTS_SIZE, start);
        record->arguments_length = size > 0 ? size : 0;
        return;
    }
    pin_value(length);
    if (length > PROCESS_ARGUMENTS_SIZE)
        length = PROCESS_ARGUMENTS_SIZE;
    record->arguments_length = bpf_probe_read_user(record->arguments, length, start) ? 0 : length;
}

/* Copies two variables. `resource_attributes` holds each of the others in turn, and is wiped afterwards. */
static __always_inline void describe_environment(struct process_record *record, struct mm_struct *mm)
{
    volatile __u64 *words = (__u64 *)record->resource_attributes;
    volatile __u64 *found = (__u64 *)record->service_name; /* where each value is */
    __u64 end = BPF_CORE_READ(mm, env_end);

    found[0] = found[1] = 0;
    found[2] = BPF_CORE_READ(mm, env_start);
#pragma nounroll
    for (int index = 0; index < MAX_VARIABLES && found[2] < end; index++) {
        long size = bpf_probe_read_user_str((void *)words, PROCESS_ATTRIBUTES_SIZE, (void *)found[2]);
        if (size <= 0)
            break;
        if (size > 16 && words[0] == *(const __u64 *)"OTEL_SER" && words[1] == *(const __u64 *)"VICE_NAM")
            found[0] = found[2];
        else if (size > 16 && words[0] == *(const __u64 *)"OTEL_RES" && words[1] == *(const __u64 *)"OURCE_AT")
            found[1] = found[2];
        found[2] += size - (size == PROCESS_ATTRIBUTES_SIZE);
    }
    /* A read that fails writes zeros. */
    bpf_probe_read_kernel((void *)words, PROCESS_ATTRIBUTES_SIZE, NULL);
    bpf_probe_read_user_str((void *)words, PROCESS_ATTRIBUTES_SIZE, (void *)found[1]);
    bpf_probe_read_user_str(record->service_name, sizeof record->service_name, (void *)found[0]);
}

static __always_inline void describe_process(struct process_record *record, struct task_struct *task)
{
    struct mm_struct *mm = BPF_CORE_READ(task, mm);
    struct uts_namespace *uts = BPF_CORE_READ(task, nsproxy, uts_ns);

    bpf_core_read_str(record->hostname, PROCESS_NAME_SIZE, &uts->name.nodename);
    describe_arguments(record, mm);
    describe_environment(record, mm);
    describe_path(&record->executable, &BPF_CORE_READ(mm, exe_file)->f_path);
    describe_path(&record->folder, &BPF_CORE_READ(task, fs)->pwd);
    describe_cgroup(record, task);
}

#endif
