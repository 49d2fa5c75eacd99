# Which function is growing the process? Takes a heap profile of any process on the map that holds over 1 GiB.
#
#   talkmap serve --policy growing-memory.yaml

duration: 5m
silence: 6h
policy:
  - type: HEAP
    checkers:
      - type: PROCESS_MEMORY
        threshold: 1024    # resident MiB
        period: 60
        count: 30
