# Why is one endpoint slow? Records what its service runs, what it waits for and the slow calls, all at once.
# Edit the service and the paths.
#
#   talkmap serve --policy slow-endpoint.yaml

service: orders.py
duration: 2m
policy:
  - type: ON_CPU
    checkers: &slow
      - type: HTTP_AVG_RESPONSE_TIME
        threshold: 750   # ms
        period: 30
        count: 10
        uriList: ["/checkout", "/orders/{id}"]
  - type: OFF_CPU
    checkers: *slow
  - type: NETWORK
    checkers: *slow
