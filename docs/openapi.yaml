openapi: 3.0.3
info:
  title: talkmap
  version: "1"
  description: |
    The API of `talkmap serve`. `x-role` names the least role that may use an operation; each of `none`, `metrics`,
    `viewer` and `operator` may do all that those before it may. Every GET also takes HEAD. An empty parameter is the
    same as none, except `dry_run`. An unknown or repeated one is refused, except by `/healthz` and `/metrics`. Later
    releases may add fields. Names, paths, headers and bodies are captured text: never treat them as markup.
  license: {name: Apache-2.0}
servers:
  - url: http://127.0.0.1:7117
security:
  - token: []

paths:
  /healthz:
    get:
      operationId: getHealth
      summary: Whether the daemon can do its job
      description: It answers 503 with the cause while the history can't be written or capture is stalled.
      x-role: none
      security: []
      responses:
        "200":
          description: It can.
          content:
            application/json:
              schema:
                type: object
                required: [status, clients_cut_off]
                properties:
                  status: {type: string, enum: [ok]}
                  clients_cut_off: {type: integer, description: "Since the start, for being too slow, too large or too many."}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Figures for Prometheus
      description: With `--public-metrics` it needs no token.
      x-role: metrics
      responses:
        "200":
          description: Prometheus's text format.
          content:
            text/plain:
              schema: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/nodegraph:
    get:
      operationId: getNodeGraph
      summary: The graph for Grafana's Node Graph panel
      description: |
        `id`, `source` and `target` are the topology's ids. A node's `title` is its name, and its `subtitle` the pid
        with `--per-pid`, else its host name, container or unit. Its figures are of the calls that it served or, if
        nothing connects to it, of those that it made. `mainstat` is calls a second, and `secondarystat` their mean
        latency in ms, or null. A node's `arc__success`, `arc__failed` and `arc__no_calls` sum to 1; all that is in an
        edge's `trouble` counts as failed. The context menu has `detail__calls`, `detail__failed` and
        `detail__bytes`; for a node also `detail__kind` (`process` or `address`) and `detail__figures` (`calls served`
        or `calls made`); and for an edge `detail__protocol`, `detail__port`, `detail__p99`,
        `detail__open_connections` and `detail__trouble` (why it fails, in words).
      x-role: metrics
      parameters:
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
      responses:
        "200":
          description: Each item has the panel's fields, such as `mainstat`, `arc__*` and `detail__*`.
          content:
            application/json:
              schema:
                type: object
                required: [nodes, edges]
                properties:
                  nodes: {type: array, items: {type: object, required: [id, title], additionalProperties: true}}
                  edges: {type: array, items: {type: object, required: [id, source, target], additionalProperties: true}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/whoami:
    get:
      operationId: whoAmI
      summary: The token's role, and the daemon's version
      x-role: viewer
      responses:
        "200":
          description: The role.
          content:
            application/json:
              schema:
                type: object
                required: [role, version]
                properties:
                  role: {type: string, enum: [viewer, operator]}
                  version: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/history:
    get:
      operationId: getHistory
      summary: The span and size of what is stored
      x-role: viewer
      responses:
        "200":
          description: The window is null while nothing is stored.
          content:
            application/json:
              schema:
                type: object
                required: [window, disk_bytes]
                properties:
                  window: {$ref: "#/components/schemas/Window"}
                  disk_bytes: {type: integer}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/topology:
    get:
      operationId: getTopology
      summary: The graph of a window
      description: |
        The default window is the last five minutes up to the last whole second, less any before the first stored step,
        or the whole of a capture file. With `from` alone it ends where the default does. With `to` alone it begins one
        default length before `to`, or before now if that is earlier. It is then widened to whole stored steps, and
        leaves out time that has been deleted or has not come. Series and node graphs choose their windows in the same
        way.
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
      responses:
        "200": {$ref: "#/components/responses/Topology"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/edges/{id}/series:
    get:
      operationId: getSeries
      summary: The figures of an edge or an endpoint over time
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
        - name: step
          in: query
          description: |
            Such as `10s` or `5m`; a bare number is seconds. It is raised to a multiple of the stored steps, and as far
            as 4,000 points need. The default gives at most 300.
          schema: {type: string}
        - name: endpoint
          in: query
          description: |
            Only this endpoint, or else this statement, named as in the topology of the same window: a `{name}` pattern
            and `other` too. The points sum to its figures there. One that was called only at other times gives zeros;
            one that the window folds into another, or that the history lacks, gives 404.
          schema: {type: string}
        - name: statement
          in: query
          description: In place of `endpoint`, for a statement that has an endpoint's name, such as `other`.
          schema: {type: string}
      responses:
        "200":
          description: A point for every step, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [points, window, step_seconds]
                properties:
                  points:
                    type: array
                    items: {oneOf: [{$ref: "#/components/schemas/Point"}, {$ref: "#/components/schemas/EndpointPoint"}]}
                  window: {$ref: "#/components/schemas/Window"}
                  step_seconds: {type: integer}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/samples:
    get:
      operationId: listSamples
      summary: Stored samples, newest first
      description: With no `from` or `to`, that side has no bound.
      x-role: viewer
      parameters:
        - {name: edge, in: query, description: An edge's id., schema: {type: string}}
        - {name: task, in: query, description: A task's id., schema: {type: string}}
        - name: reason
          in: query
          description: "`5xx` also finds `aborted`, `abandoned` and `login`."
          schema: {$ref: "#/components/schemas/Reason"}
        - name: kind
          in: query
          description: |
            What the call was, whichever rule kept it. `5xx` is any protocol's error, and also finds `aborted`,
            `abandoned` and `login`. `slow` is an answer after 250 ms or more, or a call that was kept as `slow`. A page
            ends once 64 MiB of samples have been searched, so it may be empty and have a `next`.
          schema: {type: string, enum: [5xx, 4xx, slow, unanswered, aborted, abandoned, login]}
        - name: distinct
          in: query
          description: Of a call that several tasks or the daemon's rules kept, list only the fullest copy.
          schema: {type: boolean, default: false}
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
        - name: limit
          in: query
          description: A page holds at most 1,000, and ends with the sample that passes 4 MiB.
          schema: {type: integer, minimum: 1, default: 100}
        - {name: cursor, in: query, description: The `next` of the page before., schema: {type: string}}
      responses:
        "200":
          description: One page. `next` is null on the last.
          content:
            application/json:
              schema:
                type: object
                required: [samples, next]
                properties:
                  samples: {type: array, items: {$ref: "#/components/schemas/Sample"}}
                  next: {type: string, nullable: true}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/samples/{id}:
    get:
      operationId: getSample
      summary: One sample
      description: |
        The history keeps no HTTP version, address or scheme. So a stored sample's HAR has an empty `httpVersion`, no
        `serverIPAddress`, and a URL made of `http` and the Host header.
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/Id"
        - {name: format, in: query, schema: {type: string, enum: [json, har], default: json}}
      responses:
        "200":
          description: The sample, or an HTTP Archive 1.2 of it as an attachment.
          content:
            application/json:
              schema:
                oneOf:
                  - $ref: "#/components/schemas/Sample"
                  - $ref: "#/components/schemas/Har"
        default: {$ref: "#/components/responses/Error"}
  /api/v1/traces:
    get:
      operationId: listTraces
      summary: Stored traces, newest first
      description: Each entry is one tree. Several have one `trace_id` if their requests carried it.
      x-role: viewer
      parameters:
        - {name: task, in: query, description: The id of a task that selected one of its calls., schema: {type: string}}
        - {name: service, in: query, description: A service or name at either end of any call., schema: {type: string}}
        - {name: edge, in: query, description: The id of any call's edge., schema: {type: string}}
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
        - {name: limit, in: query, description: "At most 1,000.", schema: {type: integer, minimum: 1, default: 100}}
        - {name: cursor, in: query, description: The `next` of the page before., schema: {type: string}}
        - name: after
          in: query
          description: Those with a greater `number`, the lowest first. It is for following, and takes no `cursor`.
          schema: {type: integer, minimum: 0}
      responses:
        "200":
          description: One page. `next` is null on the last.
          content:
            application/json:
              schema:
                type: object
                required: [traces, next, last_number]
                properties:
                  traces: {type: array, items: {$ref: "#/components/schemas/TraceSummary"}}
                  next: {type: string, nullable: true}
                  last_number: {type: integer, description: "The greatest that is stored, whatever the filters."}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/traces/{id}:
    get:
      operationId: getTrace
      summary: One trace
      description: It has a root for each tree with this id, the newest first, up to 1,000 spans or 4 MiB.
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/Id"
        - {name: number, in: query, description: Only this tree., schema: {type: integer}}
      responses:
        "200":
          description: The trace.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Trace"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/traces/{id}/spans/{span}/profile:
    get:
      operationId: getSpanProfile
      summary: The wall time of the thread that served a span
      description: A span that is `profiled` has it once its TRACE task has ended. Any other answers 404.
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/Id"
        - {name: span, in: path, required: true, schema: {type: string}}
        - $ref: "#/components/parameters/Format"
        - $ref: "#/components/parameters/By"
        - name: children
          in: query
          description: "`exclude` leaves out the time in which one of its calls was under way."
          schema: {type: string, enum: [include, exclude], default: include}
      responses:
        "200": {$ref: "#/components/responses/Profile"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/tasks:
    get:
      operationId: listTasks
      summary: Every task, newest first
      x-role: viewer
      responses:
        "200":
          description: The tasks.
          content:
            application/json:
              schema:
                type: object
                required: [tasks]
                properties:
                  tasks: {type: array, items: {$ref: "#/components/schemas/Task"}}
        default: {$ref: "#/components/responses/Error"}
    post:
      operationId: startTask
      summary: Start or schedule a task
      description: |
        Once this has answered, the very next call belongs to the task, or its profile is recording or has `failed`. A
        call that was already under way counts, but its sample may lack the request.
      x-role: operator
      parameters:
        - name: dry_run
          in: query
          description: Check the task, the limits, and whether its target can have such a profile, and create nothing.
          schema: {type: boolean, default: false}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewTask"}
      responses:
        "200":
          description: A dry run found no fault.
          content:
            application/json:
              schema:
                type: object
                required: [valid]
                properties:
                  valid: {type: boolean, enum: [true]}
                  warning: {type: string, description: "With `allow_absent`, if the service is not running."}
        "201": {$ref: "#/components/responses/Task"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/tasks/{id}:
    get:
      operationId: getTask
      summary: One task
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/Id"
      responses:
        "200": {$ref: "#/components/responses/Task"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/tasks/{id}/stop:
    post:
      operationId: stopTask
      summary: Stop a task
      description: |
        Once this has answered, the task holds every call that ended before it and no later one, or its profile is
        stored. Stopping a task that has ended changes nothing.
      x-role: operator
      parameters:
        - $ref: "#/components/parameters/Id"
      responses:
        "200": {$ref: "#/components/responses/Task"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/tasks/{id}/topology:
    get:
      operationId: getTaskTopology
      summary: The graph that a task has seen so far
      description: |
        It reaches up to the last whole second. The first calls on a connection that is older than the daemon show
        later, once their pairing is proven. For a task with a `pid` it has all the edges of that process's node, unless
        the daemon runs with `--per-pid`.
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/Id"
      responses:
        "200": {$ref: "#/components/responses/Topology"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/tasks/{id}/profile:
    get:
      operationId: getTaskProfile
      summary: A profile of a task that has ended
      description: |
        A task that is scheduled or running answers 409, a NETWORK task 400, and one that ended with no profile 404. A
        `base` must be of the same type. A flame graph is served in a sandbox, with no access to the page's token or to
        the network.
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/Format"
        - $ref: "#/components/parameters/By"
        - $ref: "#/components/parameters/Pid"
        - {name: base, in: query, description: The id of a task to compare with., schema: {type: string}}
        - {name: event, in: query, description: One of its `events`; by default the first., schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Profile"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/profile-offers:
    get:
      operationId: listProfileOffers
      summary: Which profile tasks a service or a process can have
      description: It reads only /proc and files, of a service's first 16 processes, so a task may still fail.
      x-role: operator
      parameters:
        - {name: service, in: query, description: A service or a name., schema: {type: string}}
        - {name: pid, in: query, description: Or one process., schema: {type: integer}}
      responses:
        "200":
          description: One for each type and event.
          content:
            application/json:
              schema:
                type: object
                required: [offers]
                properties:
                  offers:
                    type: array
                    items:
                      type: object
                      required: [type, event, reason]
                      properties:
                        type: {$ref: "#/components/schemas/TaskType"}
                        event: {type: string, nullable: true}
                        reason: {type: string, nullable: true, description: Why it does not apply; null if it does.}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/profiles:
    get:
      operationId: listProfiles
      summary: The services and versions that have always-on profiles
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
      responses:
        "200":
          description: By service, and then oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [every_ms, services]
                properties:
                  every_ms: {type: integer, nullable: true, description: Null without `--profile-every`.}
                  services: {type: array, items: {$ref: "#/components/schemas/ProfiledService"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/profiles/{service}:
    get:
      operationId: getServiceProfile
      summary: The sum of a service's always-on profiles, by default of all
      description: |
        A process's name selects too. A window takes in every recording that it overlaps, and one with none answers 404. Any of the `base_` parameters
        asks for a comparison. A recording covers many services, and its `lost` and `cut` are shared among them in
        proportion to their stacks, rounded up.
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/Service"
        - $ref: "#/components/parameters/From"
        - $ref: "#/components/parameters/To"
        - {name: version, in: query, description: The executable's build id., schema: {type: string}}
        - $ref: "#/components/parameters/Format"
        - $ref: "#/components/parameters/By"
        - $ref: "#/components/parameters/Pid"
        - {name: base_from, in: query, description: The start of a window to compare with., schema: {type: string}}
        - {name: base_to, in: query, description: Its end., schema: {type: string}}
        - {name: base_version, in: query, description: A version to compare with., schema: {type: string}}
        - {name: event, in: query, description: One of a version's `events`; by default CPU., schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Profile"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/policies:
    get:
      operationId: listPolicies
      summary: Every policy, by service
      x-role: viewer
      responses:
        "200":
          description: The policies.
          content:
            application/json:
              schema:
                type: object
                required: [policies]
                properties:
                  policies: {type: array, items: {$ref: "#/components/schemas/Policy"}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/policies/{service}:
    get:
      operationId: getPolicy
      summary: One policy
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/Service"
      responses:
        "200": {$ref: "#/components/responses/Policy"}
        default: {$ref: "#/components/responses/Error"}
    put:
      operationId: savePolicy
      summary: Replace a service's policy whole
      description: This clears the policy's matches, and keeps its counts and silences. Deleting clears those too.
      x-role: operator
      parameters:
        - $ref: "#/components/parameters/Service"
        - {name: dry_run, in: query, description: Answer but change nothing., schema: {type: boolean, default: false}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewPolicy"}
          application/yaml:
            schema: {$ref: "#/components/schemas/NewPolicy"}
      responses:
        "200": {$ref: "#/components/responses/Policy"}
        default: {$ref: "#/components/responses/Error"}
    delete:
      operationId: deletePolicy
      summary: Delete a policy; tasks that it started run on
      x-role: operator
      parameters:
        - $ref: "#/components/parameters/Service"
      responses:
        "200":
          description: It is deleted.
          content:
            application/json:
              schema:
                type: object
                required: [deleted]
                properties:
                  deleted: {type: string, description: The service.}
        default: {$ref: "#/components/responses/Error"}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: The contents of `metrics.token`, `viewer.token` or `operator.token` in the data folder.

  parameters:
    Id: {name: id, in: path, required: true, schema: {type: string}}
    Service:
      name: service
      in: path
      required: true
      schema: {type: string}
      description: A node's name, percent-encoded, or for a policy `*`. It may hold a slash.
    Format:
      name: format
      in: query
      description: A comparison needs `svg` or `tree`.
      schema: {type: string, enum: [json, svg, tree, folded, pprof], default: json}
    By:
      name: by
      in: query
      description: The default is `count` for CPU and for counts of goroutines or threads, and else the event's amount.
      schema: {type: string, enum: [count, duration, bytes]}
    Pid: {name: pid, in: query, description: Only this process; in a base too if it has any of it., schema: {type: integer}}
    From:
      name: from
      in: query
      description: RFC 3339, epoch milliseconds, `now`, or a time ago such as `-1h30m`. In a capture file, now is its end.
      schema: {type: string}
    To: {name: to, in: query, description: As `from`; not included., schema: {type: string}}

  responses:
    Error:
      description: |
        400: a bad request. 401: no valid token, whether or not the route exists. 403: the wrong role. 404: no such
        route or id. 405: the wrong method; `Allow` names the right ones. 409: too many active tasks or policies, or a
        profile that is yet to come. 413: a body over 1 MiB. 503: the history is failing, the daemon is stopping, or
        memory is short. A request that is not valid HTTP, or whose head is too long (414 or 431), gets a fixed HTML
        answer instead.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: {type: string, description: The cause.}
    Topology:
      description: What `talkmap map --format json` prints.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Topology"}
    Task:
      description: The task.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Task"}
    Profile:
      description: In the format that was asked for.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Profile"}
        image/svg+xml:
          schema: {type: string}
        text/plain:
          schema: {type: string}
        application/octet-stream:
          schema: {type: string, format: binary}
    Policy:
      description: The policy, and what it is doing.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Policy"}

  schemas:
    Window:
      type: object
      nullable: true
      description: What an answer really covers, in UTC.
      required: [start, end, seconds]
      properties:
        start: {type: string, format: date-time}
        end: {type: string, format: date-time}
        seconds: {type: number}
        watched_seconds:
          type: number
          description: |
            The part for which figures were captured and kept; rates are over this. It leaves out time when the daemon
            was down, when it fell so far behind that a second or more of events was lost, and whose steps are not on
            disk. A profile's window doesn't have it.
    Latency:
      type: object
      nullable: true
      description: |
        Milliseconds from a request's first byte to its response's last, or in `connect_ms` from the first SYN to the
        established connection; null if there was none. `min`, `mean` and `max` are exact. Percentiles are by nearest
        rank, and within 1.6% from a microsecond to 39 hours.
      required: [min, mean, p50, p75, p90, p95, p99, max]
      properties:
        min: {type: number}
        mean: {type: number}
        p50: {type: number}
        p75: {type: number}
        p90: {type: number}
        p95: {type: number}
        p99: {type: number}
        max: {type: number}
    Counts:
      type: object
      additionalProperties: {type: integer}
    Topology:
      type: object
      description: |
        `schema` is 1. Invalid UTF-8 becomes U+FFFD. An id has at most 28 letters, digits and dashes. It is derived from
        what the thing is, so it is the same in the next run and after a restart.
      required: [schema, window, capture, nodes, edges]
      properties:
        schema: {type: integer}
        window: {$ref: "#/components/schemas/Window"}
        capture:
          type: object
          description: |
            `limits_hit` counts how often each limit was reached. The figures are exact when it, `lost_events`, `gaps`
            and `unseen` are zero or empty.
          required: [backend, lost_events, gaps, limits_hit, unseen]
          properties:
            backend: {type: string, description: "`ebpf`, `pcap` or `file`."}
            lost_events: {type: integer, description: Packets or records that the kernel dropped.}
            gaps:
              type: integer
              description: |
                Stretches of a stream that a parser needed and didn't get. Bytes that are skipped on purpose, or lost on
                a connection that is not parsed, are no gap.
            limits_hit: {$ref: "#/components/schemas/Counts"}
            limit_notes:
              type: object
              additionalProperties: {type: string}
              description: What each limit that was reached means; left out if there are none.
            unseen: {type: array, items: {type: string}, description: What this capture can't see.}
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        edges: {type: array, items: {$ref: "#/components/schemas/Edge"}}
    Node:
      type: object
      description: |
        `user`, `unit`, `container` and `pod_uid` are the user, systemd service, container id and Kubernetes pod of the
        process seen last. Each is left out where unknown.
      required: [id, kind, name, service]
      properties:
        id:
          type: string
          description: |
            Of a process, derived from its name and its container or unit; with `--per-pid` it ends in `-PID`. Of an
            address, derived from its name and `netns`. The node that takes what is past a cap has the id and name
            `other`.
        kind: {type: string, enum: [process, address]}
        name:
          type: string
          description: |
            Of a process, the program or an interpreter's script, module or jar. Of an address, `ip` for a caller and
            `ip:port` for a callee. An unowned end of a Unix socket has the socket's path if it is the callee, else
            `unknown`.
        service: {type: string, description: What its team calls it; `name` unless something says more.}
        hostname: {type: string, description: "The latest from a watched DNS answer or TLS hello. Prefer an edge's."}
        cpu_percent:
          type: number
          nullable: true
          description: Of a process node, its processes' mean use of one core. Null where the daemon did not measure it.
        resident_bytes: {type: integer, nullable: true, description: Their memory at the last measurement; null likewise.}
        pids:
          type: array
          items: {type: integer}
          description: Up to 256, rising. In a sum of history, a node with more keeps those of the last step.
        pids_truncated: {type: boolean, description: True if there were more.}
        user: {type: string}
        unit: {type: string}
        container: {type: string}
        pod_uid: {type: string}
        netns:
          type: integer
          description: |
            The network namespace's inode, for a loopback, link-local or wildcard address or an abstract socket. These
            are a separate node in each namespace.
    Edge:
      type: object
      description: |
        `status` counts calls by the protocol's own code, which for gRPC is the HTTP status, and sums to `calls`.
        `grpc_status` counts gRPC calls by their code or `unknown`, and is left out if there are none.
      required: [id, source, target, transport, protocol, tls, connections, open_connections, failed_connects,
                 retransmits, rtt_ms, calls, calls_per_second, errors, unanswered, one_way, status, latency_ms, request_bytes,
                 response_bytes, endpoints, trouble, slow_connects, connect_ms, resets, refused_logins, aborted, abandoned,
                 waiting]
      properties:
        id: {type: string, description: "Derived from its nodes' ids, its transport, and its port or path."}
        source: {type: string, description: The caller's node.}
        target: {type: string, description: The callee's node.}
        hostname: {type: string, description: The name under which this caller knows a callee that is an address.}
        transport: {type: string, enum: [tcp, udp, unix]}
        port: {type: integer, description: The callee's; 0 where many were merged at a cap.}
        path:
          type: string
          description: Of a Unix socket, in place of `port`. It is `@name` if abstract, and empty if unnamed or merged.
        protocol:
          type: string
          description: |
            The one with most calls, else most bytes. `tls` is traffic that was not read, and `unknown` is traffic that
            no parser recognised.
        tls:
          type: boolean
          description: Some traffic was encrypted. Where `--tls` read it, `protocol` is the inner one.
        tls_unread:
          type: string
          description: |
            Why `--tls` could not read it: the callee's reason if neither end is probed. It is left out if the edge has
            calls or unanswered requests.
        trouble:
          type: array
          description: Why the edge is marked failing, in this order. Empty if it is healthy.
          items:
            type: string
            enum: [errors, unanswered, failed_connects, abandoned, refused_logins, slow_connects, waiting]
        connections: {type: integer, description: Established in the window.}
        open_connections: {type: integer, description: Open at the window's end.}
        failed_connects: {type: integer, description: Refused or timed out.}
        slow_connects: {type: integer, description: Connections whose SYN had to be repeated.}
        connect_ms: {$ref: "#/components/schemas/Latency"}
        resets: {type: integer, description: Connections that a reset ended.}
        refused_logins: {type: integer, description: Logins that a database or broker refused. They are not calls.}
        login_error: {type: string, description: What the server said of the latest; left out if there is none.}
        retransmits: {type: integer, description: Segments sent again.}
        rtt_ms: {type: number, nullable: true, description: The mean round trip; null where unknown.}
        calls:
          type: integer
          description: Requests whose final response began. One counts when its response ends, or when the run does.
        calls_per_second: {type: number, description: Over the window's `watched_seconds`; 0 if that is 0.}
        errors: {type: integer, description: "Calls that failed, by their protocol's rule."}
        errors_may_be_missing:
          type: boolean
          description: Some calls' statuses could not be read, as on an HTTP/2 connection older than the capture.
        aborted:
          type: integer
          description: Calls whose callee closed or reset before the response's declared end. They are in `errors` too.
        abandoned:
          type: integer
          description: Calls whose caller had given up before the response began. They are not in `errors`.
        waiting:
          type: integer
          description: Requests that have waited 5 s or more at the window's end, beyond any wait that they asked for.
        failures_begun:
          type: integer
          description: With `--traces`, failed requests none of whose own calls failed. Both are left out if both are 0.
        failures_passed_on: {type: integer, description: The other failed requests.}
        one_way: {type: integer, description: Messages that get no reply by design. They are neither calls nor unanswered.}
        unanswered:
          type: integer
          description: |
            Requests that got nothing before their connection ended, or within `--request-timeout` of their last byte.
            They are neither calls nor errors.
        status: {$ref: "#/components/schemas/Counts"}
        grpc_status: {$ref: "#/components/schemas/Counts"}
        latency_ms: {$ref: "#/components/schemas/Latency"}
        request_bytes:
          type: integer
          description: |
            Transport payload from the caller, with heads and without retransmissions. For TLS, the encrypted bytes.
        response_bytes: {type: integer, description: The same from the callee.}
        endpoints:
          type: array
          description: Busiest first. Their calls sum to the edge's.
          items: {$ref: "#/components/schemas/Endpoint"}
        statements:
          type: array
          description: Its SQL queries and changes of rows, by their text without literals. Left out if there are none.
          items: {$ref: "#/components/schemas/Endpoint"}
    Endpoint:
      type: object
      required: [name, calls, errors, latency_ms]
      properties:
        name: {type: string}
        calls: {type: integer}
        errors: {type: integer}
        one_way: {type: integer, description: Kafka's and AMQP's messages that get no reply. Left out if there are none.}
        latency_ms: {$ref: "#/components/schemas/Latency"}
        calls_out:
          type: array
          description: With `--traces`, what it calls while it serves a request, the most time first.
          items:
            type: object
            required: [edge, endpoint, per_call, time_share]
            properties:
              edge: {type: string, description: This and `endpoint` are `other` for those past the cap.}
              endpoint: {type: string}
              per_call: {type: number}
              time_share: {type: number, description: From 0 to 1.}
    Point:
      type: object
      description: |
        One step of an edge, with the meanings that `Edge` gives. A step with no traffic is a point of zeros, and so is
        one that was not watched.
      required: [time, watched, watched_seconds, calls, calls_per_second, errors, aborted, abandoned, unanswered, waiting,
                 one_way, latency_ms, request_bytes, response_bytes, connections, failed_connects, slow_connects,
                 connect_ms, resets, refused_logins]
      properties:
        time: {type: string, format: date-time, description: The step's start.}
        watched: {type: boolean, description: False if no part of the step was watched.}
        watched_seconds: {type: number}
        calls: {type: integer}
        calls_per_second: {type: number, description: Over `watched_seconds`.}
        errors: {type: integer}
        aborted: {type: integer}
        abandoned: {type: integer}
        waiting: {type: integer, description: At the step's end.}
        unanswered: {type: integer}
        one_way: {type: integer}
        latency_ms: {$ref: "#/components/schemas/Latency"}
        request_bytes: {type: integer}
        response_bytes: {type: integer}
        connections: {type: integer}
        failed_connects: {type: integer}
        slow_connects: {type: integer}
        connect_ms: {$ref: "#/components/schemas/Latency"}
        resets: {type: integer}
        refused_logins: {type: integer}
    EndpointPoint:
      type: object
      description: A `Point` with only the figures that an endpoint has.
      required: [time, watched, watched_seconds, calls, calls_per_second, errors, latency_ms]
      additionalProperties: false
      properties:
        time: {type: string, format: date-time}
        watched: {type: boolean}
        watched_seconds: {type: number}
        calls: {type: integer}
        calls_per_second: {type: number}
        errors: {type: integer}
        latency_ms: {$ref: "#/components/schemas/Latency"}
    Reason:
      type: string
      description: |
        The first of these that holds for the rule. `unanswered`: there was no answer, and the rule has `when_5xx` or no
        condition. `login`, `abandoned` and `aborted`: a refused login or such a call, likewise. `5xx`: any protocol's
        error, with `when_5xx`. `4xx`: with `when_4xx`. `slow`: the call was answered and took at least `min_duration`.
        `uri`: the rule has no condition.
      enum: [5xx, 4xx, slow, uri, unanswered, aborted, abandoned, login]
    Party:
      type: object
      required: [name, pid]
      properties:
        name: {type: string}
        service: {type: string, description: A sample that an older release stored has none; take `name`.}
        hostname: {type: string}
        pid: {type: integer, nullable: true}
    Message:
      type: object
      nullable: true
      description: |
        Null if the rule doesn't keep it or there was none. Outside HTTP it has no headers, and a request's body is its
        statement or command.
      required: [headers, body, encoding, truncated]
      properties:
        headers:
          type: array
          items: {type: array, minItems: 2, maxItems: 2, items: {type: string}}
          description: Pairs of name and value, in the order sent. A byte that is not UTF-8 becomes U+FFFD.
        body: {type: string}
        encoding: {type: string, enum: [utf-8, base64]}
        truncated:
          type: boolean
          description: The body lacks its end, which was past the rule's size, lost or never sent.
    Sample:
      type: object
      description: |
        `talkmap tail --format jsonl` prints the same without `id` and `task`. `schema` is 1. `source` is the caller and
        `target` the callee.
      required: [id, task, schema, time, rule, reason, edge, source, target, protocol, endpoint, trace_id, method, uri,
                 status, duration_ms, request, response]
      properties:
        id: {type: string}
        task: {type: string, nullable: true, description: Null if the daemon's own rules took it.}
        schema: {type: integer}
        time: {type: string, format: date-time, description: Of the request's first byte.}
        rule: {type: string, nullable: true, description: The rule's name.}
        reason: {$ref: "#/components/schemas/Reason"}
        edge: {type: string, description: The edge's id in the topology.}
        source: {$ref: "#/components/schemas/Party"}
        target: {$ref: "#/components/schemas/Party"}
        port: {type: integer, description: The callee's. A sample that an older release stored has none.}
        path: {type: string, description: "Of a Unix socket, in place of `port`."}
        protocol: {type: string}
        tls: {type: boolean, description: It was read from inside TLS.}
        endpoint: {type: string}
        error: {type: boolean, description: It counts in `errors`.}
        aborted: {type: boolean, description: "This and the next two are there only if true, whatever the `reason`."}
        abandoned: {type: boolean}
        refused_login: {type: boolean}
        login_error: {type: string, description: The server's message for a refused login.}
        grpc_status: {type: string, description: "Only of an answered gRPC call: its code, such as `14`, or `unknown`."}
        trace_id:
          type: string
          nullable: true
          description: |
            From `traceparent`, `sw8`, `b3` or `X-B3-TraceId`, in that order, in the request or else the response.
            Without one, a daemon with `--traces` gives it its trace's id once that trace is finished.
        method: {type: string, description: "Outside HTTP, the command."}
        uri: {type: string, nullable: true, description: The request target with its query; null outside HTTP.}
        status:
          description: A number for HTTP, else the protocol's own code; null if unanswered.
          oneOf: [{type: integer}, {type: string, nullable: true}]
        duration_ms: {type: number, description: Until the response's last byte.}
        request: {$ref: "#/components/schemas/Message"}
        response: {$ref: "#/components/schemas/Message"}
    Trace:
      type: object
      description: What `talkmap trace --format jsonl` prints. `schema` is 1.
      required: [schema, trace_id, time, duration_ms, truncated, origin, spans]
      properties:
        schema: {type: integer}
        trace_id: {type: string, description: "That of a trace header, else 32 hexadecimal digits of talkmap's own."}
        time: {type: string, format: date-time}
        duration_ms: {type: number, description: Until the last of its calls has ended.}
        truncated: {type: boolean, description: Calls may be missing.}
        origin: {type: string, nullable: true, description: The id of the deepest span that failed.}
        spans:
          type: array
          description: The root first. Each is followed by its children, with theirs, as they began.
          items: {$ref: "#/components/schemas/Span"}
    Span:
      type: object
      description: |
        One call. It also has a `Sample`'s members from `time` on. Unless a rule selected it, `reason`, `request` and
        `response` are null, and `uri` has no query.
      required: [id, parent, link, certain, offset_ms, self_ms, time, duration_ms, edge, source, target, protocol,
                 endpoint, uri, status, error, request, response]
      additionalProperties: true
      properties:
        id: {type: string, description: 16 hexadecimal digits.}
        parent: {type: string, nullable: true}
        link: {type: string, nullable: true, enum: [header, thread, goroutine, event_loop, same_request, timing, null]}
        certain: {type: boolean, description: False if the parent is inferred.}
        remote_parent: {type: string, description: The span that its `traceparent` names.}
        connect_failed:
          type: boolean
          description: "There only if true: the last thing that the callee tried for it was a TCP connect, which failed."
        profiled: {type: boolean, description: "There only if true: a TRACE task keeps its stacks."}
        offset_ms: {type: number, description: From the trace's start.}
        self_ms: {type: number, description: The time in which none of its children was under way.}
    TraceSummary:
      type: object
      required: [number, trace_id, time, duration_ms, truncated, span_count, root, origin]
      properties:
        number: {type: integer, description: It rises as trees are stored.}
        trace_id: {type: string}
        time: {type: string, format: date-time}
        duration_ms: {type: number}
        truncated: {type: boolean}
        span_count: {type: integer}
        root: {$ref: "#/components/schemas/SpanSummary"}
        origin: {$ref: "#/components/schemas/SpanSummary"}
    SpanSummary:
      type: object
      nullable: true
      required: [id, service, endpoint, status, failed]
      properties:
        id: {type: string}
        service: {type: string, description: The callee's.}
        endpoint: {type: string}
        status: {oneOf: [{type: integer}, {type: string, nullable: true}]}
        failed: {type: boolean}
    Har:
      type: object
      description: |
        HTTP Archive 1.2. An entry's `url` is absolute, with the Host header or else the callee's address, and is
        `https` for a call read from TLS. Outside HTTP it is like `postgresql://192.0.2.7:5432/SELECT%20orders`,
        `status` is 0 and `statusText` is the protocol's code. An unanswered call has the `status` 0. `statusText` is
        the status's name for gRPC, and empty for HTTP. All the time counts as `wait`. A binary response has
        `content.encoding`, a binary request `postData._encoding`, and a cut body `_truncated`. `_talkmap` holds the
        sample's `rule`, `reason`, `edge`, `source`, `target`, `port` or `path`, `protocol`, `tls`, `endpoint`, `error`,
        `aborted`, `abandoned`, `refused_login`, `login_error`, `grpc_status` and `trace_id`.
      required: [log]
      additionalProperties: true
    Samplings:
      type: array
      description: Rules, as in a rules file. A NETWORK task with none keeps only its topology.
      items: {type: object, additionalProperties: true}
    TaskType:
      type: string
      enum: [NETWORK, ON_CPU, OFF_CPU, WALL, HEAP, PPROF, ASYNC_PROFILER, TRACE]
    NewTask:
      type: object
      required: [type]
      properties:
        type: {$ref: "#/components/schemas/TaskType"}
        samplings: {$ref: "#/components/schemas/Samplings"}
        redact: {type: array, items: {type: string}, description: More names to redact.}
        name: {type: string, description: A label.}
        start:
          description: RFC 3339, epoch milliseconds, or such as `+10m`. The default, and any time in the past, is now.
          oneOf: [{type: string}, {type: integer}]
        duration:
          type: string
          description: |
            Such as `30s`. A profile needs one, of at most `24h` (`15m` for PPROF, `1h` for TRACE), but a snapshot
            takes none. A NETWORK task with none runs until it is stopped.
        event:
          type: string
          enum: [CPU, BLOCK, MUTEX, HEAP, GOROUTINE, ALLOCS, THREADCREATE]
          description: For PPROF. The last four are snapshots.
        url: {type: string, description: "For PPROF: the process's own endpoint, if it can't be found."}
        events:
          type: array
          items: {type: string, enum: [CPU, ALLOC, LOCK, WALL, CTIMER, ITIMER]}
          description: For ASYNC_PROFILER. Each gives a profile of its own.
        endpoint: {type: string, description: "For TRACE: `GET /orders/{id}`, that without its method, or a path."}
        min_duration:
          description: For TRACE; a number is milliseconds. The default is 0.
          oneOf: [{type: string}, {type: number}]
        dump_period:
          description: "For TRACE: the CPU time between a running thread's stacks, from `1ms` to `1s`; by default `10ms`."
          oneOf: [{type: string}, {type: number}]
        max_traces: {type: integer, minimum: 1, maximum: 1000, description: "For TRACE, which then ends; by default 5."}
        frequency: {type: integer, minimum: 1, maximum: 1000, description: For ON_CPU; the default is 99.}
        service:
          type: string
          description: |
            A node's name. A NETWORK task takes the calls with it at either end. A profile needs this or `pid`, and
            takes up to 256 processes that have the name when it begins, on the map or not. It is refused if no such
            process is running in the daemon's scope.
        pid: {type: integer, description: The process whose calls or stacks are taken. Not together with `service`.}
        allow_absent: {type: boolean, description: "For NETWORK: accept a `service` that is not running."}
        idempotency_key:
          type: string
          maxLength: 128
          description: |
            For as long as its task is kept, the same request with this key gets that task, with 201, and makes no
            other. A different request with this key gets 409.
    Task:
      type: object
      required: [id, type, state, start, end, cancelled, trigger, name, service, pid, duration_ms, frequency, events,
        event, url, profile, error, samplings]
      properties:
        id: {type: string}
        type: {$ref: "#/components/schemas/TaskType"}
        state:
          type: string
          enum: [scheduled, running, done, failed, interrupted]
          description: |
            `scheduled` lasts through a restart; if the start passed meanwhile, the task begins late and runs for its
            whole duration. A `running` NETWORK task resumes after a restart or a crash. `done`: it was stopped, its
            duration is over, or its profiled processes have exited. `failed`: its process was gone or can't be
            profiled, its time passed while the daemon was down, or its profile could not be stored. `interrupted`: a
            NETWORK task could not resume, or the daemon ended during a profile, which is kept after a signal and lost
            after a crash.
        start: {type: string, format: date-time}
        end: {type: string, format: date-time, nullable: true, description: Equal to `start` if it ended before that.}
        cancelled:
          type: string
          format: date-time
          nullable: true
          description: When it was stopped, if that was before it began. It is then `done`, and has no result.
        trigger:
          type: object
          nullable: true
          description: Null for a posted task.
          required: [monitor, threshold, value, service]
          properties:
            monitor: {$ref: "#/components/schemas/Monitor"}
            threshold: {type: integer}
            value: {type: number, description: Of the last second that reached the threshold.}
            service: {type: string, description: The policy's.}
        name: {type: string, nullable: true}
        service: {type: string, nullable: true}
        pid: {type: integer, nullable: true}
        duration_ms: {type: integer, nullable: true}
        frequency: {type: integer, nullable: true}
        events: {type: array, items: {type: string}, description: "Of its profiles, for `event=`."}
        event: {type: string, nullable: true, description: "With `url`, as a PPROF task was asked for."}
        url: {type: string, nullable: true}
        endpoint: {type: string, nullable: true, description: Only a TRACE task has this and the next three.}
        min_duration_ms: {type: number}
        dump_period_ms: {type: number}
        max_traces: {type: integer}
        profile:
          type: object
          nullable: true
          description: The sum over its events. Null until it has one.
          required: [stacks, lost, cut]
          properties:
            stacks: {type: integer, description: The sum of the stacks' counts.}
            lost: {type: integer}
            cut: {type: integer}
        error: {type: string, nullable: true, description: Why it failed or was interrupted.}
        samplings: {$ref: "#/components/schemas/Samplings"}
    Profile:
      type: object
      description: |
        `schema` is 1. A sum's window runs from its first profile's start to its last one's end, and its times are null
        if there were none.
      required: [schema, type, frequency, window, lost, cut, notes, frames, stacks]
      properties:
        schema: {type: integer}
        type:
          type: string
          enum: [ON_CPU, OFF_CPU, WALL, HEAP, ALLOC, LOCK, ITIMER, CTIMER, BLOCK, MUTEX, GOROUTINE, THREADCREATE]
        by: {type: string, enum: [count, duration, bytes], description: "The default weight; not for ON_CPU or OFF_CPU."}
        columns:
          type: array
          description: What `count`, and then `duration_ms` or `bytes`, measure; not for ON_CPU or OFF_CPU.
          items:
            type: object
            required: [type, unit, words]
            properties:
              type: {type: string}
              unit: {type: string, enum: [count, nanoseconds, bytes]}
              words: {type: string}
        method: {type: string, nullable: true, description: "How it was taken, such as `perf events`."}
        frequency: {type: integer, description: "In Hz; 0 with no timer, and for a sum of different frequencies."}
        window: {$ref: "#/components/schemas/Window"}
        lost:
          type: integer
          description: |
            Stacks that were rationed or found a ring buffer full. On-CPU it is the kernel's count of dropped records,
            which includes those of new mappings and threads.
        cut: {type: integer, description: Stacks that count but lack their root.}
        notes: {type: array, items: {type: string}, description: What else the recording left out.}
        frames:
          type: array
          items:
            type: object
            required: [name, module, kernel]
            properties:
              name: {type: string}
              module: {type: string}
              kernel: {type: boolean}
              script: {type: boolean, description: "Only on a frame of Python or JavaScript."}
              file: {type: string, description: "With `line`, only where it is known."}
              line: {type: integer}
        stacks:
          type: array
          items:
            type: object
            required: [pid, process, frames, count]
            properties:
              pid: {type: integer}
              process: {type: string}
              frames: {type: array, items: {type: integer}, description: "Places in `frames`, root first."}
              count: {type: integer}
              duration_ms: {type: number, description: Where the event weighs time.}
              bytes: {type: integer, description: Where it weighs memory.}
    ProfiledService:
      type: object
      required: [service, versions]
      properties:
        service: {type: string}
        versions:
          type: array
          items:
            type: object
            required: [version, first, last, profiles, events]
            properties:
              version: {type: string}
              first: {type: string, format: date-time}
              last: {type: string, format: date-time}
              profiles: {type: integer, description: "Recordings, of all its events."}
              events: {type: array, items: {type: string, enum: [CPU, OFF_CPU, WALL, HEAP]}}
    Monitor:
      type: string
      enum: [PROCESS_CPU, PROCESS_THREAD_COUNT, PROCESS_MEMORY, SYSTEM_LOAD, HTTP_ERROR_RATE, HTTP_AVG_RESPONSE_TIME]
    PolicyTargets:
      type: array
      items:
        type: object
        required: [type, checkers]
        properties:
          type: {$ref: "#/components/schemas/TaskType"}
          checkers:
            type: array
            items:
              type: object
              required: [type, threshold, period, count]
              properties:
                type: {$ref: "#/components/schemas/Monitor"}
                threshold:
                  oneOf: [{type: integer}, {type: string}]
                period: {type: integer, description: In seconds.}
                count: {type: integer}
                uriList: {type: array, items: {type: string}}
                uriRegex: {type: string}
    NewPolicy:
      type: object
      required: [policy]
      properties:
        service: {type: string, description: It must agree with the path.}
        duration: {type: string, default: 10m}
        silence: {type: string, default: 20m}
        policy: {$ref: "#/components/schemas/PolicyTargets"}
    Policy:
      type: object
      required: [service, duration, silence, policy, source, applied, reason, processes, fired, targets]
      properties:
        service: {type: string}
        duration: {type: string}
        silence: {type: string}
        policy: {$ref: "#/components/schemas/PolicyTargets"}
        source: {type: string, enum: [api, file]}
        applied: {type: boolean}
        reason: {type: string, nullable: true, description: Why it is not applied.}
        processes:
          type: array
          items:
            type: object
            required: [pid, name, service]
            properties:
              pid: {type: integer}
              name: {type: string}
              service: {type: string}
        fired: {type: integer}
        targets:
          type: array
          items:
            type: object
            required: [type, fired, last_fired, silenced_until, skipped]
            properties:
              type: {$ref: "#/components/schemas/TaskType"}
              fired: {type: integer}
              last_fired: {type: string, format: date-time, nullable: true}
              silenced_until: {type: string, format: date-time, nullable: true}
              skipped: {type: integer}
              skip_reason: {type: string, nullable: true, description: Why its last task was refused.}
