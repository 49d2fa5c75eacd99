# Prometheus alert rules for talkmap's metrics. Each watched service is judged by what it serves, and each callee on
# another machine by what its callers saw. Tune the thresholds to your services.
groups:
  - name: talkmap-services
    rules:
      - alert: ServiceFailing
        expr: |
          sum by (server) (rate(traces_service_graph_request_failed_total{seen_at=~"server|both"}[5m]))
            / (sum by (server) (rate(traces_service_graph_request_total{seen_at=~"server|both"}[5m])) > 0.1) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.server }} fails {{ $value | humanizePercentage }} of its requests"
      - alert: ServiceSlow
        expr: |
          histogram_quantile(0.95, sum by (server, le)
            (rate(traces_service_graph_request_server_seconds_bucket{seen_at=~"server|both"}[5m]))) > 1
          and sum by (server) (rate(traces_service_graph_request_server_seconds_count{seen_at=~"server|both"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.server }} takes over a second for more than 5% of its requests"
      - alert: RemoteCallsFailing
        expr: |
          sum by (client, server) (rate(traces_service_graph_request_failed_total{seen_at="client"}[5m]))
            / (sum by (client, server) (rate(traces_service_graph_request_total{seen_at="client"}[5m])) > 0.1) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests from {{ $labels.client }} to {{ $labels.server }} fail"
      # A client that tries ::1 before 127.0.0.1 is refused on each connect, and is well.
      - alert: ConnectsFailing
        expr: |
          sum by (client, server) (rate(talkmap_failed_connects_total{seen_at=~"client|both",server!~"\\[::1\\]:.*"}[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.client }} cannot connect to {{ $labels.server }}"
  - name: talkmap-itself
    rules:
      - alert: TalkmapDown
        expr: up == 0 and on (job, instance) last_over_time(talkmap_build_info[1d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "talkmap on {{ $labels.instance }} cannot be scraped"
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
