// The shapes that the API answers with, and those that the page's modules share.

/**
 * @typedef {{min: number, mean: number, p50: number, p75: number, p90: number, p95: number, p99: number, max: number}} Latency
 * @typedef {{start: string, end: string, seconds: number, watched_seconds: number}} TimeWindow
 * @typedef {'errors' | 'unanswered' | 'failed_connects' | 'abandoned' | 'refused_logins' | 'slow_connects' | 'waiting'} TroubleKind
 * @typedef {{name: string, calls: number, errors: number, one_way?: number, latency_ms: Latency | null, calls_out?: CallOut[]}} Endpoint
 * @typedef {{edge: string, endpoint: string, per_call: number, time_share: number}} CallOut
 * @typedef {{backend: string, lost_events: number, gaps: number, limits_hit: Record<string, number>, limit_notes?: Record<string, string>, unseen: string[]}} Capture
 * @typedef {{window: TimeWindow, capture: Capture, nodes: Node[], edges: Edge[]}} Topology
 */

/**
 * @typedef {object} Node
 * @property {string} id
 * @property {'process' | 'address'} kind
 * @property {string} name
 * @property {string} service
 * @property {string} [hostname]
 * @property {number | null} [cpu_percent]
 * @property {number | null} [resident_bytes]
 * @property {number[]} [pids]
 * @property {boolean} [pids_truncated]
 * @property {string} [user]
 * @property {string} [unit]
 * @property {string} [container]
 * @property {string} [pod_uid]
 * @property {number} [netns]
 */

/**
 * @typedef {object} Edge
 * @property {string} id
 * @property {string} source
 * @property {string} target
 * @property {string} [hostname]
 * @property {string} transport
 * @property {number} [port]
 * @property {string} [path]
 * @property {string} protocol
 * @property {boolean} tls
 * @property {string} [tls_unread]
 * @property {TroubleKind[]} trouble
 * @property {number} connections
 * @property {number} open_connections
 * @property {number} failed_connects
 * @property {number} slow_connects
 * @property {Latency | null} connect_ms
 * @property {number} resets
 * @property {number} refused_logins
 * @property {string} [login_error]
 * @property {number} retransmits
 * @property {number | null} rtt_ms
 * @property {number} calls
 * @property {number} calls_per_second
 * @property {number} errors
 * @property {boolean} [errors_may_be_missing]
 * @property {number} aborted
 * @property {number} abandoned
 * @property {number} unanswered
 * @property {number} waiting
 * @property {number} one_way
 * @property {number} [failures_begun] These two are there only if calls were linked.
 * @property {number} [failures_passed_on]
 * @property {Record<string, number>} status
 * @property {Record<string, number>} [grpc_status]
 * @property {Latency | null} latency_ms
 * @property {number} request_bytes
 * @property {number} response_bytes
 * @property {Endpoint[]} endpoints
 * @property {Endpoint[]} [statements]
 */

/**
 * @typedef {object} Point
 * @property {string} time
 * @property {boolean} watched
 * @property {number} watched_seconds
 * @property {number} calls
 * @property {number} errors
 * @property {number} abandoned
 * @property {number} unanswered
 * @property {number} waiting
 * @property {number} one_way
 * @property {number} refused_logins
 * @property {number} failed_connects
 * @property {number} slow_connects
 * @property {Latency | null} connect_ms
 * @property {Latency | null} latency_ms
 * @property {number} request_bytes
 * @property {number} response_bytes
 */

/**
 * @typedef {{points: Point[], window: TimeWindow, step_seconds: number}} Series
 * @typedef {{headers: [string, string][], body: string, encoding: 'utf-8' | 'base64', truncated: boolean}} Message
 * @typedef {{name: string, service?: string, hostname?: string, pid: number | null}} Party
 */

