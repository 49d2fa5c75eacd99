#include "support/policy_world.h"

#include <stdlib.h>

#include "support/unit.h"

static size_t list(void *context, const struct roster_query *query, struct roster_process *processes, size_t size)
{
    struct world *world = context;
    size_t count = 0;

    world->listings++;
    for (const struct world_process *at = world->processes; at < world->processes + world->process_count; at++) {
        if (at->ended || (query->on_map && !at->on_map) || (query->name && strcmp(query->name, at->process.name) != 0))
            continue;
        if (count < size)
            processes[count] = at->process;
        count++;
    }
    return count;
}

static uint64_t resident_bytes(void *context, uint32_t pid)
{
    const struct world *world = context;

    for (size_t index = 0; index < world->process_count; index++) {
        if (world->processes[index].process.pid == pid)
            return world->processes[index].resident_bytes;
    }
    return 0;
}

static double load(void *world)
{
    return ((struct world *)world)->load;
}

static bool start(void *context, const struct policy_firing *firing, uint64_t *start_ns, struct error *error)
{
    struct world *world = context;

    if (world->refuses_tasks)
        return error_set(error, "too many tasks");
    assert_in_range(world->task_count, 0, WORLD_MAX_PROCESSES - 1);
    struct world_task *task = &world->tasks[world->task_count++];
    *task = (struct world_task){.firing = *firing, .second = *start_ns / SECOND_NS - WORLD_FIRST_SECOND};
    snprintf(task->service, sizeof task->service, "%s", firing->service);
    snprintf(task->samplings, sizeof task->samplings, "%s", firing->samplings);
    return true;
}

static bool save(void *context, const char *service, const char *record)
{
    struct world *world = context;

    if (world->refuses_records)
        return false;
    free(world->record);
    world->record = record ? strdup(record) : NULL;
    return true;
}

void world_restart(struct world *world)
{
    struct error error;

    policies_destroy(world->policies);
    world->policies = policies_create(
        &(struct policies_options){.reader = &world->reader, .start = start, .save = save, .context = world}, &error);
    assert_non_null(world->policies);
    if (world->record && !policies_restore(world->policies, slice_of(world->record), &error))
        fail_msg("%s", error.text);
}

int world_create(void **state)
{
    struct world *world = calloc(1, sizeof *world);

    if (!world)
        return -1;
    world->reader = (struct policy_reader){list, load, world, resident_bytes};
    world->second = WORLD_FIRST_SECOND;
    world_restart(world);
    *state = world;
    return 0;
}

int world_destroy(void **state)
{
    struct world *world = *state;

    policies_destroy(world->policies);
    free(world->record);
    free(world->text);
    free(world);
    return 0;
}

enum answer world_put(struct world *world, const char *text, enum policy_source source)
{
    struct error error;
    struct policy *policy = policy_parse("test", slice_of(text), NULL, &error);

    if (!policy)
        fail_msg("%s", error.text);
    return policies_put(world->policies, policy, source, NULL, &error);
}

struct world_process *world_spawn(struct world *world, const char *name)
{
    struct world_process *made = &world->processes[world->process_count++];

    *made = (struct world_process){.process = {.pid = 100 + (uint32_t)world->process_count, .threads = 1, .birth = 7},
                                   .on_map = true};
    snprintf(made->process.name, NAME_SIZE, "%s", name);
    snprintf(made->process.service, NAME_SIZE, "%s", name);
    return made;
}

struct call world_call(const char *uri, int status, uint64_t duration_ms)
{
    return (struct call){.protocol = "http1",
                         .end_ns = duration_ms * MILLISECOND_NS,
                         .answered = status != 0,
                         .error = status >= 500,
                         .http_status = status,
                         .uri = slice_of(uri)};
}

void world_offer(struct world *world, const char *service, struct call call)
{
    struct conversation conversation = {.server.process = &(struct process){.name = service}};

    policies_offer(
        world->policies,
        &(struct call_site){
            .conversation = &conversation, .source_name = "client", .target_name = service, .target_service = service},
        &call);
}

void world_step(struct world *world)
{
    for (struct world_process *at = world->processes; at < world->processes + world->process_count; at++) {
        at->process.cpu_ns += at->cpu_percent * SECOND_NS / 100;
        at->process.read_ns += SECOND_NS;
    }
    policies_add_step(world->policies, &(struct snapshot){.end_ns = ++world->second * SECOND_NS}, &world->counters);
}

void world_pass(struct world *world, unsigned seconds)
{
    while (seconds--) {
        world_step(world);
        policies_evaluate(world->policies);
    }
}

const char *world_json(struct world *world)
{
    size_t length = 0;

    free(world->text);
    struct json_writer writer = {.stream = open_memstream(&world->text, &length)};
    policies_write_all(world->policies, &writer);
    fclose(writer.stream);
    return world->text;
}
