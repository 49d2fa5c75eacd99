openapi: 3.0.3
info:
  title: talkmap
  version: "1"
  description: |
    The API of `talkmap serve`. `x-role` names the least role that may use an operation; each of `none`, `metrics`,
    `viewer` and `operator` may do all that those before it may. Every GET also takes HEAD. An empty parameter is the
    same as none; an unknown or repeated one is refused. Later releases may add fields. Names, paths, headers and bodies
    are captured text: never treat them as markup.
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
      description: By default the last five minutes, less any before the first stored step, or the whole of a capture file.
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
      summary: An edge's figures over time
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
      responses:
        "200":
          description: A point for every step, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [points, window, step_seconds]
                properties:
                  points: {type: array, items: {$ref: "#/components/schemas/Point"}}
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
        - {name: reason, in: query, schema: {$ref: "#/components/schemas/Reason"}}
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
                  - {type: object, required: [log], additionalProperties: true}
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
      x-role: operator
      parameters:
        - name: dry_run
          in: query
          description: Check the task and its target, and create nothing.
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
      description: Stopping one that has ended changes nothing.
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
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/Id"
      responses:
        "200": {$ref: "#/components/responses/Topology"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/tasks/{id}/profile:
    get:
      operationId: getTaskProfile
      summary: The profile of an ON_CPU or OFF_CPU task that has ended
      x-role: viewer
      parameters:
        - $ref: "#/components/parameters/Id"
        - $ref: "#/components/parameters/Format"
        - $ref: "#/components/parameters/By"
        - $ref: "#/components/parameters/Pid"
        - {name: base, in: query, description: The id of a task to compare with., schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Profile"}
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
    Service: {name: service, in: path, required: true, description: "A node's name, or for a policy `*`.", schema: {type: string}}
    Format:
      name: format
      in: query
      description: A comparison needs `svg` or `tree`.
      schema: {type: string, enum: [json, svg, tree, folded, pprof], default: json}
    By:
      name: by
      in: query
      description: The default is `count` on CPU and `duration` off it.
      schema: {type: string, enum: [count, duration]}
    Pid: {name: pid, in: query, description: Only this process; in a base too if it has any of it., schema: {type: integer}}
    From: {name: from, in: query, description: RFC 3339 or epoch milliseconds., schema: {type: string}}
    To: {name: to, in: query, description: RFC 3339 or epoch milliseconds; not included., schema: {type: string}}

  responses:
    Error:
      description: |
        400: a bad request. 401: no valid token. 403: the wrong role. 404: no such route or id. 405: the wrong method.
        409: too many active tasks or policies, or a profile that is yet to come.
        413: a body over 1 MiB. 503: the history is failing, or memory is short.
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
      description: What an answer really covers.
      required: [start, end, seconds]
      properties:
        start: {type: string, format: date-time}
        end: {type: string, format: date-time}
        seconds: {type: number}
    Latency:
      type: object
      nullable: true
      description: In milliseconds; null with no calls.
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
      required: [schema, window, capture, nodes, edges]
      properties:
        schema: {type: integer}
        window: {$ref: "#/components/schemas/Window"}
        capture:
          type: object
          required: [backend, lost_events, gaps, limits_hit, unseen]
          properties:
            backend: {type: string}
            lost_events: {type: integer}
            gaps: {type: integer}
            limits_hit: {$ref: "#/components/schemas/Counts"}
            limit_notes: {type: object, additionalProperties: {type: string}, description: What each limit hit means.}
            unseen: {type: array, items: {type: string}}
        nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}
        edges: {type: array, items: {$ref: "#/components/schemas/Edge"}}
    Node:
      type: object
      required: [id, kind, name]
      properties:
        id: {type: string}
        kind: {type: string, enum: [process, address]}
        name: {type: string}
        hostname: {type: string, description: From a watched DNS answer or TLS hello.}
        pids: {type: array, items: {type: integer}}
        pids_truncated: {type: boolean}
        user: {type: string}
        unit: {type: string}
        container: {type: string}
        pod_uid: {type: string}
        netns: {type: integer}
    Edge:
      type: object
      required: [id, source, target, transport, protocol, tls, connections, open_connections, failed_connects,
                 retransmits, rtt_ms, calls, calls_per_second, errors, unanswered, status, latency_ms, request_bytes,
                 response_bytes, endpoints]
      properties:
        id: {type: string}
        source: {type: string, description: The caller's node.}
        target: {type: string, description: The callee's node.}
        transport: {type: string, enum: [tcp, udp, unix]}
        port: {type: integer}
        path: {type: string, description: Of a Unix socket; it stands in place of `port`.}
        protocol: {type: string}
        tls: {type: boolean}
        tls_unread: {type: string, description: Why `--tls` could not read it.}
        connections: {type: integer}
        open_connections: {type: integer}
        failed_connects: {type: integer}
        retransmits: {type: integer}
        rtt_ms: {type: number, nullable: true}
        calls: {type: integer}
        calls_per_second: {type: number}
        errors: {type: integer}
        unanswered: {type: integer}
        status: {$ref: "#/components/schemas/Counts"}
        grpc_status: {$ref: "#/components/schemas/Counts"}
        latency_ms: {$ref: "#/components/schemas/Latency"}
        request_bytes: {type: integer}
        response_bytes: {type: integer}
        endpoints:
          type: array
          items:
            type: object
            required: [name, calls, errors, latency_ms]
            properties:
              name: {type: string}
              calls: {type: integer}
              errors: {type: integer}
              latency_ms: {$ref: "#/components/schemas/Latency"}
    Point:
      type: object
      required: [time, calls, errors, unanswered, latency_ms, request_bytes, response_bytes, connections, failed_connects]
      properties:
        time: {type: string, format: date-time, description: The step's start.}
        calls: {type: integer}
        errors: {type: integer}
        unanswered: {type: integer}
        latency_ms: {$ref: "#/components/schemas/Latency"}
        request_bytes: {type: integer}
        response_bytes: {type: integer}
        connections: {type: integer}
        failed_connects: {type: integer}
    Reason:
      type: string
      enum: [5xx, 4xx, slow, uri, unanswered]
    Party:
      type: object
      required: [name, pid]
      properties:
        name: {type: string}
        hostname: {type: string}
        pid: {type: integer, nullable: true}
    Message:
      type: object
      nullable: true
      required: [headers, body, encoding, truncated]
      properties:
        headers: {type: array, items: {type: array, minItems: 2, maxItems: 2, items: {type: string}}}
        body: {type: string}
        encoding: {type: string, enum: [utf-8, base64]}
        truncated: {type: boolean}
    Sample:
      type: object
      required: [id, task, schema, time, rule, reason, edge, source, target, protocol, endpoint, trace_id, method, uri,
                 status, duration_ms, request, response]
      properties:
        id: {type: string}
        task: {type: string, nullable: true, description: Null if the daemon's own rules took it.}
        schema: {type: integer}
        time: {type: string, format: date-time}
        rule: {type: string, nullable: true}
        reason: {$ref: "#/components/schemas/Reason"}
        edge: {type: string}
        source: {$ref: "#/components/schemas/Party"}
        target: {$ref: "#/components/schemas/Party"}
        protocol: {type: string}
        tls: {type: boolean}
        endpoint: {type: string}
        error: {type: boolean, description: It counts in `errors`.}
        grpc_status: {type: string}
        trace_id: {type: string, nullable: true}
        method: {type: string}
        uri: {type: string, nullable: true}
        status:
          oneOf: [{type: integer}, {type: string, nullable: true}]
        duration_ms: {type: number}
        request: {$ref: "#/components/schemas/Message"}
        response: {$ref: "#/components/schemas/Message"}
    Samplings:
      type: array
      description: Rules, as in a rules file.
      items: {type: object, additionalProperties: true}
    TaskType:
      type: string
      enum: [NETWORK, ON_CPU, OFF_CPU]
    NewTask:
      type: object
      required: [type]
      properties:
        type: {$ref: "#/components/schemas/TaskType"}
        samplings: {$ref: "#/components/schemas/Samplings"}
        redact: {type: array, items: {type: string}, description: More names to redact.}
        name: {type: string}
        start:
          description: RFC 3339 or epoch milliseconds; the default is now.
          oneOf: [{type: string}, {type: integer}]
        duration: {type: string, description: Such as `30s`. A profile needs one; a NETWORK task with none runs until stopped.}
        frequency: {type: integer, minimum: 1, maximum: 1000, description: For ON_CPU; the default is 99.}
        service: {type: string, description: The node whose calls or stacks are taken. A profile needs this or `pid`.}
        pid: {type: integer, description: The process whose calls or stacks are taken. Not together with `service`.}
    Task:
      type: object
      required: [id, type, state, start, end, trigger, name, service, pid, duration_ms, frequency, profile, error, samplings]
      properties:
        id: {type: string}
        type: {$ref: "#/components/schemas/TaskType"}
        state: {type: string, enum: [scheduled, running, done, failed, interrupted]}
        start: {type: string, format: date-time}
        end: {type: string, format: date-time, nullable: true}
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
        profile:
          type: object
          nullable: true
          description: Null until it has one.
          required: [stacks, lost, cut]
          properties:
            stacks: {type: integer, description: The sum of the stacks' counts.}
            lost: {type: integer}
            cut: {type: integer}
        error: {type: string, nullable: true, description: Why it failed or was interrupted.}
        samplings: {$ref: "#/components/schemas/Samplings"}
    Profile:
      type: object
      required: [schema, type, frequency, window, lost, cut, notes, frames, stacks]
      properties:
        schema: {type: integer}
        type: {type: string, enum: [ON_CPU, OFF_CPU]}
        frequency: {type: integer, description: In Hz; 0 for OFF_CPU.}
        window: {$ref: "#/components/schemas/Window"}
        lost: {type: integer, description: Stacks that were never taken in.}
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
        stacks:
          type: array
          items:
            type: object
            required: [pid, process, frames, count, duration_ms]
            properties:
              pid: {type: integer}
              process: {type: string}
              frames: {type: array, items: {type: integer}, description: "Places in `frames`, root first."}
              count: {type: integer}
              duration_ms: {type: number}
    ProfiledService:
      type: object
      required: [service, versions]
      properties:
        service: {type: string}
        versions:
          type: array
          items:
            type: object
            required: [version, first, last, profiles]
            properties:
              version: {type: string}
              first: {type: string, format: date-time}
              last: {type: string, format: date-time}
              profiles: {type: integer}
    Monitor:
      type: string
      enum: [PROCESS_CPU, PROCESS_THREAD_COUNT, SYSTEM_LOAD, HTTP_ERROR_RATE, HTTP_AVG_RESPONSE_TIME]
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
            required: [pid, name]
            properties:
              pid: {type: integer}
              name: {type: string}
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
