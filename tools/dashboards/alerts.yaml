# Prometheus alert rules for talkmap's metrics. Each watched service is judged by what it serves, and each callee on
# another machine by what its callers saw. Tune the thresholds to your services.
# `client` and `server` stay on the alerts for routing, and name the service where a daemon is too old to give one.
# The failed share leaves out the gRPC codes that blame the caller, such as NOT_FOUND, as it does HTTP's 4xx.
groups:
  - name: talkmap-services
    rules:
      - alert: ServiceFailing
        expr: |
          (sum by (server, server_service) (rate(traces_service_graph_request_failed_total{seen_at=~"server|both"}[5m]))
              - sum by (server, server_service) (rate(talkmap_grpc_caller_errors_total{seen_at=~"server|both"}[5m]))
            or sum by (server, server_service)
              (rate(traces_service_graph_request_failed_total{seen_at=~"server|both"}[5m])))
            / (sum by (server, server_service)
              (rate(traces_service_graph_request_total{seen_at=~"server|both"}[5m])) > 0.1) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ or $labels.server_service $labels.server }} fails {{ $value | humanizePercentage }} of its requests"
      - alert: ServiceSlow
        expr: |
          histogram_quantile(0.95, sum by (server, server_service, le)
            (rate(traces_service_graph_request_server_seconds_bucket{seen_at=~"server|both"}[5m]))) > 1
          and sum by (server, server_service)
            (rate(traces_service_graph_request_server_seconds_count{seen_at=~"server|both"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.server_service $labels.server }} takes over a second for more than 5% of its requests"
      - alert: RemoteCallsFailing
        expr: |
          (sum by (client, client_service, server, server_service)
            (rate(traces_service_graph_request_failed_total{seen_at="client"}[5m]))
              - sum by (client, client_service, server, server_service)
                (rate(talkmap_grpc_caller_errors_total{seen_at="client"}[5m]))
            or sum by (client, client_service, server, server_service)
              (rate(traces_service_graph_request_failed_total{seen_at="client"}[5m])))
            / (sum by (client, client_service, server, server_service)
              (rate(traces_service_graph_request_total{seen_at="client"}[5m])) > 0.1) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests from {{ or $labels.client_service $labels.client }} to {{ or $labels.server_service $labels.server }} fail"
      # A client that tries ::1 before 127.0.0.1 is refused on each connect, and is well.
      - alert: ConnectsFailing
        expr: |
          sum by (client, client_service, server, server_service)
            (rate(talkmap_failed_connects_total{seen_at=~"client|both",server!~"\\[::1\\]:.*"}[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.client_service $labels.client }} cannot connect to {{ or $labels.server_service $labels.server }}"
      - alert: ConnectsSlow
        expr: |
          sum by (server, server_service) (rate(talkmap_slow_connects_total[5m]))
            / sum by (server, server_service) (rate(talkmap_connections_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the connects to {{ or $labels.server_service $labels.server }} repeat their SYN; is its accept queue full?"
      # One locked-out client is a small share of a busy database's requests.
      - alert: LoginsRefused
        expr: sum by (client, client_service, server, server_service) (rate(talkmap_refused_logins_total[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.server_service $labels.server }} refuses the logins of {{ or $labels.client_service $labels.client }}"
      # Stuck callers send no more, so their requests are too few for a share. At --request-timeout they stop waiting
      # and count as unanswered. A server of long polls answers some, and is well.
      - alert: ServiceHung
        expr: |
          (sum by (server, server_service) (talkmap_waiting_requests) > 0
            or sum by (server, server_service) (max_over_time(talkmap_waiting_requests[15m])) > 0
              and sum by (server, server_service) (rate(talkmap_unanswered_requests_total[15m])) > 0)
          unless sum by (server, server_service) (rate(traces_service_graph_request_server_seconds_count[3m])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ or $labels.server_service $labels.server }} has left requests waiting, and answers none"
  - name: talkmap-itself
    rules:
      - alert: TalkmapDown
        expr: up == 0 and on (job, instance) last_over_time(talkmap_build_info[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "talkmap on {{ $labels.instance }} cannot be scraped"
      - alert: TalkmapStalled
        expr: rate(talkmap_watched_seconds_total[5m]) < 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "talkmap on {{ $labels.instance }} has counted only {{ $value | humanizePercentage }} of the last 5 minutes"
      - alert: TalkmapHistoryFailing
        expr: talkmap_store_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "talkmap on {{ $labels.instance }} cannot write its history; /healthz says why"
      - alert: TalkmapLosingEvents
        expr: rate(talkmap_lost_events_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "talkmap on {{ $labels.instance }} loses events; raise --buffer-size or narrow its scope"