/**
 * @typedef {object} Call
 * @property {string} id
 * @property {string} time
 * @property {string} rule
 * @property {string} reason
 * @property {string} edge
 * @property {Party} source
 * @property {Party} target
 * @property {number} [port] Older samples lack both this and `path`.
 * @property {string} [path]
 * @property {string} protocol
 * @property {string} endpoint
 * @property {string} method
 * @property {string | null} uri
 * @property {number | string | null} status
 * @property {string} [grpc_status]
 * @property {boolean} [error] Older samples lack this and `tls`.
 * @property {boolean} [tls]
 * @property {boolean} [aborted]
 * @property {boolean} [abandoned]
 * @property {boolean} [refused_login]
 * @property {string} [login_error]
 * @property {number} duration_ms
 * @property {string | null} trace_id
 * @property {Message | null} request
 * @property {Message | null} response
 */

/**
 * @typedef {Call & {task: string | null}} Sample
 * @typedef {'header' | 'thread' | 'goroutine' | 'event_loop' | 'same_request' | 'timing'} Link
 * @typedef {Call & {parent: string | null, link: Link | null, certain: boolean, connect_failed?: boolean, profiled?: boolean, offset_ms: number, self_ms: number}} Span
 * @typedef {{trace_id: string, time: string, duration_ms: number, truncated: boolean}} TraceHead
 * @typedef {TraceHead & {origin: string | null, spans: Span[]}} Trace
 * @typedef {{id: string, service: string, endpoint: string, status: number | string | null, failed: boolean}} SpanSummary
 * @typedef {TraceHead & {number: number, root: SpanSummary, origin: SpanSummary | null}} TraceSummary
 */

/**
 * @typedef {object} Task
 * @property {string} id
 * @property {'NETWORK' | ProfileType} type
 * @property {string[]} [events] Of its profiles.
 * @property {'scheduled' | 'running' | 'done' | 'failed' | 'interrupted'} state
 * @property {string} start
 * @property {string | null} end
 * @property {string | null} cancelled When it was stopped, if that was before it began. Its state is then `done`.
 * @property {number | null} duration_ms
 * @property {string | null} name
 * @property {string | null} service
 * @property {number | null} pid
 * @property {string | null} error
 * @property {Sampling[]} samplings
 * @property {string | null} [endpoint] Only a TRACE task has these three.
 * @property {number} [min_duration_ms]
 * @property {number} [max_traces]
 * @property {Trigger | null} trigger
 * @property {{stacks: number, lost: number, cut: number} | null} [profile] Older tasks lack it.
 */

/**
 * @typedef {object} Sampling A task's rule, as it was posted.
 * @property {string} [uri_pattern]
 * @property {string[]} [protocols]
 * @property {boolean} [when_4xx]
 * @property {boolean} [when_5xx]
 * @property {string | number} [min_duration]
 * @property {number} [max_per_second]
 * @property {Record<string, unknown>} [setting]
 */

/**
 * @typedef {{monitor: string, threshold: number, value: number, service: string}} Trigger
 * @typedef {'ON_CPU' | 'OFF_CPU' | 'WALL' | 'HEAP' | 'PPROF' | 'ASYNC_PROFILER' | 'TRACE'} ProfileType Of a task.
 * @typedef {{type: ProfileType, event: string | null, reason: string | null}} Offer With a reason it does not apply.
 * @typedef {{name: string, module: string, kernel: boolean, file?: string, line?: number}} Frame
 * @typedef {{service: string, versions: {version: string, first: string, last: string, profiles: number, events?: string[]}[]}} ProfiledService
 */

/**
 * @typedef {object} Profile
 * @property {string} type Its event.
 * @property {string | null} [method]
 * @property {number | null} frequency
 * @property {TimeWindow | null} window
 * @property {number} lost
 * @property {number} cut
 * @property {string[]} [notes]
 * @property {Frame[]} frames
 * @property {{pid: number, process: string, frames: number[], count: number, duration_ms: number}[]} stacks Frames by index, root first.
 */

/**
 * @typedef {'viewer' | 'operator'} Role
 * @typedef {{kind: 'edge' | 'node', id: string}} Selection
 * @typedef {{x: number, y: number, zoom: number}} View
 */

export {};
