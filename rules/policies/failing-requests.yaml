# What do the errors say? Samples the failing and slow calls of any service on the map that starts to fail.
#
#   talkmap serve --policy failing-requests.yaml

duration: 5m
policy:
  - type: NETWORK
    checkers:
      - type: HTTP_ERROR_RATE
        threshold: 20    # percent of a second's requests
        period: 30
        count: 5
