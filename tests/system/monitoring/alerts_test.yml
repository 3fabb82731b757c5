# SPDX-License-Identifier: BSD-2-Clause
# For `promtool test rules`. Each case has machines that must fire, and machines that must not.
rule_files: [../../../config/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a daemon that stays away is down, and one that restarts is not
    interval: 1m
    input_series:
      - {series: 'up{job="brprof", instance="gone"}', values: 1 1 0x10}
      - {series: 'up{job="brprof", instance="restarted"}', values: 1x5 0 0 0 1x3}
      - {series: 'up{job="node", instance="gone"}', values: 0x12}
    alert_rule_test:
      - {eval_time: 6m, alertname: BrprofDown}
      - {eval_time: 8m, alertname: BrprofNotScraped}
      - eval_time: 8m
        alertname: BrprofDown
        exp_alerts:
          - exp_labels: {job: brprof, instance: gone, severity: warning}
            exp_annotations:
              summary: brprofd on gone does not answer
              description: See `journalctl -u brprofd` and `brprof doctor` there.

  - name: a job without targets is noticed
    interval: 1m
    input_series:
      - {series: 'up{job="node", instance="a"}', values: 1x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: BrprofNotScraped
        exp_alerts:
          - exp_labels: {job: brprof, severity: warning}
            exp_annotations:
              summary: The job brprof has no targets
              description: Check the scrape job and its service discovery.

  - name: lasting drops for want of room count, and the hardware's junk does not
    interval: 1m
    input_series:
      - {series: 'brprof_entries_total{instance="full"}', values: 0+1000x30}
      - {series: 'brprof_dropped_total{instance="full", reason="table_full"}', values: 0+20x30}
      - {series: 'brprof_entries_total{instance="junk"}', values: 0+1000x30}
      - {series: 'brprof_dropped_total{instance="junk", reason="table_full"}', values: 0+5x30}
      - {series: 'brprof_dropped_total{instance="junk", reason="empty"}', values: 0+300x30}
      - {series: 'brprof_entries_total{instance="burst"}', values: 0+1000x30}
      - {series: 'brprof_dropped_total{instance="burst", reason="table_full"}', values: 0x17 900x12}
      - {series: 'brprof_entries_total{instance="idle"}', values: 0x30}
      - {series: 'brprof_dropped_total{instance="idle", reason="table_full"}', values: 0x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: BrprofDroppingBranches
        exp_alerts:
          - exp_labels: {instance: full, severity: warning}
            exp_annotations:
              summary: brprofd on full drops 2% of its branches
              description: Its tables are full. Raise `memory`, or lower `callers`.

  - name: lost samples count, and cut stacks do not
    interval: 1m
    input_series:
      - {series: 'brprof_samples_total{instance="a"}', values: 0+1000x30}
      - {series: 'brprof_lost_total{instance="a", what="stacks_lost"}', values: 0+100x30}
      - {series: 'brprof_lost_total{instance="a", what="kernel_samples_estimate"}', values: 0+10x30}
      - {series: 'brprof_lost_total{instance="a", what="stacks_cut"}', values: 0+500x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: BrprofLosingSamples
        exp_alerts:
          - exp_labels: {instance: a, what: stacks_lost, severity: warning}
            exp_annotations:
              summary: brprofd on a loses samples (stacks_lost)
              description: >-
                For stacks_lost, raise `memory`. For kernel_samples_estimate, look for another
                user of BPF, during whose programs and map updates the kernel drops samples.

  - name: a step down or no branches at all is a fall-back, and a VM's look-ahead is none
    interval: 1m
    input_series:
      - {series: 'brprof_sources_passed_over{instance="lost-its-pmu"}', values: 0x10 stale _x9 1x40}
      - {series: 'brprof_sources_passed_over{instance="only-stacks"}', values: 2x60}
      - {series: 'brprof_sources_passed_over{instance="vm"}', values: 1x60}
      - {series: 'brprof_sources_passed_over{instance="gained-a-pmu"}', values: 1x20 0x40}
      - {series: 'brprof_sources_passed_over{instance="recovered"}', values: 0x10 1x20 0x30}
    alert_rule_test:
      - eval_time: 50m
        alertname: BrprofFellBack
        exp_alerts:
          - exp_labels: {instance: lost-its-pmu, severity: warning}
            exp_annotations:
              summary: brprofd on lost-its-pmu fell back to a poorer source
              description: &fell-back '`brprof status` there says why. To accept it, set `source`.'
          - exp_labels: {instance: only-stacks, severity: warning}
            exp_annotations:
              summary: brprofd on only-stacks fell back to a poorer source
              description: *fell-back

  - name: a lasting slowdown or failure to write counts, and a passing one does not
    interval: 1m
    input_series:
      - {series: 'brprof_slowdown{instance="lasting"}', values: 4x40}
      - {series: 'brprof_slowdown{instance="passing"}', values: 1x20 4x20}
      - {series: 'brprof_history_failing{instance="lasting"}', values: 0x20 1x20}
      - {series: 'brprof_history_failing{instance="passing"}', values: 0x37 1x3}
    alert_rule_test:
      - eval_time: 40m
        alertname: BrprofSlowed
        exp_alerts:
          - exp_labels: {instance: lasting, severity: info}
            exp_annotations:
              summary: brprofd on lasting samples at 1/4 of its rate
              description: Lower `frequency` or `depth`, or raise `overhead_budget`.
      - eval_time: 40m
        alertname: BrprofHistoryFailing
        exp_alerts:
          - exp_labels: {instance: lasting, severity: warning}
            exp_annotations:
              summary: brprofd on lasting cannot write its history
              description: '`brprof status` there gives the error. Free the disk, or lower `max_size`.'

  - name: a growing backlog counts, and a short or shrinking one does not
    interval: 1m
    input_series:
      - {series: 'brprof_fleet_backlog_windows{instance="cut-off"}', values: 0+1x40}
      - {series: 'brprof_fleet_backlog_windows{instance="well"}', values: 1x40}
      - {series: 'brprof_fleet_backlog_windows{instance="catching-up"}', values: 900-10x40}
    alert_rule_test:
      - eval_time: 40m
        alertname: BrprofFleetBacklog
        exp_alerts:
          - exp_labels: {instance: cut-off, severity: warning}
            exp_annotations:
              summary: brprofd on cut-off has 40 windows to upload
              description: See `journalctl -u brprofd` there. They are lost once the history drops them.

  - name: a repair or a history set aside counts for an hour
    interval: 1m
    input_series:
      - {series: 'brprof_history_repairs_total{instance="repaired"}', values: 0x70 1x10}
      - {series: 'brprof_history_set_aside_total{instance="set-aside"}', values: 0x70 1x10}
      - {series: 'brprof_history_repairs_total{instance="long-ago"}', values: 0x5 1x75}
    alert_rule_test:
      - eval_time: 80m
        alertname: BrprofHistoryDamaged
        exp_alerts:
          - exp_labels: {instance: repaired, severity: warning}
            exp_annotations:
              summary: brprofd on repaired repaired its history, or set it aside
              description: &damaged See `journalctl -u brprofd` there, and check the disk and the memory.
          - exp_labels: {instance: set-aside, severity: warning}
            exp_annotations:
              summary: brprofd on set-aside repaired its history, or set it aside
              description: *damaged

  - name: windows lost just now count, and those of long ago do not
    interval: 1m
    input_series:
      - {series: 'brprof_fleet_lost_windows_total{instance="now"}', values: 0x35 1x5}
      - {series: 'brprof_fleet_lost_windows_total{instance="long-ago"}', values: 0x5 9x35}
    alert_rule_test:
      - eval_time: 40m
        alertname: BrprofFleetLosingWindows
        exp_alerts:
          - exp_labels: {instance: now, severity: warning}
            exp_annotations:
              summary: brprofd on now lost windows before their upload
              description: See `journalctl -u brprofd` there, and raise `max_age` or `max_size`.

  # Everything changes after two hours. Only the first service is worse by enough.
  - name: a service's rate jumps
    interval: 1m
    input_series:
      # From 2% to 6%, summed over two machines.
      - {series: 'brprof_unit_mispredictions_total{unit="db", instance="a"}', values: 0+200x120 25000+1000x30}
      - {series: 'brprof_unit_correct_predictions_total{unit="db", instance="a"}', values: 0+9800x120 1185000+9000x30}
      - {series: 'brprof_unit_mispredictions_total{unit="db", instance="b"}', values: 0+200x151}
      - {series: 'brprof_unit_correct_predictions_total{unit="db", instance="b"}', values: 0+9800x151}
      # Five times the load, at the same rate.
      - {series: 'brprof_unit_mispredictions_total{unit="busier"}', values: 0+200x120 25000+1000x30}
      - {series: 'brprof_unit_correct_predictions_total{unit="busier"}', values: 0+9800x120 1225000+49000x30}
      # From 0.1% to 0.5%, which is under a point.
      - {series: 'brprof_unit_mispredictions_total{unit="good"}', values: 0+10x120 1250+50x30}
      - {series: 'brprof_unit_correct_predictions_total{unit="good"}', values: 0+9990x120 1208750+9950x30}
      # From 10% to 12%, which is under a half more.
      - {series: 'brprof_unit_mispredictions_total{unit="poor"}', values: 0+1000x120 121200+1200x30}
      - {series: 'brprof_unit_correct_predictions_total{unit="poor"}', values: 0+9000x120 1088800+8800x30}
      # From 2% to 10%, of too few branches.
      - {series: 'brprof_unit_mispredictions_total{unit="rare"}', values: 0+20x120 2500+100x30}
      - {series: 'brprof_unit_correct_predictions_total{unit="rare"}', values: 0+980x120 118500+900x30}
      # It has no past to compare with.
      - {series: 'brprof_unit_mispredictions_total{unit="new"}', values: _x120 0+1000x30}
      - {series: 'brprof_unit_correct_predictions_total{unit="new"}', values: _x120 0+9000x30}
      # This is no service.
      - {series: 'brprof_unit_mispredictions_total{unit="other"}', values: 0+200x120 25000+1000x30}
      - {series: 'brprof_unit_correct_predictions_total{unit="other"}', values: 0+9800x120 1185000+9000x30}
    alert_rule_test:
      - {eval_time: 130m, alertname: BrprofMispredictionsJumped}
      - eval_time: 145m
        alertname: BrprofMispredictionsJumped
        exp_alerts:
          - exp_labels: {unit: db, severity: info}
            exp_annotations:
              summary: db mispredicts 6% of its taken branches, far more than usual
              description: '`brprof diff --unit db --before 25h..1h --after 15m..` shows which.'
