# For `promtool test rules`: each alert fires for what is ill, and not for what is well or too quiet to judge.
rule_files: [../../tools/dashboards/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'traces_service_graph_request_total{client="10.0.0.1",server="ill",seen_at="server"}', values: 0+600x20}
      - {series: 'traces_service_graph_request_failed_total{client="10.0.0.1",server="ill",seen_at="server"}', values: 0+60x20}
      - {series: 'traces_service_graph_request_total{client="web",server="10.0.0.2:80",seen_at="client"}', values: 0+600x20}
      - {series: 'traces_service_graph_request_failed_total{client="web",server="10.0.0.2:80",seen_at="client"}', values: 0+60x20}
      - {series: 'traces_service_graph_request_total{client="web",server="well",seen_at="both"}', values: 0+600x20}
      - {series: 'traces_service_graph_request_failed_total{client="web",server="well",seen_at="both"}', values: 0+6x20}
      - {series: 'traces_service_graph_request_total{client="web",server="quiet",seen_at="both"}', values: 0+1x20}
      - {series: 'traces_service_graph_request_failed_total{client="web",server="quiet",seen_at="both"}', values: 0+1x20}
      - {series: 'traces_service_graph_request_server_seconds_bucket{server="ill",seen_at="both",le="1"}', values: 0+500x20}
      - {series: 'traces_service_graph_request_server_seconds_bucket{server="ill",seen_at="both",le="2.5"}', values: 0+600x20}
      - {series: 'traces_service_graph_request_server_seconds_bucket{server="ill",seen_at="both",le="+Inf"}', values: 0+600x20}
      - {series: 'traces_service_graph_request_server_seconds_count{server="ill",seen_at="both"}', values: 0+600x20}
      - {series: 'traces_service_graph_request_server_seconds_bucket{server="well",seen_at="both",le="1"}', values: 0+590x20}
      - {series: 'traces_service_graph_request_server_seconds_bucket{server="well",seen_at="both",le="2.5"}', values: 0+600x20}
      - {series: 'traces_service_graph_request_server_seconds_bucket{server="well",seen_at="both",le="+Inf"}', values: 0+600x20}
      - {series: 'traces_service_graph_request_server_seconds_count{server="well",seen_at="both"}', values: 0+600x20}
      - {series: 'talkmap_failed_connects_total{client="web",server="10.0.0.3:80",seen_at="client"}', values: 0+60x20}
      - {series: 'talkmap_failed_connects_total{client="web",server="[::1]:80",seen_at="client"}', values: 0+60x20}
      - {series: 'talkmap_build_info{job="talkmap",instance="a"}', values: 1x2}
      - {series: 'up{job="talkmap",instance="a"}', values: 1x2 0x17}
      - {series: 'up{job="node",instance="a"}', values: 0x20}
      - {series: 'talkmap_lost_events_total{instance="b"}', values: 0+5x20}
      - {series: 'talkmap_lost_events_total{instance="c"}', values: 0x2 9x17}
      - {series: 'talkmap_store_healthy{instance="b"}', values: 1x20}
      - {series: 'talkmap_store_healthy{instance="c"}', values: 1x2 0x17}
    alert_rule_test:
      - {eval_time: 4m, alertname: ServiceFailing}
      - eval_time: 15m
        alertname: ServiceFailing
        exp_alerts:
          - exp_labels: {severity: critical, server: ill}
            exp_annotations: {summary: ill fails 10% of its requests}
      - eval_time: 15m
        alertname: ServiceSlow
        exp_alerts:
          - exp_labels: {severity: warning, server: ill}
            exp_annotations: {summary: ill takes over a second for more than 5% of its requests}
      - eval_time: 15m
        alertname: RemoteCallsFailing
        exp_alerts:
          - exp_labels: {severity: warning, client: web, server: "10.0.0.2:80"}
            exp_annotations: {summary: "10% of the requests from web to 10.0.0.2:80 fail"}
      - eval_time: 15m
        alertname: ConnectsFailing
        exp_alerts:
          - exp_labels: {severity: warning, client: web, server: "10.0.0.3:80"}
            exp_annotations: {summary: "web cannot connect to 10.0.0.3:80"}
      - eval_time: 15m
        alertname: TalkmapDown
        exp_alerts:
          - exp_labels: {severity: warning, job: talkmap, instance: a}
            exp_annotations: {summary: talkmap on a cannot be scraped}
      - eval_time: 15m
        alertname: TalkmapLosingEvents
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: talkmap on b loses events; raise --buffer-size or narrow its scope}
      - eval_time: 15m
        alertname: TalkmapHistoryFailing
        exp_alerts:
          - exp_labels: {severity: warning, instance: c}
            exp_annotations: {summary: talkmap on c cannot write its history; /healthz says why}
  - name: a service that fails every call, beside a busy and healthy one of the same name
    interval: 1m
    input_series:
      - {series: 'traces_service_graph_request_total{server="gunicorn",server_service="cart",seen_at="both"}', values: 0+1200x20}
      - {series: 'traces_service_graph_request_failed_total{server="gunicorn",server_service="cart",seen_at="both"}', values: 0x20}
      - {series: 'traces_service_graph_request_server_seconds_count{server="gunicorn",server_service="cart"}', values: 0+1200x20}
      - {series: 'traces_service_graph_request_total{server="gunicorn",server_service="search",seen_at="both"}', values: 0+60x20}
      - {series: 'traces_service_graph_request_failed_total{server="gunicorn",server_service="search",seen_at="both"}', values: 0+60x20}
      - {series: 'talkmap_waiting_requests{server="gunicorn",server_service="mail"}', values: 5x20}
      - {series: 'traces_service_graph_request_total{client="gunicorn",client_service="cart",server="10.0.0.2:80",server_service="pay",seen_at="client"}', values: 0+1200x20}
      - {series: 'traces_service_graph_request_total{client="gunicorn",client_service="search",server="10.0.0.2:80",server_service="pay",seen_at="client"}', values: 0+60x20}
      - {series: 'traces_service_graph_request_failed_total{client="gunicorn",client_service="search",server="10.0.0.2:80",server_service="pay",seen_at="client"}', values: 0+60x20}
    alert_rule_test:
      - eval_time: 15m
        alertname: ServiceFailing
        exp_alerts:
          - exp_labels: {severity: critical, server: gunicorn, server_service: search}
            exp_annotations: {summary: search fails 100% of its requests}
      - eval_time: 15m
        alertname: RemoteCallsFailing
        exp_alerts:
          - exp_labels: {severity: warning, client: gunicorn, client_service: search, server: "10.0.0.2:80", server_service: pay}
            exp_annotations: {summary: 100% of the requests from search to pay fail}
      - eval_time: 15m
        alertname: ServiceHung
        exp_alerts:
          - exp_labels: {severity: warning, server: gunicorn, server_service: mail}
            exp_annotations: {summary: "mail has left requests waiting, and answers none"}
  - name: gRPC codes that blame the caller
    interval: 1m
    input_series:
      - {series: 'traces_service_graph_request_total{client="web",server="lookup",seen_at="both"}', values: 0+600x20}
      - {series: 'traces_service_graph_request_failed_total{client="web",server="lookup",seen_at="both"}', values: 0+300x20}
      - {series: 'talkmap_grpc_caller_errors_total{client="web",server="lookup",seen_at="both"}', values: 0+300x20}
      - {series: 'traces_service_graph_request_total{client="web",server="ill",seen_at="both"}', values: 0+600x20}
      - {series: 'traces_service_graph_request_failed_total{client="web",server="ill",seen_at="both"}', values: 0+360x20}
      - {series: 'talkmap_grpc_caller_errors_total{client="web",server="ill",seen_at="both"}', values: 0+300x20}
      - {series: 'traces_service_graph_request_total{client="web",server="10.0.0.2:80",seen_at="client"}', values: 0+600x20}
      - {series: 'traces_service_graph_request_failed_total{client="web",server="10.0.0.2:80",seen_at="client"}', values: 0+300x20}
      - {series: 'talkmap_grpc_caller_errors_total{client="web",server="10.0.0.2:80",seen_at="client"}', values: 0+300x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: RemoteCallsFailing}
      - eval_time: 15m
        alertname: ServiceFailing
        exp_alerts:
          - exp_labels: {severity: critical, server: ill}
            exp_annotations: {summary: ill fails 10% of its requests}
  - name: outages with no failed request
    interval: 1m
    input_series:
      - {series: 'talkmap_connections_total{client="web",server="full"}', values: 0+100x20}
      - {series: 'talkmap_slow_connects_total{client="web",server="full"}', values: 0+25x20}
      - {series: 'talkmap_connections_total{client="web",server="lossy"}', values: 0+100x20}
      - {series: 'talkmap_slow_connects_total{client="web",server="lossy"}', values: 0+1x20}
      - {series: 'talkmap_refused_logins_total{client="stale",server="db"}', values: 0+1x20}
      - {series: 'talkmap_refused_logins_total{client="typo",server="db"}', values: 0x10 1x9}
      - {series: 'talkmap_waiting_requests{client="web",server="hung"}', values: 5x20}
      - {series: 'talkmap_waiting_requests{client="web",server="timed-out"}', values: 0x7 5 0x11}
      - {series: 'talkmap_unanswered_requests_total{client="web",server="timed-out"}', values: 0x8 5x11}
      - {series: 'traces_service_graph_request_server_seconds_count{client="web",server="timed-out"}', values: 0+60x7 420x12}
      - {series: 'talkmap_waiting_requests{client="web",server="long-polls"}', values: 5x20}
      - {series: 'traces_service_graph_request_server_seconds_count{client="web",server="long-polls"}', values: 0+10x20}
      - {series: 'talkmap_waiting_requests{client="web",server="slow-once"}', values: 0x7 1 0x11}
      - {series: 'talkmap_unanswered_requests_total{client="web",server="slow-once"}', values: 0x20}
      - {series: 'traces_service_graph_request_server_seconds_count{client="web",server="slow-once"}', values: 0x8 1x11}
      - {series: 'talkmap_watched_seconds_total{instance="a"}', values: 0+60x20}
      - {series: 'talkmap_watched_seconds_total{instance="b"}', values: 0+60x5 300x14}
    alert_rule_test:
      - eval_time: 15m
        alertname: ConnectsSlow
        exp_alerts:
          - exp_labels: {severity: warning, server: full}
            exp_annotations: {summary: "25% of the connects to full repeat their SYN; is its accept queue full?"}
      - eval_time: 15m
        alertname: LoginsRefused
        exp_alerts:
          - exp_labels: {severity: warning, client: stale, server: db}
            exp_annotations: {summary: db refuses the logins of stale}
      - eval_time: 15m
        alertname: ServiceHung
        exp_alerts:
          - exp_labels: {severity: warning, server: hung}
            exp_annotations: {summary: "hung has left requests waiting, and answers none"}
          - exp_labels: {severity: warning, server: timed-out}
            exp_annotations: {summary: "timed-out has left requests waiting, and answers none"}
      - eval_time: 15m
        alertname: TalkmapStalled
        exp_alerts:
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: talkmap on b has counted only 0% of the last 5 minutes}
