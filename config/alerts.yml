# Prometheus rules for brprofd, scraped as the job "brprof".
groups:
  - name: brprof-health
    rules:
      - alert: BrprofDown
        expr: up{job="brprof"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: brprofd on {{ $labels.instance }} does not answer
          description: See `journalctl -u brprofd` and `brprof doctor` there.

      - alert: BrprofNotScraped
        expr: absent(up{job="brprof"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The job brprof has no targets
          description: Check the scrape job and its service discovery.

      # The other reasons are entries that the hardware should not have reported.
      - alert: BrprofDroppingBranches
        expr: |
          rate(brprof_dropped_total{reason="table_full"}[5m])
            / ignoring (reason) rate(brprof_entries_total[5m]) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: brprofd on {{ $labels.instance }} drops {{ $value | humanizePercentage }} of its branches
          description: Its tables are full. Raise `memory`, or lower `callers`.

      - alert: BrprofLosingSamples
        expr: |
          rate(brprof_lost_total{what=~"stacks_lost|kernel_samples_estimate"}[5m])
            / ignoring (what) group_left rate(brprof_samples_total[5m]) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: brprofd on {{ $labels.instance }} loses samples ({{ $labels.what }})
          description: >-
            For stacks_lost, raise `memory`. For kernel_samples_estimate, look for another
            user of BPF, during whose programs and map updates the kernel drops samples.

      # Look-ahead is the best that most VMs have, so it counts only as a step down.
      # Stacks have no branches at all, and always count.
      - alert: BrprofFellBack
        expr: |
          brprof_sources_passed_over > min_over_time(brprof_sources_passed_over[1d])
            or brprof_sources_passed_over >= 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: brprofd on {{ $labels.instance }} fell back to a poorer source
          description: '`brprof status` there says why. To accept it, set `source`.'

      - alert: BrprofSlowed
        expr: brprof_slowdown > 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: brprofd on {{ $labels.instance }} samples at 1/{{ $value }} of its rate
          description: Lower `frequency` or `depth`, or raise `overhead_budget`.

      - alert: BrprofHistoryFailing
        expr: brprof_history_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: brprofd on {{ $labels.instance }} cannot write its history
          description: '`brprof status` there gives the error. Free the disk, or lower `max_size`.'

      - alert: BrprofHistoryDamaged
        expr: |
          increase(brprof_history_repairs_total[1h]) > 0
            or increase(brprof_history_set_aside_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: brprofd on {{ $labels.instance }} repaired its history, or set it aside
          description: See `journalctl -u brprofd` there, and check the disk and the memory.

      # A backlog that shrinks is the end of an outage.
      - alert: BrprofFleetBacklog
        expr: |
          brprof_fleet_backlog_windows > 15 and delta(brprof_fleet_backlog_windows[10m]) >= 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: brprofd on {{ $labels.instance }} has {{ $value }} windows to upload
          description: See `journalctl -u brprofd` there. They are lost once the history drops them.

      - alert: BrprofFleetLosingWindows
        expr: increase(brprof_fleet_lost_windows_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: brprofd on {{ $labels.instance }} lost windows before their upload
          description: See `journalctl -u brprofd` there, and raise `max_age` or `max_size`.

  # These need branch hardware, and `breakdown = unit`. A service is summed over its machines.
  - name: brprof-services
    interval: 1m
    rules:
      - record: unit:brprof_mispredictions:increase5m
        expr: |
          sum by (unit) (increase(brprof_unit_mispredictions_total{unit!~"other|expired"}[5m]))

      - record: unit:brprof_predictions:increase5m
        expr: |
          unit:brprof_mispredictions:increase5m
            + sum by (unit) (increase(brprof_unit_correct_predictions_total[5m]))

      # With 10,000 branches, noise is well under the point that the alert asks for.
      - record: unit:brprof_misprediction_ratio:5m
        expr: |
          unit:brprof_mispredictions:increase5m / (unit:brprof_predictions:increase5m > 10000)

      # The usual rate: that of the day that ended an hour ago.
      - record: unit:brprof_misprediction_ratio:1d
        expr: |
          avg_over_time(unit:brprof_mispredictions:increase5m[1d] offset 1h)
            / (avg_over_time(unit:brprof_predictions:increase5m[1d] offset 1h) > 1000)

      - alert: BrprofMispredictionsJumped
        expr: |
          unit:brprof_misprediction_ratio:5m > unit:brprof_misprediction_ratio:1d * 1.5
            and unit:brprof_misprediction_ratio:5m > unit:brprof_misprediction_ratio:1d + 0.01
        for: 15m
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.unit }} mispredicts {{ $value | humanizePercentage }} of its taken branches, far more than usual'
          description: '`brprof diff --unit {{ $labels.unit }} --before 25h..1h --after 15m..` shows which.'
