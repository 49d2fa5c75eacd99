# Which function is burning the CPU? Profiles any process on the map that stays busy for half a minute.
#
#   talkmap serve --policy hot-process.yaml

duration: 1m
silence: 30m
policy:
  - type: ON_CPU
    checkers:
      - type: PROCESS_CPU
        threshold: 80    # percent of one core
        period: 60
        count: 30
