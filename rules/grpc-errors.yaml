# Which gRPC calls fail? Samples those whose status is not OK, and those that got no answer.
# The cause is in the response's grpc-message.
#
#   talkmap tail --rules grpc-errors.yaml

samplings:
  - name: grpc-errors
    protocols: [grpc]
    when_5xx: true  # any error, although the HTTP status is 200
    max_per_second: 20
    setting:
      max_request_size: 1024
      max_response_size: 1024

  # This rule takes health checks from the one above, and samples none of them.
  - name: health-checks
    uri_pattern: '^/grpc\.health\.'
    when_5xx: false
