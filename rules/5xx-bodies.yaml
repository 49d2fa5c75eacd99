# What does a failing service say? Samples every HTTP 5xx, every error of another protocol,
# every refused login, and every request that was unanswered, cut off or abandoned.
#
#   talkmap tail --rules 5xx-bodies.yaml

samplings:
  - name: server-errors
    when_5xx: true
    max_per_second: 20          # for each edge, so that an outage doesn't flood the screen
    setting:
      require_request: true
      max_request_size: 4096    # bytes of the decoded body
      require_response: true
      max_response_size: 16384  # room for a stack trace
