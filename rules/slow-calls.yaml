# Which calls are slow? Samples those that take half a second or more.
#
#   talkmap tail --rules slow-calls.yaml

samplings:
  - name: slow
    min_duration: 500ms
    setting:
      max_request_size: 4096  # the request says what was asked for
      max_response_size: 256  # the start of the answer is enough

  # Some paths are slow by design. This rule takes them from the one above, and samples none of them.
  - name: slow-by-design
    uri_pattern: '/(events|stream|watch)$'
    when_5xx: false
