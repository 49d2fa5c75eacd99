# What are all those threads waiting for? Profiles the blocked time of any process on the map with 500 or more.
#
#   talkmap serve --policy thread-pileup.yaml

duration: 30s
silence: 1h
policy:
  - type: OFF_CPU
    checkers:
      - type: PROCESS_THREAD_COUNT
        threshold: 500
        period: 10
        count: 5
