# What was one service doing when the whole machine was overloaded? Edit the service, and set the threshold
# to about twice the number of cores.
#
#   talkmap serve --policy loaded-machine.yaml

service: postgres
duration: 1m
silence: 1h
policy:
  - type: ON_CPU
    checkers:
      - type: SYSTEM_LOAD
        threshold: 16    # the one-minute load average
        period: 60
        count: 45
