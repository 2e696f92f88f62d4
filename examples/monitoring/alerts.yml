# Prometheus alert rules for Millrace. Name this file under rule_files, and scrape the agents as the job "millrace".
# The thresholds are starting points. docs/monitoring.md describes the metrics.
groups:
  - name: millrace-agent
    rules:
      - alert: MillraceDown
        expr: up{job="millrace"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"
          description: "The agent has stopped, or its monitor port or login has changed."

      # The second half sees a loss that was found at the start, before the first scrape.
      - alert: MillraceDataLost
        expr: |
          increase(millrace_lost_bytes_total[1h]) > 0
            or increase(millrace_lost_events_total[1h]) > 0
            or increase(millrace_lost_batches_total[1h]) > 0
            or (
              (millrace_lost_bytes_total > 0 or millrace_lost_events_total > 0 or millrace_lost_batches_total > 0)
                and ignoring (block) time() - millrace_start_time_seconds < 3600
            )
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.block }} on {{ $labels.instance }} has lost data in the last hour"
          description: "The agent's log says what was lost, and where."

      - alert: MillraceDeadLetters
        expr: |
          increase(millrace_dead_letter_events_total[1h]) > 0
            or (millrace_dead_letter_events_total > 0 and ignoring (block) time() - millrace_start_time_seconds < 3600)
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.block }} on {{ $labels.instance }} has made dead letters in the last hour"
          description: "'agent dead-letter list' gives the reasons. Mend the cause, then replay or purge them."

      - alert: MillraceDeadLetterStoreFilling
        expr: millrace_dead_letter_store_bytes / millrace_dead_letter_store_capacity_bytes > 0.8
        labels: { severity: critical }
        annotations:
          summary: "The dead-letter store on {{ $labels.instance }} is {{ $value | humanizePercentage }} full"
          description: "When it is full, the pipeline waits. Replay or purge the letters."

      - alert: MillraceSourceLagging
        expr: millrace_source_lag_bytes > 256 * 1024 * 1024
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Source {{ $labels.source }} on {{ $labels.instance }} is {{ $value | humanize1024 }}B behind"
          description: "Files that rotate away before they are read are lost. 'agent status' shows each file."

      - alert: MillraceChannelFilling
        expr: |
          millrace_channel_backlog_bytes / millrace_channel_capacity_bytes > 0.8
            or millrace_channel_time_until_full_seconds < 1800
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Channel {{ $labels.channel }} on {{ $labels.instance }} is nearly full, or will be within half an hour"
          description: "Its sinks take less than its sources give. A full channel stops its sources."

      - alert: MillraceChannelHasNoSink
        expr: millrace_channel_working_sinks == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Every sink of channel {{ $labels.channel }} on {{ $labels.instance }} is failing"
          description: "Events wait in the channel. 'agent status' shows the error."

      - alert: MillraceBlockFailing
        expr: millrace_block_state{state="failing"} == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.block }} on {{ $labels.instance }} keeps failing"
          description: "'agent status' shows what is being retried, and why."

      - alert: MillraceReloadRefused
        expr: millrace_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused a reload, and runs its earlier pipeline"
          description: "Its next start may fail. The log and 'agent status' give the reason."

      - alert: MillraceRestarting
        expr: changes(millrace_start_time_seconds[30m]) >= 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in half an hour"
          description: "Its log says why it ended."

  # Sums drop only instance and partition, so a label of yours that names the cluster stays.
  - name: millrace-broker
    rules:
      - alert: MillraceGroupLagging
        expr: sum without (instance, partition) (millrace_group_lag_offsets) > 100000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Group {{ $labels.group }} is {{ $value | humanize }} offsets behind in {{ $labels.topic }}"
          description: "Retention deletes records whether or not they were read. Delete a group that is no longer used."

      # Transaction markers take offsets too, so a group that has read everything can be a few behind.
      - alert: MillraceGroupStalled
        expr: |
          sum without (instance, partition) (
            millrace_group_lag_offsets > 100 and changes(millrace_group_committed_offset[10m]) == 0
              and ignoring (topic, partition) millrace_group_members > 0
          )
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Group {{ $labels.group }} has members, but has stopped committing in {{ $labels.topic }}"
          description: "'agent groups --describe' shows which member has the partition."

      - alert: MillracePartitionsUnderReplicated
        expr: sum without (instance, topic, partition) (millrace_partition_under_replicated) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} partitions have a replica that is out of sync"
          description: "'agent cluster describe' lists them."

      - alert: MillracePartitionsBelowMinimum
        expr: sum without (instance, topic, partition) (millrace_partition_below_min_isr) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions have too few replicas in sync"
          description: "They refuse writes with acks=all. 'agent cluster describe' lists them."

      - alert: MillracePartitionsUnavailable
        expr: count without (instance, topic, partition) (millrace_partition_available == 0)
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value }} partitions can be neither read nor written"
          description: "They have no leader, or one whose copy has failed. See 'agent cluster describe' and the brokers' logs."

      - alert: MillraceMemberDown
        expr: max without (instance) (millrace_cluster_member_up) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Broker {{ $labels.member }} is down"
          description: "Start it, or take it out with 'agent cluster'."

      - alert: MillraceBrokerCutOff
        expr: millrace_broker_has_controller == 0 or millrace_broker_joined == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The broker on {{ $labels.instance }} has no controller, or has not joined its cluster"
          description: "Most members must be up and reach each other. Until then, no leader can fail over."

      - alert: MillraceBrokerViewIncomplete
        expr: millrace_broker_view_complete == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The broker on {{ $labels.instance }} can't learn all about its cluster"
          description: "Some offsets and lags are missing, so their alerts can't fire. The console says which member does not answer."

      - alert: MillraceBrokerRefusesWrites
        expr: millrace_broker_dir_writable == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.dir }} on {{ $labels.instance }} is offline or below min_free_space"
          description: "Producers retry until it has room. Free some, or shorten a topic's retention."

      - alert: MillraceBrokerDiskFilling
        expr: millrace_broker_dir_free_bytes / millrace_broker_dir_capacity_bytes < 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The disk of {{ $labels.dir }} on {{ $labels.instance }} has {{ $value | humanizePercentage }} free"
          description: "Below min_free_space, the broker refuses writes."

      - alert: MillraceBrokerStorageErrors
        expr: increase(millrace_broker_storage_errors_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The broker on {{ $labels.instance }} has failed to read or write a partition"
          description: "Its log names the file and the error."

      - alert: MillraceBrokerRecordsLost
        expr: |
          increase(millrace_broker_lost_ranges_total[1h]) > 0
            or (millrace_broker_lost_ranges_total > 0 and time() - millrace_start_time_seconds < 3600)
        labels: { severity: critical }
        annotations:
          summary: "The broker on {{ $labels.instance }} has found records damaged that have no other copy"
          description: "Consumers skip their offsets. The log names the partition."

      - alert: MillraceLoginsFailing
        expr: increase(millrace_broker_failed_logins_total[10m]) > 20 or increase(millrace_monitor_failed_logins_total[10m]) > 20
        labels: { severity: warning }
        annotations:
          summary: "Many logins to {{ $labels.instance }} are failing"
          description: "A client has an old password, or somebody is guessing. The log has their addresses."
