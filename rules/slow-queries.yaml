# Which statements are slow? Samples calls to a database that take 100 ms or more.
#
#   talkmap tail --rules slow-queries.yaml

samplings:
  - name: slow-queries
    protocols: [postgresql, mysql, mongodb, redis, memcached]
    min_duration: 100ms
    setting:
      max_request_size: 8192  # the statement or command
      max_response_size: 256

  # These wait by design. Outside HTTP a pattern sees the endpoint.
  - name: blocking-commands
    protocols: [redis]
    uri_pattern: '^(B[LR]POP|BRPOPLPUSH|BLMOVE|B[LZ]MPOP|BZPOP(MIN|MAX)|XREAD(GROUP)?|WAIT(AOF)?)$'
    when_5xx: false
