# Which statements fail? Samples a database's error replies and refused logins, and unanswered requests.
# Literals are removed from SQL unless --no-redact is given.
#
#   talkmap tail --rules database-errors.yaml

samplings:
  - name: database-errors
    protocols: [postgresql, mysql, mongodb, redis, memcached]
    when_5xx: true             # any error, in any protocol
    max_per_second: 20
    setting:
      max_request_size: 8192   # the statement or command
      max_response_size: 2048  # the error's message
