#include "proc/identity/files.h"

#include "proc/identity/cgroup.h"
#include "proc/identity/words.h"
#include "proc/procfs/namespaces.h"
#include "proc/procfs/procfs.h"
#include "proc/procfs/stat.h"

struct slice process_files_arguments(struct process_files *files, uint32_t pid)
{
    return procfs_read(pid, "cmdline", files->arguments, sizeof files->arguments);
}

struct slice process_files_cgroup(struct process_files *files, uint32_t pid)
{
    return cgroup_choose_path(procfs_read(pid, "cgroup", files->cgroups, sizeof files->cgroups));
}

void process_facts_take_variable(struct process_facts *facts, struct slice variable)
{
    struct slice name = words_first(variable, '=');

    if (slice_equals(name, SLICE("OTEL_SERVICE_NAME")))
        facts->service_name = slice_skip(variable, name.length + 1);
    else if (slice_equals(name, SLICE("OTEL_RESOURCE_ATTRIBUTES")))
        facts->resource_attributes = slice_skip(variable, name.length + 1);
}

/* An environment holds secrets, so all but the wanted variables are wiped. */
static void read_environment(struct process_files *files, struct process_facts *facts)
{
    struct words variables = {procfs_read(facts->pid, "environ", files->environment, sizeof files->environment), '\0'};

    for (struct slice variable; words_next(&variables, &variable);) {
        process_facts_take_variable(facts, variable);
        const char *value = variable.data + words_first(variable, '=').length + 1;
        if (value != facts->service_name.data && value != facts->resource_attributes.data)
            explicit_bzero((char *)variable.data, variable.length);
    }
}

bool process_files_facts(struct process_files *files, uint32_t pid, struct process_facts *facts)
{
    struct process_status status;

    *facts = (struct process_facts){.pid = pid};
    facts->arguments = process_files_arguments(files, pid);
    facts->executable_path = procfs_read_link(pid, "exe", files->executable, sizeof files->executable);
    facts->folder_path = procfs_read_link(pid, "cwd", files->folder, sizeof files->folder);
    read_environment(files, facts);
    facts->command = word_without_suffix(procfs_read(pid, "comm", files->command, sizeof files->command), SLICE("\n"));
    facts->cgroup = process_files_cgroup(files, pid);
    if (cgroup_parse(facts->cgroup).container[0])
        facts->hostname = slice_of(uname_of_process(pid, &files->host) ? files->host.nodename : "");
    /* Last, so that a process that went away meanwhile is not named from half its facts. */
    if (!process_status_read(pid, &status))
        return false;
    facts->uid = status.uid;
    return true;
}
