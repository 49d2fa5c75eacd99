# What exactly goes in and out of one endpoint? Put your own path in the pattern.
#
#   talkmap tail --rules one-endpoint.yaml

samplings:
  # A rule with no condition samples every call that it matches.
  - name: checkout
    uri_pattern: '^/checkout(/|$)'  # a regex on the path, without the query
    max_per_second: 10
    setting:
      max_request_size: 64KiB
      max_response_size: 64KiB

# Hidden as well as passwords, tokens, cookies and the like.
redact:
  - card_number
  - cvv
