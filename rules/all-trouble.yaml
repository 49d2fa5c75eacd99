# Is anything wrong? Samples errors, rejected requests and slow calls, but not health checks.
#
#   talkmap tail --rules all-trouble.yaml

samplings:
  # Any one condition is enough.
  - name: trouble
    when_5xx: true
    when_4xx: true
    min_duration: 1s
    max_per_second: 10

  # A rule whose conditions are all false samples nothing.
  - name: health-checks
    uri_pattern: '^/(healthz?|livez|readyz|ping|metrics)$'
    when_5xx: false
    when_4xx: false
